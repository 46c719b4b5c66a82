//! Long runs of numbers, which a model file keeps apart from its settings.

use std::ops::Deref;
use std::sync::Arc;

/// Numbers that are shared, not copied, when cloned.
#[derive(Debug, Clone, Default)]
pub struct Array(Arc<Vec<f64>>);

impl Array {
    /// Whether the two are clones of one array.
    #[doc(hidden)]
    pub fn shares(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl PartialEq for Array {
    fn eq(&self, other: &Self) -> bool {
        self.shares(other) || self.0 == other.0
    }
}

impl Deref for Array {
    type Target = [f64];

    #[inline]
    fn deref(&self) -> &[f64] {
        &self.0
    }
}

impl From<Vec<f64>> for Array {
    fn from(values: Vec<f64>) -> Self {
        Self(Arc::new(values))
    }
}

impl FromIterator<f64> for Array {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        crate::memory::collected(values).into()
    }
}
