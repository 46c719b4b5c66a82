//! The null-space method for universal kriging: it takes the trend out of a kernel system, which leaves a positive
//! definite one.
//!
//! Let the columns of T be an orthonormal basis of the trend on the data, and Π = I − T·Tᵀ. Weights that reproduce a
//! query's trend t are a = T·t + Π·a, and on them the matrix K acts as M = Π·K·Π + γ·T·Tᵀ does. M is positive definite
//! even for thin-plate kernels, and M⁻¹ − T·Tᵀ/γ is the matrix that takes data to their kernel coefficients.

use optrec_core::data::Sites;
use optrec_core::kernel::Translates;
use optrec_core::kernel::trend::Monomials;
use optrec_core::numeric::simd::{add_scaled, dot, largest};
use optrec_dense::Matrix;

/// Derived: the sites do not determine a term of the trend that has a smaller share than this outside the earlier ones,
/// since the square of that share is lost to rounding.
pub(crate) const DEPENDENT: f64 = 1e-8;

#[derive(Debug)]
pub struct Projection {
    /// T.
    pub basis: Matrix,
    /// γ.
    pub weight: f64,
    /// Takes coefficients of T to those of the trend's own terms.
    transform: Matrix,
    /// Combinations of the terms that vanish on the data.
    vanishing: Vec<Vec<f64>>,
    /// K·T and Tᵀ·K·T.
    pulled: Matrix,
    corner: Matrix,
}

/// Queries, less what their trend accounts for. Weights T·t + u with Tᵀu = 0 miss by `own` − 2·u·`cross` + uᵀMu.
pub struct Reduced {
    pub cross: Matrix,
    pub trend: Matrix,
    /// Infinite where the data do not determine the query's trend.
    pub own: Vec<f64>,
}

impl Projection {
    /// Turns the lower triangle of K into that of M. `terms` holds the trend's terms on the data, one in each column.
    pub fn new(matrix: &mut Matrix, terms: &Matrix, weight: f64) -> Self {
        let Orthonormal { basis, transform, vanishing } = orthonormalise(terms);
        let (size, rank) = (basis.height(), basis.width());
        let pulled = matrix.symmetric_times(&basis);
        let corner = basis.transposed_times(&pulled);
        if rank > 0 {
            let mut partner = pulled.clone();
            let shifted = Matrix::from_fn(rank, rank, |i, j| corner[(i, j)] + if i == j { weight } else { 0.0 });
            partner.add_product(-0.5, &basis, &shifted);
            let join = |a: &Matrix, b: &Matrix| {
                Matrix::from_fn(size, 2 * rank, |i, j| if j < rank { a[(i, j)] } else { b[(i, j - rank)] })
            };
            matrix.add_outer(-1.0, &join(&basis, &partner), &join(&partner, &basis));
        }
        Self { basis, weight, transform, vanishing, pulled, corner }
    }

    /// Applies Π to each column.
    pub fn remove_trend(&self, columns: &mut Matrix) {
        for column in columns.columns_mut() {
            self.basis.columns().for_each(|term| add_scaled(column, -dot(term, column), term));
        }
    }

    /// Reduces queries, given a column of kernel values and a row of trend terms for each, and their k(q, q).
    pub fn reduce(&self, mut cross: Matrix, terms: &Matrix, diagonal: f64) -> Reduced {
        let terms = Matrix::from_fn(terms.width(), terms.height(), |i, j| terms[(j, i)]);
        let trend = self.transform.transposed_times(&terms);
        let mut own = Vec::with_capacity(cross.width());
        for ((cross, t), terms) in cross.columns_mut().zip(trend.columns()).zip(terms.columns()) {
            let parts = self.basis.columns().zip(self.corner.columns()).zip(t);
            let explained: f64 =
                parts.map(|((term, corner), share)| share * (2.0 * dot(term, cross) - dot(corner, t))).sum();
            let determined = self.vanishing.iter().all(|mix| dot(mix, terms).abs() <= 1e-6 * largest(terms));
            own.push(if determined { diagonal - explained } else { f64::INFINITY });
            self.pulled.columns().zip(t).for_each(|(pulled, share)| add_scaled(cross, -share, pulled));
        }
        self.remove_trend(&mut cross);
        Reduced { cross, trend, own }
    }

    /// The same for queries of any kind, given the terms and the translates of the data.
    pub fn reduce_kinds(
        &self,
        cross: Matrix,
        monomials: &Monomials,
        translates: &Translates,
        queries: &Sites,
    ) -> Reduced {
        let mut reduced = self.reduce(cross, &monomials.at(queries), 0.0);
        add_scaled(&mut reduced.own, 1.0, &translates.diagonals(queries));
        reduced
    }

    /// Turns each column u into the weights T·t + Π·u.
    pub fn restore(&self, columns: &mut Matrix, trend: &Matrix) {
        self.remove_trend(columns);
        for (column, t) in columns.columns_mut().zip(trend.columns()) {
            self.basis.columns().zip(t).for_each(|(term, &share)| add_scaled(column, share, term));
        }
    }

    /// The coefficients of the trend's own terms in the function whose values on the data are M·c + T·`trend`.
    pub fn trend_coefficients(&self, c: &[f64], trend: &[f64]) -> Vec<f64> {
        let mut coefficients = vec![0.0; self.transform.height()];
        for ((terms, pulled), share) in self.transform.columns().zip(self.pulled.columns()).zip(trend) {
            add_scaled(&mut coefficients, share - dot(pulled, c), terms);
        }
        coefficients
    }
}

/// An orthonormal basis of the trend on some sites, with the fields of [`Projection`] that have these names.
pub struct Orthonormal {
    pub basis: Matrix,
    pub transform: Matrix,
    vanishing: Vec<Vec<f64>>,
}

/// Gram–Schmidt with one reorthogonalisation.
pub fn orthonormalise(terms: &Matrix) -> Orthonormal {
    let (mut kept, mut vanishing): (Vec<(Vec<f64>, Vec<f64>)>, _) = (Vec::new(), Vec::new());
    for (index, term) in terms.columns().enumerate() {
        let (mut column, mut mix) = (term.to_vec(), vec![0.0; terms.width()]);
        mix[index] = 1.0;
        for (other, other_mix) in kept.iter().chain(&kept) {
            let share = dot(other, &column);
            add_scaled(&mut column, -share, other);
            add_scaled(&mut mix, -share, other_mix);
        }
        let size = dot(&column, &column).sqrt();
        if size > DEPENDENT * dot(term, term).sqrt() {
            column.iter_mut().chain(&mut mix).for_each(|entry| *entry /= size);
            kept.push((column, mix));
        } else {
            vanishing.push(mix);
        }
    }
    let basis = Matrix::from_fn(terms.height(), kept.len(), |i, j| kept[j].0[i]);
    Orthonormal { basis, transform: Matrix::from_fn(terms.width(), kept.len(), |i, j| kept[j].1[i]), vanishing }
}
