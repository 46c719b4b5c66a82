//! What is refused, and what the refusal says.

use optrec::{Cells, Error, Frame, Models, Monitor, Norm, Notation, Sites, Zones};

use crate::support::*;

#[test]
fn data_that_contradict_the_class_are_refused_with_the_least_radius() {
    let (sites, values) = (line(&[-1.0, 0.0, 1.0]), [0.0, 1.0, 0.0]);
    for (class, exact) in [
        ("thin-plate", 6f64.sqrt()),
        ("lipschitz", 1.0),
        ("sobolev:order=1,p=3", 2f64.cbrt()),
        ("sobolev:order=2,p=1", 2.0),
    ] {
        let flags = |radius: f64| format!("class {class} radius {radius} noise none domain -1:1");
        let Err(Error::RadiusTooSmall { least, enough: Some(enough), .. }) =
            try_fit(&sites, &values, &flags(0.999 * exact))
        else {
            panic!("{class} was not refused")
        };
        assert!(
            least <= exact && least > 0.9999 * exact && try_fit(&sites, &values, &flags(enough)).is_ok(),
            "{class}"
        );
    }
}

#[test]
fn rows_at_one_site_that_contradict_the_noise_are_named() {
    let (sites, values) = (line(&[0.0, 1.0, 2.0, 1.0]), [0.0, 1.0, 0.0, 2.0]);
    for noise in ["none", "max:0.49"] {
        assert!(matches!(
            try_fit(&sites, &values, &format!("noise {noise}")),
            Err(Error::Clash { rows: [2, 4], needed: 0.5, .. })
        ));
    }
    let Err(Error::NoiseTooSmall { needed: Some(needed), .. }) = try_fit(&sites, &values, "noise rms:0.3") else {
        panic!("not refused")
    };
    assert!((needed - 0.125_f64.sqrt()).abs() < 1e-12 && try_fit(&sites, &values, "noise max:0.5").is_ok());
}

#[test]
fn settings_that_do_not_go_together_say_why() {
    let sites = Random::new(1).sites(10, 2);
    for (flags, cause) in [
        ("class thin-plate radius 2", "noise"),
        ("radius 2 noise none", "state the class"),
        ("class matern:nu=1.5 radius 2 noise none", "length, trend"),
        ("class thin-plate radius 2x noise sd:1", "bounded noise"),
        ("class matern:length=1/2/3", "3 lengths"),
        ("class sobolev:order=1,p=2", "not defined"),
        ("class besov:order=1,p=2", "not defined"),
        ("class sobolev:order=1,p=4 radius 9 noise none", "domain"),
        ("class sobolev:order=2,p=2 radius 2x noise none", "no proof"),
        ("class sobolev:order=2 space linear", "degree 2"),
        ("class besov space spline", "wavelet"),
        ("class sobolev:order=1,p=4 domain 0:0.5", "outside the domain"),
        ("space linear:cells=100000", "fewer cells"),
        ("space spline:cells=18446744073709551615", "fewer cells"),
    ] {
        let message = try_fit(&sites, &at(&sites, franke), flags).unwrap_err().to_string();
        assert!(message.contains(cause), "{flags}: {message}");
    }
}

#[test]
fn bad_numbers_and_shapes_are_named() {
    assert!(
        try_fit(&line(&[0.0, 1.0]), &[1.0, f64::INFINITY], "").unwrap_err().to_string().contains("row 2, column \"y\"")
    );
    assert!(matches!(try_fit(&line(&[0.0]), &[f64::NAN], ""), Err(Error::NoRows { left_out: 1, .. })));
    assert!(matches!(try_fit(&ticks(20_001), &[0.0; 20_001], "loss penalty:mu=1"), Err(Error::TooLarge { .. })));
    let model = fit(&ticks(5), &[1.0; 5], "");
    assert!(matches!(model.predict(&Sites::new(2, vec![0.0; 2]).unwrap()), Err(Error::Shape(_))));
    assert!(model.certify(Norm::SUP, &[], Monitor::default()).unwrap_err().to_string().contains("no radius"));
}

#[test]
fn a_measure_or_zones_of_the_wrong_shape_are_refused() {
    let sites = Random::new(0).sites(30, 3);
    let model = fit(&sites, &at(&sites, franke), "class matern");
    assert!(matches!(model.sensitivity(Some(&ticks(9)), Monitor::default()), Err(Error::Shape(_))));
    let third = (model.samples().inputs()[2].clone(), Cells::Text(vec!["0.5".into()]));
    let triangle = vec![vec![vec![[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]]]];
    let properties = &Frame::new([third], Notation::default()).unwrap();
    let zones = Zones { shapes: &[triangle.clone(), triangle], properties, covariates: None, threshold: None };
    let refusal = Models::from(model).over_zones(zones, Monitor::default()).unwrap_err();
    assert!(refusal.to_string().contains("2 zones, but 1 rows"), "{refusal}");
}
