//! No member of a class escapes its guaranteed bounds, and its data are never refused.
//!
//! Each case draws a function of known norm, with measurements, limits of detection, a shape and perhaps a union, and
//! moves it to extreme offsets and scales. Those are powers of two and the sites lie on a binary lattice, so the data of a
//! polynomial are exact. `OPTREC_MEMBERS=FIRST:COUNT` runs other cases.

use optrec::{Class, Domain, Error, Functional, Kind, Member, Radius, Samples, Settings, Sites, Snapshots, ValueRange};

use crate::support::*;

/// The cubic 12t³ + 3t², with t = u₁ − ½, plus a plane. It is convex, rising and not negative for t ≥ 0, and none of those
/// throughout the unit box.
#[derive(Debug, Clone, Copy)]
struct Cubic {
    height: f64,
    slopes: [f64; 2],
}

impl Cubic {
    fn measure(&self, kind: Kind, from: &[f64], to: &[f64]) -> f64 {
        let (a, b) = (from[0] - 0.5, to[0] - 0.5);
        let plane: f64 = from.iter().zip(to).zip(self.slopes).map(|((a, b), slope)| slope * (a + b - 1.0) / 2.0).sum();
        match kind {
            Kind::Slope(axis) => self.slopes[axis] + f64::from(axis == 0) * self.height * (36.0 * a * a + 6.0 * a),
            _ => self.height * (3.0 * (a + b) * (a * a + b * b) + a * a + a * b + b * b) + plane,
        }
    }

    /// A little more than the L_p norm of a function of t.
    fn norm(p: f64, size: impl Fn(f64) -> f64) -> f64 {
        let sizes = (0..=4096).map(|k| size(f64::from(k) / 4096.0 - 0.5).abs());
        if p.is_infinite() {
            sizes.fold(0.0, f64::max)
        } else {
            (sizes.map(|x| x.powf(p)).sum::<f64>() / 4096.0).powf(p.recip())
        }
    }
}

/// From the unit box and values of size 1 to the table's units.
#[derive(Debug, Clone, Copy)]
struct Units {
    origin: f64,
    length: f64,
    zero: f64,
    size: f64,
}

impl Units {
    fn site(&self, unit: &[f64]) -> Vec<f64> {
        unit.iter().map(|u| self.origin + self.length * u).collect()
    }
}

type Truth = Box<dyn Fn(Kind, &[f64], &[f64]) -> f64>;

/// A function in the units of the unit box, and a class that holds it in those of the table.
struct Drawn {
    class: Class,
    radius: Option<f64>,
    truth: Truth,
    /// It is known if the function is one.
    cubic: Option<Cubic>,
    kinds: &'static [Kind],
}

const VALUES: &[Kind] = &[Kind::Value];
const MEANS: &[Kind] = &[Kind::Value, Kind::Mean, Kind::Line];
const ALL: &[Kind] = &[Kind::Value, Kind::Mean, Kind::Line, Kind::Slope(0)];
/// The cells of a table's mesh.
const MESH: usize = 32;

impl Random {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[(self.uniform() * choices.len() as f64) as usize]
    }
}

fn matern(random: &mut Random, dimension: usize, units: &mut Units) -> Drawn {
    let (nu, trend) = (random.pick(&["0.5", "1.5", "2.5", "3.5", "inf"]), random.pick(&["none", "constant", "linear"]));
    let kernel = move |a: &[f64], b: &[f64]| crate::kernels::matern_kernel(nu, 0.5, a, b);
    let terms = Vec::from_iter(random.sites(3, dimension).iter().map(|site| (site.to_vec(), random.normal())));
    let square: f64 = terms.iter().flat_map(|a| terms.iter().map(|b| a.1 * b.1 * kernel(&a.0, &b.0))).sum();
    let slope = if trend == "linear" { random.pick(&[0.0, 1000.0]) } else { 0.0 };
    // These values are rounded, which an offset would turn into noise.
    units.zero = if trend == "none" { 0.0 } else { units.zero.min(1024.0 * units.size) };
    let function =
        move |u: &[f64]| slope * u[0] + terms.iter().map(|(site, weight)| weight * kernel(site, u)).sum::<f64>();
    Drawn {
        class: format!("matern:nu={nu},length={:e},trend={trend}", units.length / 2.0).parse().unwrap(),
        radius: Some(units.size * square.sqrt()),
        truth: Box::new(move |kind, from, to| {
            measured(&Sites::of([functional(kind, from, to)]).unwrap(), &function)[0]
        }),
        cubic: None,
        kinds: if nu == "inf" { MEANS } else { VALUES },
    }
}

/// A class that is given by a table, whose functions hold the cubic or, for a span, all but dependent ones its lower terms.
fn tabled(name: &str, cubic: Cubic, units: Units) -> (Class, Option<f64>) {
    let mesh = Vec::from_iter((0..=MESH).map(|k| k as f64 / MESH as f64));
    let column = |function: &dyn Fn(f64) -> f64| Vec::from_iter(mesh.iter().map(|&u| function(u)));
    let beside = |more: &dyn Fn(f64) -> f64| {
        column(&|u| units.zero + units.size * (cubic.measure(Kind::Value, &[u], &[u]) + more(u)))
    };
    let tiny = 0.5_f64.powi(40);
    let columns = match name {
        "set" => vec![beside(&|u| u), beside(&|_| 0.0), beside(&|u| (u - 0.5).max(0.0))],
        "hull" => vec![beside(&|u| u * u), beside(&|u| -u * u), beside(&|u| 1.0 - 4.0 * u), beside(&|_| -0.25)],
        _ => vec![column(&|_| 3.0), column(&|u| 1.0 + tiny * u), column(&|_| 1.0), column(&|u| 1.0 + tiny * u * u)],
    };
    let table = Snapshots::new(name, functions(&units.site(&mesh), &columns));
    let rests = column(&|u| cubic.height * (12.0 * (u - 0.5).powi(3) - 1.9 * (u - 0.5)));
    match name {
        "set" => (Class::Set(table), None),
        "hull" => (Class::Hull(table), None),
        _ => (Class::NearSpan(table), Some(units.size * rmse(&rests, &vec![0.0; rests.len()]))),
    }
}

fn draw(name: &str, random: &mut Random, dimension: usize, units: &mut Units) -> Drawn {
    let has_planes = ["thin-plate", "bending", "derivatives", "near", "span"].contains(&name);
    let steep = if has_planes { random.pick(&[0.0, 4096.0]) } else { random.pick(&[0.0, 2.0]) };
    let height = f64::from(!(name == "thin-plate" && dimension > 1) && (steep == 0.0 || random.uniform() < 0.7));
    let cubic = Cubic { height, slopes: [steep, if dimension > 1 { random.pick(&[0.0, 1.0]) } else { 0.0 }] };
    let (slope, bend) = (|t: f64| height * (36.0 * t * t + 6.0 * t) + steep, |t: f64| height * (72.0 * t + 6.0));
    let (gradient, d, length) = (|t: f64| slope(t).hypot(cubic.slopes[1]), dimension as f64, units.length);
    let (spec, norm, kinds) = match name {
        "matern" => return matern(random, dimension, units),
        "lipschitz" => ("lipschitz".into(), Cubic::norm(f64::INFINITY, gradient) / length, MEANS),
        "slopes" => {
            let each =
                [Cubic::norm(f64::INFINITY, slope), cubic.slopes[1] + 1e-3].map(|own| format!("{:e}", own / length));
            (format!("lipschitz:slopes={}", each[..dimension].join("/")), 1.0, MEANS)
        }
        "derivatives" => {
            let (order, norm) = random.pick(&[(2, Cubic::norm(f64::INFINITY, bend)), (3, 72.0 * height), (4, 0.0)]);
            (format!("sobolev:order={order},p=inf"), (norm + 1e-3) / length.powi(order), ALL)
        }
        "holder" => {
            ("lipschitz:exponent=0.5".into(), Cubic::norm(f64::INFINITY, gradient) * (d.sqrt() / length).sqrt(), MEANS)
        }
        "thin-plate" => {
            let energy = (Cubic::norm(2.0, bend) + 1e-3) * length.powf(d / 2.0 - 2.0);
            ("thin-plate".into(), energy, if dimension == 1 { ALL } else { MEANS })
        }
        "sobolev" => {
            let p = random.pick(&[1.0, 1.5, 2.0, 4.0, f64::INFINITY][3 * (dimension - 1)..]);
            (format!("sobolev:order=1,p={p}"), Cubic::norm(p, gradient) * length.powf(d / p - 1.0), MEANS)
        }
        "bending" => {
            let p = random.pick(&[1.0, 2.0, 3.0, f64::INFINITY]);
            (format!("sobolev:order=2,p={p}"), (Cubic::norm(p, bend) + 1e-3) * length.powf(p.recip() - 2.0), ALL)
        }
        // The four B-splines of the first level hold every cubic.
        "besov" => {
            units.zero = 0.0;
            let share = |u: f64| cubic.measure(Kind::Value, &[u], &[u]) - bend(u - 0.5) / 6.0;
            (
                "besov:order=2,p=2,q=2".into(),
                [-1.0, 0.0, 1.0, 2.0].map(share).iter().fold(0.0, |sum: f64, &c| sum.hypot(c)),
                ALL,
            )
        }
        "variation" => ("variation".into(), (Cubic::norm(1.0, bend) + slope(-0.5) + cubic.slopes[1]) / length, MEANS),
        "near" => ("near:degree=2".into(), 0.375 * height, MEANS),
        _ => {
            let (class, radius) = tabled(name, cubic, *units);
            return Drawn {
                class,
                radius,
                truth: Box::new(move |kind, a, b| cubic.measure(kind, a, b)),
                cubic: None,
                kinds: VALUES,
            };
        }
    };
    Drawn {
        class: spec.parse().unwrap(),
        radius: Some(units.size * norm),
        truth: Box::new(move |kind, from, to| cubic.measure(kind, from, to)),
        cubic: (name != "near").then_some(cubic),
        kinds,
    }
}

fn functional(kind: Kind, from: &[f64], to: &[f64]) -> Functional {
    match kind {
        Kind::Value => Functional::value(from),
        Kind::Slope(axis) => Functional::slope(from, axis),
        Kind::Mean => Functional::mean(from, to),
        Kind::Line => Functional::line(from, to),
    }
}

/// The classes, with the most inputs that their members here have.
const CLASSES: [(&str, usize); 14] = [
    ("slopes", 2),
    ("derivatives", 2),
    ("matern", 2),
    ("thin-plate", 2),
    ("lipschitz", 2),
    ("holder", 2),
    ("sobolev", 2),
    ("bending", 1),
    ("besov", 1),
    ("variation", 2),
    ("near", 2),
    ("span", 1),
    ("set", 1),
    ("hull", 1),
];

/// States a shape that a cubic has where t ≥ 0. A class that lives on its domain gets one that it has everywhere.
fn shape(random: &mut Random, cubic: Cubic, units: Units, is_confined: bool, settings: &mut Settings) {
    let reach = cubic.slopes.map(|slope| slope / 2.0);
    let low = -reach[1] - if is_confined { 0.75 * cubic.height + reach[0] } else { 0.0 };
    let [low, high] = [low, 2.25 * cubic.height + reach[0] + reach[1] + 1.0].map(|end| units.zero + units.size * end);
    let stated = &mut settings.shape;
    stated.range = (random.uniform() < 0.5).then_some(ValueRange(low, high));
    stated.convex = random.uniform() < 0.5 && (!is_confined || cubic.height == 0.0);
    if random.uniform() < 0.5 && (!is_confined || cubic.slopes[0] > 0.0) {
        stated.increasing.push("x1".into());
    }
}

/// Whether the bounds were all finite in the domain, or what went wrong.
fn case(seed: u64) -> Result<bool, String> {
    let (mut random, (name, most_inputs)) = (Random::new(seed), CLASSES[seed as usize % CLASSES.len()]);
    let (dimension, is_tabled) = (random.pick(&[1, most_inputs]), ["span", "set", "hull"].contains(&name));
    let [length, size] = [0; 2].map(|_| 2f64.powi(random.pick(&[-60, -20, 0, 0, 20, 60])));
    let [origin, zero] = [length, size].map(|unit| unit * random.pick(&[0.0, 0.0, -3.0, 2f64.powi(18)]));
    let mut units = Units { origin: origin * random.pick(&[1.0, 4096.0]), length, zero, size };
    let Drawn { class, radius, truth, cubic, kinds } = draw(name, &mut random, dimension, &mut units);

    let (noise, level) =
        random.pick(&[("none", 0.0), ("none", 0.0), ("max", 0.0625), ("max", 1.0 / 65536.0), ("rms", 0.0625)]);
    let mut settings =
        settings(&if level > 0.0 { format!("noise {noise}:{:e}", level * size) } else { "noise none".into() });
    let (is_confined, mut sides) =
        (["sobolev", "bending", "derivatives", "besov", "near"].contains(&name), vec![[0.0, 1.0]; dimension]);
    if let Some(cubic) = cubic.filter(|_| random.uniform() < 0.5) {
        shape(&mut random, cubic, units, is_confined, &mut settings);
        sides[0][0] = if is_confined { 0.0 } else { 0.5 };
    }
    settings.domain = Some(Domain::new(sides.iter().map(|side| side.map(|u| units.site(&[u])[0])).collect()).unwrap());
    // The radius is the member's own norm, but for the rounding of that.
    let radius = radius.map(|radius| radius * (1.0 + 1e-12));
    (settings.class, settings.radius) = match random.uniform() < 0.3 {
        true => {
            let other = Member {
                class: "lipschitz:exponent=0.5".parse().unwrap(),
                radius: Some(random.pick(&[0.1, 30.0]) * size / length.sqrt()),
            };
            (Class::Union(vec![other, Member { class, radius }]), None)
        }
        false => (class, radius.map(Radius::Number)),
    };

    let kinds = if matches!(settings.class, Class::Union(_)) && kinds == ALL { MEANS } else { kinds };

    // Rows may crowd at the top, where a limit of detection leaves them the only ones measured.
    let (crowding, from_low) = (random.pick(&[1, 1, 6]), random.pick(&[0.0, sides[0][0]]));
    let cells = if is_tabled { MESH as f64 } else { 512.0 };
    let mut rows = |count: usize, is_data: bool| {
        let kinds = random.pick(&[VALUES, VALUES, VALUES, kinds]);
        Vec::from_iter((0..count).map(|_| {
            let kind = random.pick(kinds);
            let mut point = || {
                let mut unit = Vec::from_iter((0..dimension).map(|_| random.uniform()));
                unit[0] = if is_data { 1.0 - (1.0 - from_low) * unit[0].powi(crowding) } else { unit[0] };
                Vec::from_iter(unit.into_iter().map(|u| (u * cells).round() / cells))
            };
            let from = point();
            let to = if matches!(kind, Kind::Mean | Kind::Line) { point() } else { from.clone() };
            let value = truth(kind, &from, &to) * size;
            let value = if let Kind::Slope(_) = kind { value / length } else { value + units.zero };
            (functional(kind, &units.site(&from), &units.site(&to)), value)
        }))
    };
    let (data, queries) = (rows(12, true), rows(4, false));
    let is_exact = |site: &Functional| name != "matern" || site.kind() == Some(Kind::Value);
    let (sites, mut values): (Vec<_>, Vec<_>) =
        data.into_iter().filter(|(site, _)| level > 0.0 || is_exact(site)).unzip();
    for (site, value) in sites.iter().zip(&mut values).filter(|(site, _)| is_exact(site)) {
        // A slope in extreme units would lose the error, or itself, to rounding.
        let moved = *value + level * size * random.pick(&[-1.0, 1.0]) * if name == "matern" { 0.999 } else { 1.0 };
        *value = if site.kind() == Some(Kind::Slope(0)) { *value } else { moved };
    }
    let mut order = Vec::from_iter((0..sites.len()).filter(|&row| sites[row].kind() != Some(Kind::Slope(0))));
    order.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
    let hidden = if noise == "rms" { 0 } else { order.len().saturating_sub(random.pick(&[12, 12, 9, 5])) };
    let (below, above) = match random.uniform() < 0.7 {
        true => (&order[..hidden], &order[..0]),
        false => (&order[..0], &order[order.len() - hidden..]),
    };
    for (rows, limit) in [(below, hidden), (above, order.len().wrapping_sub(hidden + 1))] {
        rows.iter().for_each(|&row| values[row] = values[order[limit]]);
    }

    let what = format!(
        "case {seed}: {} with {:?}, {units:?}, {hidden} limits",
        settings.class,
        (settings.radius, &settings.noise, &settings.shape)
    );
    let Ok(sites) = Sites::of(sites) else { return Ok(false) };
    let samples = Samples::new(sites, values).unwrap().censored(below, above);
    let model = match optrec::fit(samples, &settings) {
        Err(Error::Cell { reason, .. }) if reason.contains("no bound on its other side") => return Ok(false),
        model => model.map_err(|error| format!("{what}: {error}"))?,
    };
    let model = reloaded_one(&model).map_err(|error| format!("{what}: {error}"))?;
    let (asked, truths): (Vec<_>, Vec<_>) = queries.into_iter().unzip();
    let found = model.predict(&Sites::of(asked.clone()).unwrap()).map_err(|error| format!("{what}: {error}"))?;
    for (row, truth) in truths.into_iter().enumerate() {
        let quadrature = if is_exact(&asked[row]) { 0.0 } else { 1e-7 * size };
        let rounding = if name == "matern" { 1e-11 * size } else { 0.0 };
        if !(found.lower[row] - quadrature - rounding <= truth && truth <= found.upper[row] + quadrature + rounding) {
            return Err(format!("{what}: {} is {truth}, not {}..{}", asked[row], found.lower[row], found.upper[row]));
        }
    }
    Ok(mean_width(&found).is_finite())
}

#[test]
fn no_member_escapes_its_bounds() {
    let range = std::env::var("OPTREC_MEMBERS").unwrap_or("0:84".into());
    let [first, count] =
        range.split_once(':').map(|ends| [ends.0, ends.1].map(|end| end.parse::<u64>().unwrap())).unwrap();
    let results = Vec::from_iter((first..first + count).map(case));
    let faults = Vec::from_iter(results.iter().filter_map(|result| result.clone().err()));
    assert!(faults.is_empty(), "{} faults:\n{}", faults.len(), faults.join("\n"));
    let vacuous =
        Vec::from_iter((first..).zip(results).filter(|(_, result)| *result == Ok(false)).map(|(seed, _)| seed));
    assert!(10 * vacuous.len() <= count as usize, "these cases have infinite bounds or none: {vacuous:?}");
}
