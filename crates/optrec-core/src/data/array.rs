//! Long runs of numbers, which a model file keeps apart from its settings.

use std::cell::RefCell;
use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Numbers that are shared, not copied, when cloned.
///
/// It serialises as a list, except inside [`set_aside`] and [`bring_back`], where it is its place among the arrays.
#[derive(Debug, Clone, Default)]
pub struct Array(Arc<Vec<f64>>);

thread_local! {
    /// serde passes no context to the values that it visits, so the arrays set aside wait here.
    static ASIDE: RefCell<Option<Vec<Array>>> = const { RefCell::new(None) };
}

/// Runs `serialise`, and returns with its result the arrays that it met. A shared array is listed once.
pub fn set_aside<T>(serialise: impl FnOnce() -> T) -> (T, Vec<Array>) {
    with_arrays(Vec::new(), serialise)
}

/// Runs `deserialise` on what [`set_aside`] wrote, given the arrays that it returned.
pub fn bring_back<T>(arrays: Vec<Array>, deserialise: impl FnOnce() -> T) -> T {
    with_arrays(arrays, deserialise).0
}

fn with_arrays<T>(arrays: Vec<Array>, work: impl FnOnce() -> T) -> (T, Vec<Array>) {
    let outer = ASIDE.replace(Some(arrays));
    let result = work();
    (result, ASIDE.replace(outer).unwrap_or_default())
}

#[derive(Serialize, Deserialize)]
struct Place {
    array: usize,
}

impl Serialize for Array {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let place = ASIDE.with_borrow_mut(|aside| {
            let arrays = aside.as_mut()?;
            Some(arrays.iter().position(|other| Arc::ptr_eq(&other.0, &self.0)).unwrap_or_else(|| {
                arrays.push(self.clone());
                arrays.len() - 1
            }))
        });
        match place {
            Some(array) => Place { array }.serialize(serializer),
            None => self.0.as_slice().serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Array {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if ASIDE.with_borrow(Option::is_none) {
            return Vec::deserialize(deserializer).map(Self::from);
        }
        let Place { array } = Place::deserialize(deserializer)?;
        let found = ASIDE.with_borrow(|aside| aside.as_ref()?.get(array).cloned());
        found.ok_or_else(|| de::Error::custom(format!("array {array} is missing")))
    }
}

impl PartialEq for Array {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0 == other.0
    }
}

impl Deref for Array {
    type Target = [f64];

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
