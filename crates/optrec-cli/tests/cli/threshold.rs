//! Verdicts and chances against a limit.

use crate::{Scratch, column};

fn verdicts(text: &str) -> Vec<&str> {
    let place = text.lines().next().unwrap().split(',').position(|name| name == "verdict").unwrap();
    text.lines().skip(1).map(|line| line.split(',').nth(place).unwrap()).collect()
}

#[test]
fn proved_bounds_give_verdicts_and_no_chance() {
    let scratch = Scratch::new();
    scratch.write("line.csv", "x,y\n0,-2\n4,2\n");
    scratch.write("at.csv", "x,name\n0.5,a\n1,b\n,c\n3.5,d\n");
    scratch.ok("fit line.csv -o f.optrec --class lipschitz --radius 2 --noise none");
    let printed = scratch.ok("predict f.optrec at.csv --threshold -0.5");
    assert!(printed.starts_with("x,name,value,lower,upper,verdict,holds_to\n"));
    assert_eq!(verdicts(&printed), ["below", "undecided", "", "above"]);
    scratch.ok("predict f.optrec at.csv --threshold -0.5 -o out.parquet");
    assert!(scratch.ok("predict f.optrec out.parquet --no-bounds").contains(",below,"));
    scratch.refuses("predict f.optrec at.csv --threshold nan", 2, "a threshold is a number");
    scratch.refuses("predict f.optrec at.csv --threshold 1 --no-bounds", 2, "cannot be used with");
}

/// With y = x + e, and e uniform on ±1, a measurement at x exceeds 0 with the chance (1 + x)/2.
#[test]
fn chances_follow_the_law_of_the_noise_and_agree_with_the_verdicts() {
    let scratch = Scratch::new();
    scratch.table("noisy.csv", "x,y", 600, |k| {
        let x = k / 100.0 - 3.0;
        format!("{x},{}", x + 2.0 * (k * k * 0.618_033_988_749).fract() - 1.0)
    });
    scratch.table("at.csv", "x", 101, |k| (k / 20.0 - 2.5).to_string());
    scratch.ok("fit noisy.csv -o f.optrec");
    let printed = scratch.ok("predict f.optrec at.csv --threshold 0");
    for ((x, chance), verdict) in
        column(&printed, "x").iter().zip(column(&printed, "chance_above")).zip(verdicts(&printed))
    {
        assert!((chance - ((1.0 + x) / 2.0).clamp(0.0, 1.0)).abs() < 0.1, "{x}: {chance}");
        assert_eq!([chance > 0.975, chance < 0.025], [verdict == "above", verdict == "below"], "{x}: {chance}");
    }
    assert!(!scratch.ok("predict f.optrec at.csv --threshold 0 --interval function").contains("chance_above"));
}

#[test]
fn a_kind_that_the_data_lack_gets_a_remark_and_no_chance() {
    let scratch = Scratch::fitted();
    scratch.write("cells.csv", "how,x,z,x_to\nmean,1,0.5,2\n");
    let (output, remarks) = scratch.run("predict f.optrec cells.csv --kind how --threshold 1 --gradient", 0);
    assert!(remarks.contains("uncalibrated for kinds"), "{remarks}");
    assert!((column(&output, "value")[0] - (1f64.cos() - 2f64.cos() + 0.5)).abs() < 1e-2, "{output}");
    assert!(column(&output, "chance_above")[0].is_nan() && column(&output, "d_z").len() == 1, "{output}");
    assert!(scratch.run("predict f.optrec query.csv", 0).1.is_empty());
}
