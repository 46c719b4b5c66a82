//! Whatever the planner makes survives a save and a load, on both sides of each size at which its method changes.
//!
//! `supported` does the same for each class with each measurement and shape, and `members` in extreme units.

use optrec::Sites;

use crate::support::*;

/// How many inputs it has, and its site for two uniform numbers. The first input varies.
type Design = (usize, fn(f64, f64) -> [f64; 4]);

const DESIGNS: [Design; 5] = [
    (1, |x, _| [x; 4]),
    (2, |x, _| [x, 3.0, 0.0, 0.0]),
    (3, |x, z| [x, 1e9, z, 0.0]),
    (2, |x, z| [x, 1.0 + 1e-15 * z, 0.0, 0.0]),
    (4, |x, _| [x, 0.0, 3.0, -1.0]),
];

/// The fit of each design in `designs`, at each of some sizes, is the same after a load, and follows the truth.
fn survives(flags: &str, sizes: &[usize], designs: &[usize]) {
    for (&count, &(dimension, site)) in
        sizes.iter().flat_map(|count| designs.iter().map(move |&k| (count, &DESIGNS[k])))
    {
        let (mut random, what) = (Random::new(count as u64), format!("{flags}, {count} rows of {dimension}"));
        let coordinates = (0..count).flat_map(|_| site(random.uniform(), random.uniform()).into_iter().take(dimension));
        let sites = Sites::new(dimension, Vec::from_iter(coordinates)).unwrap();
        let truth = at(&sites, |x| x[0].sin());
        let model = fit(&sites, &random.on_edge(&truth, if flags.contains("none") { 0.0 } else { 0.01 }), flags);
        let copy = reloaded_one(&model).unwrap_or_else(|error| panic!("{what}: {error}"));
        assert!(copy == model, "{what}");
        let rows = 0..count.min(3);
        assert!(rmse(&copy.values(&sites.select(rows.clone())).unwrap(), &truth[rows]) < 0.03, "{what}");
    }
}

#[test]
fn the_default() {
    survives("", &[1, 2, 19, 400, 401], &[0, 1, 2, 3, 4]);
    survives("", &[1000, 1001, 2000, 2001], &[1]);
    survives("", &[5001], &[0, 1, 2, 3]);
    survives("", &[10_001], &[4]);
}

#[test]
fn stated_kernels() {
    survives("class matern:nu=1.5,length=1,trend=constant", &[5000, 5001], &[1]);
    survives("class thin-plate noise none", &[2000, 2001, 5001], &[1]);
    survives("class thin-plate", &[5001], &[2]);
    let ball = "class matern:nu=1.5,length=1,trend=constant radius 9";
    survives(&format!("{ball} noise max:0.02"), &[300, 301, 5001], &[1, 2]);
    survives(&format!("{ball} noise none"), &[2000, 5001], &[1]);
    survives(&format!("{ball} noise rms:0.02"), &[2000, 2001, 10_001], &[1]);
}

#[test]
fn other_classes() {
    survives("class lipschitz radius 2 noise rms:0.02", &[60, 61], &[0, 1, 2, 3, 4]);
    survives("class sobolev:order=2,p=2 radius 2 noise max:0.02 domain 0:1", &[48, 49, 61], &[0]);
    survives("class sobolev:order=1,p=2 noise max:0.02", &[2000, 2001], &[0]);
    survives("class variation radius 3 noise none", &[200, 201], &[0, 1]);
    survives("class near:degree=3 radius 0.1 noise none domain 0:1", &[500, 501], &[0]);
}

#[test]
fn shapes() {
    survives("increasing x1", &[1, 20], &[0, 1, 2, 3, 4]);
    survives("bend down noise none", &[1, 20, 5001], &[1]);
    survives("class lipschitz radius 2 noise none bend down", &[48, 49, 2001], &[0]);
    survives("class lipschitz radius 2 noise none increasing x1 domain 0:0.5", &[20], &[0]);
}
