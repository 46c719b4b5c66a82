//! Each kind of function as C.

use optrec_core::Result;
use optrec_core::data::{Domain, Sites};
use optrec_core::function::Function;
use optrec_core::function::envelope::{Envelope, Modulus, Side};
use optrec_core::function::formula::{Directed, Formula, Limited, Modes, Outside, Planes};
use optrec_core::function::multilevel::Multilevel;
use optrec_core::function::network::{Chart, NetworkSum};
use optrec_core::function::quartic::Quartic;
use optrec_core::function::spline::{Knots, Mesh, Spline};
use optrec_core::function::tiled::{Blend, Tiled};
use optrec_core::kernel::Kernel;
use optrec_core::kernel::sum::KernelSum;
use optrec_core::kernel::trend::Polynomial;
use optrec_core::spatial::cover::Cover;
use optrec_core::spec::{Generator, Terms, ValueRange};

use super::source::{Source, fragment, number};
use super::{composite, in_polygon, polygon, refusal, rivals, taylor};

/// Adds `double NAME(const double *s, double *size)` and returns its name. It gives the value at the site `s`, and adds to
/// `size` the magnitude that its rounding error is relative to.
pub fn define(source: &mut Source, function: &Function) -> Result<String> {
    let body = match function {
        Function::Kernel(sum) => format!("return {};", kernel_sum(source, sum)?),
        Function::Tiled(tiled) => tiles(source, tiled)?,
        Function::Blend(blend) => blended(source, blend)?,
        Function::Spline(sum) => spline(source, sum)?,
        Function::Wavelet(sum) => multilevel(source, sum)?,
        Function::Envelope(sum) => envelope(source, sum)?,
        Function::Network(sum) => network(source, sum)?,
        Function::Built(built) => formula(source, &built.formula)?,
    };
    let (name, body) = (source.fresh("function"), body.replace('\n', "\n    "));
    source.add(format_args!("static double {name}(const double *s, double *size) {{\n    {body}\n}}"));
    Ok(name)
}

/// Adds `double NAME(double square)`, a kernel's profile, and returns its name.
pub fn profile(source: &mut Source, kernel: &Kernel) -> String {
    let (name, body) = kernel.radial().in_c();
    source.include(&[fragment!("distance"), &format!("static double {name}(double square) {{ {body} }}")]);
    name
}

/// The start of a call of `kernel_sum`.
fn translates(source: &mut Source, kernel: &Kernel, size: &str) -> Result<String> {
    let (profile, rates) = (profile(source, kernel), source.doubles("rates", &kernel.rates())?);
    let own = kernel.composite.as_ref().map_or("0".into(), |own| composite::define(source, own));
    source.include(&[fragment!("kernel_sum")]);
    Ok(format!("kernel_sum(s, {size}, {profile}, {rates}, {own}"))
}

fn kernel_sum(source: &mut Source, sum: &KernelSum) -> Result<String> {
    let plain = if sum.centres.are_points() { Some(sum.clone()) } else { sum.of_values() };
    let KernelSum { kernel, centres, weights, polynomial } =
        &plain.ok_or_else(|| refusal("its kernel was fitted to slopes"))?;
    let Polynomial { origin, constant, slopes } = polynomial;
    let (call, count) = (translates(source, kernel, "size")?, weights.len());
    let (centres, weights) = (source.doubles("sites", centres.coordinates())?, source.doubles("weights", weights)?);
    let plane = source.doubles("plane", &[&[*constant], &origin[..], slopes].concat())?;
    Ok(format!("{call}, {count}, {centres}, 0, {weights}, {plane})"))
}

/// The statements that set `sum` to the blend of a `part` for each box `k`, whose size is added to `own`.
fn blend_of(source: &mut Source, cover: &Cover, part: &str) -> Result<String> {
    let count = cover.count();
    let ramps = Vec::from_iter((0..count).flat_map(|tile| cover.ramps(tile).as_flattened()).copied());
    let ramps = source.doubles("ramps", &ramps)?;
    source.include(&[fragment!("bump")]);
    Ok(format!(
        "double sum = 0, total = 0;
for (long k = 0; k < {count}; k++) {{
    double weight = bump(s, {ramps} + 4 * DIMENSION * k), own = 0;
    if (weight > 0) sum += weight * {part}, total += weight;
    *size += own;
}}
sum /= total;"
    ))
}

fn tiles(source: &mut Source, tiled: &Tiled) -> Result<String> {
    let Tiled { kernel, base, cover, centres, members, weights, starts, polynomials, quartics } = tiled;
    let (call, centres) = (translates(source, kernel, "&own")?, source.doubles("sites", centres.coordinates())?);
    let members = source.longs("members", members.iter().map(|&place| place as usize))?;
    let starts = source.longs("starts", starts.iter().map(|&place| place as usize))?;
    let (weights, planes) = (source.doubles("weights", weights)?, source.doubles("planes", polynomials)?);
    let mut part = format!(
        "{call}, {starts}[k + 1] - {starts}[k], {centres},
        {members} + {starts}[k], {weights} + {starts}[k], {planes} + (1 + 2 * DIMENSION) * k)"
    );
    if !quartics.is_empty() {
        let numbers = source.doubles("quartics", quartics)?;
        source.include(&[fragment!("quartic")]);
        part = format!("({part} + quartic(s, &own, {numbers} + {} * k))", Quartic::SIZE);
    }
    let base = base.as_ref().map_or(Ok("0".into()), |base| kernel_sum(source, base))?;
    Ok(format!("{}\nreturn sum + {base};", blend_of(source, cover, &part)?))
}

fn blended(source: &mut Source, Blend { cover, parts }: &Blend) -> Result<String> {
    let parts = parts.iter().map(|part| define(source, part)).collect::<Result<Vec<_>>>()?.join(", ");
    let sum = blend_of(source, cover, "parts[k](s, &own)")?;
    Ok(format!("static double (*const parts[])(const double *, double *) = {{{parts}}};\n{sum}\nreturn sum;"))
}

/// The two arguments that give a grid to C: the number of cells along each axis, and all their ends.
pub fn knots(source: &mut Source, axes: &[Knots]) -> Result<String> {
    let ends = Vec::from_iter(axes.iter().flat_map(|knots| (0..=knots.cells()).map(|cell| knots.at(cell))));
    source.include(&[fragment!("cell")]);
    Ok(format!("{}, {}", source.longs("cells", axes.iter().map(Knots::cells))?, source.doubles("knots", &ends)?))
}

fn spline(source: &mut Source, Spline { mesh: Mesh { degree, axes }, coefficients }: &Spline) -> Result<String> {
    let (coefficients, grid) = (source.doubles("coefficients", coefficients)?, knots(source, axes)?);
    source.include(&[fragment!("spline")]);
    Ok(format!("return spline(s, size, {degree}, {grid}, {coefficients});"))
}

fn multilevel(source: &mut Source, Multilevel { domain, levels }: &Multilevel) -> Result<String> {
    let (sides, mut body) = (source.doubles("box", domain.sides().as_flattened())?, String::from("double sum = 0;\n"));
    source.include(&[fragment!("multilevel")]);
    for (index, level) in levels.iter().enumerate() {
        let (cells, count) = (number((1_u64 << index) as f64), level.coefficients.len());
        let keys = source.longs("keys", level.keys.iter().map(|&key| key as usize))?;
        let coefficients = source.doubles("coefficients", &level.coefficients)?;
        body += &format!("sum += level(s, size, {sides}, {cells}, {count}, {keys}, {coefficients});\n");
    }
    Ok(body + "return sum;")
}

/// The arguments of `cones` and `nearest_cone` after the first two.
pub fn cones(source: &mut Source, envelope: &Envelope) -> Result<String> {
    let Envelope { sites, floors, ceilings, constant, modulus, .. } = envelope;
    source.include(&[fragment!("separation")]);
    cone_arguments(source, sites, [floors, ceilings], *constant, modulus)
}

fn cone_arguments(
    source: &mut Source,
    sites: &Sites,
    heights: [&[f64]; 2],
    constant: f64,
    Modulus { exponent, slopes, outline }: &Modulus,
) -> Result<String> {
    if outline.is_some() {
        return Err(in_polygon());
    }
    let slopes = slopes.as_ref().map_or(Ok("0".into()), |slopes| source.doubles("slopes", slopes))?;
    let (count, sites) = (sites.len(), source.doubles("sites", sites.coordinates())?);
    let (floors, ceilings) = (source.doubles("floors", heights[0])?, source.doubles("ceilings", heights[1])?);
    Ok(format!("{count}, {sites}, {floors}, {ceilings}, {}, {}, {slopes}", number(constant), number(*exponent)))
}

/// A loop that runs a statement, which must return, at a site outside a box.
pub fn when_outside(source: &mut Source, domain: &Domain, statement: &str) -> Result<String> {
    let sides = source.doubles("box", domain.sides().as_flattened())?;
    Ok(format!(
        "for (int k = 0; k < DIMENSION; k++)\n    if (s[k] < {sides}[2 * k] || s[k] > {sides}[2 * k + 1]) {statement}\n"
    ))
}

/// An expression kept within a range.
fn clamped(expression: &str, range @ ValueRange(low, high): ValueRange) -> String {
    if range == ValueRange::ALL {
        expression.into()
    } else {
        format!("fmin(fmax({expression}, {}), {})", number(low), number(high))
    }
}

/// An expression cut off at a size, if there is one.
pub fn capped(expression: &str, cap: Option<f64>) -> String {
    clamped(expression, cap.map_or(ValueRange::ALL, |cap| ValueRange(-cap, cap)))
}

fn pick(side: Side, [low, high]: [String; 2]) -> String {
    match side {
        Side::Low => low,
        Side::Middle => format!("({low} + {high}) / 2"),
        Side::High => high,
    }
}

fn envelope(source: &mut Source, envelope: &Envelope) -> Result<String> {
    let (cones, ends) = (cones(source, envelope)?, ["ends[0]", "ends[1]"].map(|end| capped(end, envelope.cap)));
    source.include(&[fragment!("cones")]);
    Ok(format!("double ends[2];\n*size += cones(s, ends, {cones});\nreturn {};", pick(envelope.side, ends)))
}

/// The statements that find the two envelopes, and an expression for each.
fn directed(source: &mut Source, cones: &Directed) -> Result<(String, [String; 2])> {
    let Directed { sites, floors, ceilings, constant, modulus, constraints, side: _ } = cones;
    let signs = source.doubles("signs", &constraints.signs)?;
    let cones = cone_arguments(source, sites, [floors, ceilings], *constant, modulus)?;
    source.include(&[fragment!("directed")]);
    let search = format!("double ends[2];\n*size += directed(s, ends, {signs}, {cones});");
    Ok((search, ["ends[0]", "ends[1]"].map(|end| clamped(end, constraints.range))))
}

fn formula(source: &mut Source, formula: &Formula) -> Result<String> {
    Ok(match formula {
        Formula::Directed(cones) => {
            let (search, ends) = directed(source, cones)?;
            format!("{search}\nreturn {};", pick(cones.side, ends))
        }
        Formula::Modes(Modes { modes, loadings, mean }) => {
            let mut steps = format!("double sum = {}, own;\n*size += fabs(sum);\n", number(*mean));
            for (mode, loading) in modes.iter().zip(loadings) {
                let (mode, loading) = (define(source, mode)?, number(*loading));
                steps += &format!("own = 0, sum += {loading} * {mode}(s, &own), *size += fabs({loading}) * own;\n");
            }
            steps + "return sum;"
        }
        Formula::Limited(Limited { inner, range, pins, free: _, outside }) => {
            let inner = format!("{}(s, size)", define(source, inner)?);
            let beyond = match outside {
                Some(Outside { domain, function }) => {
                    let function = define(source, function)?;
                    when_outside(source, domain, &format!("return {function}(s, size);"))?
                }
                None => String::new(),
            };
            beyond
                + &match pins.as_ref().map(|pins| directed(source, pins)).transpose()? {
                    Some((search, [low, high])) => {
                        format!("{search}\nreturn {};", clamped(&format!("fmax(fmin({inner}, {high}), {low})"), *range))
                    }
                    None => format!("return {};", clamped(&inner, *range)),
                }
        }
        Formula::Planes(Planes { curvature, origin, heights, slopes }) => {
            let (count, origin) = (heights.len(), source.doubles("origin", origin)?);
            let (heights, slopes) = (source.doubles("heights", heights)?, source.doubles("slopes", slopes)?);
            source.include(&[fragment!("planes")]);
            format!("return {} * planes(s, size, {origin}, {count}, {heights}, {slopes});", number(*curvature))
        }
        Formula::Polynomial(_) => return Err(refusal("the polynomials of the class near are not written as C")),
        Formula::Sum(parts) => {
            let calls = parts.iter().map(|part| Ok(format!("{}(s, size)", define(source, part)?)));
            format!("return {};", calls.collect::<Result<Vec<_>>>()?.join(" + "))
        }
        Formula::Taylor(own) => format!("double ends[2];\nreturn {};", taylor::call(source, own, "ends")?),
        Formula::Facets(facets) => format!("(void)size;\nreturn {};", polygon::facets(source, facets, "s")?),
        Formula::Trees(trees) => rivals::trees(source, trees)?,
        Formula::Layers(layers) => {
            rivals::layers(source, layers).map(|(steps, outputs)| format!("{steps}return {outputs}[0];"))?
        }
        Formula::Composed(composed) => rivals::composed(source, composed)?,
        Formula::Linked(linked) => super::linked::define(source, linked)?,
        Formula::Sorted(_) => {
            return Err(refusal("with more than three inputs, it is made monotone anew for each query"));
        }
        Formula::OnMesh(..) => {
            return Err(refusal("it is known only at the rows of its class's table. Use predict on those"));
        }
        Formula::Code(_) => return Err(refusal("its class is Rust code")),
    })
}

fn network(source: &mut Source, sum: &NetworkSum) -> Result<String> {
    let NetworkSum { terms, chart: Chart { centre, scales }, inner, outer, constant, cap } = sum;
    let shape = |generator: &Generator| {
        Ok(match generator {
            Generator::Gaussian => "BELL, 0".into(),
            Generator::Rational => "RATIONAL, 0".into(),
            Generator::Logistic => "LOGISTIC, 0".into(),
            Generator::Bump => "BUMP, 0".into(),
            Generator::Polynomial { degree } => format!("POWER, {degree}"),
            Generator::Own(_) => return Err(refusal("its generator is Rust code")),
        })
    };
    let kind = match terms {
        Terms::Relu => "RIDGE, RELU, 0".into(),
        Terms::Sigmoid => "RIDGE, SIGMOID, 0".into(),
        Terms::Affine(generator) => format!("AFFINE, {}", shape(generator)?),
        Terms::Radial(generator) => format!("RADIAL, {}", shape(generator)?),
    };
    let (count, centre, scales) = (outer.len(), source.doubles("centre", centre)?, source.doubles("scales", scales)?);
    let (inner, outer) = (source.doubles("inner", inner)?, source.doubles("outer", outer)?);
    source.include(&[fragment!("network")]);
    let sum =
        format!("network(s, size, {kind}, {centre}, {scales}, {count}, {inner}, {outer}) + {}", number(*constant));
    Ok(format!("return {};", capped(&sum, *cap)))
}
