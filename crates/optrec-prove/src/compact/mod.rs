//! Classes that are no ball of a smoothness norm: the functions near a linear space, sets and hulls of given functions,
//! those of a user's code, and unions.

mod dictionary;
mod mixes;
mod own;
mod polynomial;
mod set;
mod span;
mod tabled;
mod union;

pub use dictionary::{Dictionary, off_mesh};
pub use mixes::Mixes;
pub use own::OwnProver;
pub use polynomial::NearPolynomial;
pub use set::SetProver;
pub use tabled::Tabled;
pub use union::UnionProver;
