//! Seeded random numbers, alike on every platform.

use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;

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
