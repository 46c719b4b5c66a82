//! The variation class and Maiorov's estimators, against closed forms and independent solvers.

use crate::support::*;

/// With level ends, the least norm is the total change of slope of the broken line.
#[test]
fn the_least_norm_on_a_line_is_the_total_change_of_slope() {
    let (sites, values) = (line(&[0.0, 1.0, 2.0, 4.0, 5.0, 7.0]), [1.0, 1.0, 3.0, 2.0, 5.0, 5.0]);
    let model = fit(&sites, &values, "class variation noise none");
    let (summary, exact) = (model.summary(), 2.0 + 2.5 + 3.5 + 3.0);
    assert!((exact - 1e-6..=exact).contains(&summary.least_norm.unwrap()));
    assert!((summary.least_norm_upper.unwrap() - exact).abs() < 1e-6);
    assert!(rmse(&model.values(&sites).unwrap(), &values) < 1e-8 && model.coefficients().len() < values.len());
}
