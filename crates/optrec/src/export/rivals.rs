//! Trees and deep networks as C.

use optrec_core::Result;
use optrec_core::function::formula::{Composed, Layers, REACH, Trees};

use super::function;
use super::source::{Source, fragment, number};

/// The body of their function.
pub fn trees(source: &mut Source, Trees { cuts, leaves, linked, nodes: _ }: &Trees) -> Result<String> {
    let (mut roots, mut nodes) = (Vec::new(), Vec::new());
    for tree in linked.iter() {
        let root = nodes.len() / 2;
        roots.push(root);
        for (own, node) in (0..).zip(&tree.nodes) {
            let (place, second) = (i64::from(node.place), root as i64 + i64::from(node.children[1]));
            nodes.extend(if node.children[0] == own { [-1, place] } else { [place, second] });
        }
    }
    let (count, roots, nodes) =
        (roots.len(), source.longs("roots", roots.into_iter())?, source.longs("nodes", nodes.into_iter())?);
    let (cuts, leaves) = (source.doubles("cuts", cuts)?, source.doubles("leaves", leaves)?);
    source.include(&[fragment!("tree")]);
    Ok(format!(
        "double sum = 0;
for (long k = 0; k < {count}; k++) sum += tree(s, {roots}[k], {nodes}, {cuts}, {leaves}), *size += fabs(sum);
return sum;"
    ))
}

/// The statements that leave the outputs of some layers in an array, and its name.
pub fn layers(source: &mut Source, Layers { centre, rates, layers }: &Layers) -> Result<(String, String)> {
    let (mut count, centre, rates) = (centre.len(), source.doubles("centre", centre)?, source.doubles("rates", rates)?);
    source.include(&[fragment!("layer")]);
    let mut steps = format!("double units_0[DIMENSION];\nsquash(s, {centre}, {rates}, {}, units_0);\n", number(REACH));
    for (place, numbers) in layers.iter().enumerate() {
        let (width, next, weights) = (numbers.len() / (count + 1), place + 1, source.doubles("weights", numbers)?);
        // Only the terms of the last layer are in the target's units.
        let (is_hidden, sized) = if next < layers.len() { (1, "") } else { (0, "*size += ") };
        steps += &format!(
            "double units_{next}[{width}];\n{sized}layer(units_{place}, {count}, {weights}, {width}, {is_hidden}, units_{next});\n"
        );
        count = width;
    }
    Ok((steps, format!("units_{}", layers.len())))
}

/// The body of its function. The outer function has another dimension, so its code gets names of its own.
pub fn composed(source: &mut Source, Composed { layers: inner, outer }: &Composed) -> Result<String> {
    let outer = source.nested(inner.width().unwrap_or(1), |source| function::define(source, outer))?;
    let (steps, outputs) = layers(source, inner)?;
    Ok(format!("{steps}return {outer}({outputs}, size);"))
}
