//! Steps of stochastic gradient descent: AdamW (Loshchilov and Hutter, 2019), and Muon (Jordan et al., 2024), which needs far
//! fewer of them for a square layer.

use optrec_core::numeric::simd::{LANES, vectorised};
use optrec_dense::single::Factor;

const MOMENTUM: f32 = 0.9;
const MEMORY: f32 = 0.99;
/// It keeps running means out of the subnormal numbers, which are slow.
const TRACE: f32 = 1e-20;
/// Muon's odd polynomial, which raises small singular values quickly, and how often it is applied.
const QUINTIC: [f32; 3] = [3.4445, -4.775, 2.0315];
const ITERATIONS: usize = 3;

pub struct Parameters {
    pub values: Vec<f32>,
    pub gradient: Vec<f32>,
    momentum: Vec<f32>,
    /// Adam's mean squares, or Muon's direction.
    other: Vec<f32>,
}

impl Parameters {
    pub fn new(values: Vec<f32>) -> Self {
        let [gradient, momentum, other] = [(); 3].map(|()| vec![0.0; values.len()]);
        Self { values, gradient, momentum, other }
    }

    /// `step` counts from 1, and `decay` is the share that the values lose.
    pub fn adam(&mut self, rate: f32, decay: f32, step: i32) {
        let (rate, unbiased) = (rate / (1.0 - MOMENTUM.powi(step)), (1.0 - MEMORY.powi(step)).recip());
        let Self { values, gradient, momentum, other } = self;
        vectorised!(for (((value, slope), mean), square) in values.iter_mut().zip(gradient).zip(momentum).zip(other) {
            *mean = MOMENTUM * *mean + (1.0 - MOMENTUM) * *slope + TRACE;
            *square = MEMORY * *square + (1.0 - MEMORY) * *slope * *slope + TRACE;
            *value = *value * (1.0 - decay) - rate * *mean / ((*square * unbiased).sqrt() + 1e-8);
        });
    }

    /// A step of a square matrix along its momentum, made nearly orthogonal by Newton–Schulz iterations.
    pub fn muon(&mut self, rate: f32, decay: f32, [gram, polynomial]: &mut [Vec<f32>; 2]) {
        let (width, Self { values, gradient, momentum, other: direction }) = (self.values.len().isqrt(), self);
        vectorised!({
            for ((own, slope), mean) in direction.iter_mut().zip(&*gradient).zip(momentum) {
                *mean = MOMENTUM * *mean + slope + TRACE;
                *own = MOMENTUM * *mean + slope;
            }
            let mut squares = [0.0; LANES];
            for run in direction.as_chunks::<LANES>().0 {
                squares = std::array::from_fn(|lane| run[lane].mul_add(run[lane], squares[lane]));
            }
            let scale = (squares.iter().sum::<f32>().sqrt() + 1e-12).recip();
            direction.iter_mut().for_each(|own| *own *= scale);
        });
        for _ in 0..ITERATIONS {
            Factor::new(direction, width).transposed().times(Factor::new(direction, width), gram);
            Factor::new(gram, width).times(Factor::new(gram, width), polynomial);
            vectorised!(for (own, gram) in polynomial.iter_mut().zip(&*gram) {
                *own = QUINTIC[2] * *own + QUINTIC[1] * gram;
            });
            polynomial.iter_mut().step_by(width + 1).for_each(|own| *own += QUINTIC[0]);
            Factor::new(direction, width).times(Factor::new(polynomial, width), gram);
            std::mem::swap(direction, gram);
        }
        vectorised!(for (value, own) in values.iter_mut().zip(&*direction) {
            *value = *value * (1.0 - decay) - rate * own;
        });
    }
}
