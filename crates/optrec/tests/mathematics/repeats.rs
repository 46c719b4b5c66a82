//! Many rows at one site. They are sorted by value, so the first few of them are no sample of the noise.

use optrec::{Functional, Sites};

use crate::support::*;

/// The truth is 0, and each site's mean has a deviation of 1/√rows. A part of a site's rows would lie far to one side.
#[test]
fn confidence_bounds_rest_on_all_the_rows_of_a_site() {
    for (class, count, rows) in [
        ("lipschitz", 1, 4500),
        ("sobolev:order=1,p=2", 2, 300),
        ("besov:order=1.5,p=2,q=2", 2, 150),
        ("variation", 2, 300),
        ("matern:nu=1.5,length=0.5,trend=constant", 2, 150),
    ] {
        let sites = line(&Vec::from_iter([[0.25], [0.75]][..count].iter().flat_map(|site| vec![site[0]; rows])));
        let values = Random::new(1).scattered(&vec![0.0; sites.len()], 1.0);
        let model = fit(&sites, &values, &format!("class {class} radius 0.01 noise sd:1 domain 0:1"));
        let queries = Sites::of([Functional::value(&[0.25]), Functional::mean(&[0.24], &[0.26])]).unwrap();
        let (predicted, deviation) = (model.predict(&queries).unwrap(), (rows as f64).sqrt().recip());
        assert_eq!(coverage(&predicted, &[0.0; 2]), 1.0, "{class}: {predicted:?}");
        let reach = predicted.upper[0].max(-predicted.lower[0]);
        assert!(reach < 5.0 * deviation, "{class}: {predicted:?}");
    }
}

/// Here the sites are too many for one system, and a query lies at one with far more rows than it rests on.
#[test]
fn so_do_those_of_a_large_table() {
    let sites = line(&[ticks(8000).coordinates(), &[0.5; 4000]].concat());
    let values = Random::new(2).scattered(&vec![0.0; sites.len()], 1.0);
    let model = fit(&sites, &values, "class matern:nu=1.5,length=0.0002,trend=none radius 1 noise sd:1");
    let queries = Sites::of([Functional::value(&[0.5]), Functional::mean(&[0.499_999], &[0.500_001])]).unwrap();
    let predicted = model.predict(&queries).unwrap();
    assert!(model.summary().is_local);
    assert!(coverage(&predicted, &[0.0; 2]) == 1.0 && mean_width(&predicted) < 0.1, "{predicted:?}");
}
