//! The sites at which a class that is given by a table is known.

use optrec_core::data::Sites;
use optrec_core::function::Function;
use optrec_core::function::formula::Formula;
use optrec_core::spatial::tree::Tree;
use optrec_prove::ball::Ball;

use super::{Bounds, Model};

fn of_ball(ball: &Ball) -> Option<&Sites> {
    match ball {
        Ball::Union(parts, _) => parts.iter().find_map(|part| of_ball(&part.ball)),
        _ => Some(&ball.dictionary()?.mesh.sites),
    }
}

fn of_function(function: &Function) -> Option<&Sites> {
    let Function::Built(built) = function else { return None };
    if let Formula::OnMesh(mesh, _) = &built.formula { Some(&mesh.sites) } else { None }
}

impl Model {
    /// The rows of its class's table of functions, in order, if it has one. It is known nowhere else.
    pub fn mesh(&self) -> Option<&Sites> {
        match &self.fitted().bounds {
            Bounds::Proved { ball, .. } => of_ball(ball),
            _ => of_function(&self.fitted().predictor),
        }
    }

    /// For each point, the place of the nearest row of [`Model::mesh`], with each input scaled by its extent. None if
    /// there is no mesh, or the points have another dimension.
    #[doc(hidden)]
    pub fn nearest_on_mesh(&self, points: &Sites) -> Option<Vec<usize>> {
        let mesh = self.mesh().filter(|mesh| mesh.dimension() == points.dimension())?;
        let rate = |[low, high]: [f64; 2]| if high - low > 1e-100 { (high - low).recip() } else { 1.0 };
        let tree = Tree::new(mesh, &Vec::from_iter(mesh.extent().into_iter().map(rate)), 16);
        Some(points.iter().map(|point| tree.nearest(point, 1)[0]).collect())
    }
}
