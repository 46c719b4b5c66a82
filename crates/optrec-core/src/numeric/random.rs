//! Seeded random numbers, alike on every platform.

use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;

use super::search::bisect;

/// The stream of one task. Only the first 24 bytes of its name count.
pub fn stream(seed: u64, task: &str) -> ChaCha8Rng {
    let mut key = [0; 32];
    key.iter_mut().zip(seed.to_le_bytes().into_iter().chain(task.bytes())).for_each(|(slot, byte)| *slot = byte);
    ChaCha8Rng::from_seed(key)
}

/// `0..count` in random order.
pub fn shuffled(count: usize, seed: u64, task: &str) -> Vec<usize> {
    let mut order = Vec::from_iter(0..count);
    order.shuffle(&mut stream(seed, task));
    order
}

/// The stream of one of a task's many parts.
pub fn substream(seed: u64, task: &str, part: u64) -> ChaCha8Rng {
    let mut rng = stream(seed, task);
    rng.set_stream(part);
    rng
}

/// A hash of some words that is the same in every release and on every machine.
pub fn mixed(words: impl IntoIterator<Item = u64>) -> u64 {
    words
        .into_iter()
        .fold(0, |hash, word| (hash.rotate_left(29) ^ word).wrapping_mul(0x9E37_79B9_7F4A_7C15).wrapping_add(1))
}

/// About `count` places, each with its chance of being taken, which is in proportion to its score unless it is 1.
pub fn systematic(scores: &[f64], count: usize) -> Vec<(usize, f64)> {
    let taken = |factor: f64| scores.iter().map(|score| (factor * score).min(1.0)).sum::<f64>();
    let total = scores.iter().sum::<f64>().max(1e-200);
    let factor = bisect(|x| taken(x.exp() / total) > count as f64, [0.0, 200.0]).exp() / total;
    let mut reached = 0.5;
    let chances = scores.iter().map(|score| (factor * score).min(1.0)).enumerate();
    Vec::from_iter(chances.filter(|(_, chance)| {
        reached = f64::fract(reached) + chance;
        reached >= 1.0
    }))
}
