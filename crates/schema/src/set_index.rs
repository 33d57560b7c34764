//! Finds the elements of a set that may match a value, without trying them all.
//!
//! Elements have no key, so each is filed under its *leaves*: its primitive values, each with its place. A
//! search takes the rarest leaf that a match must have. It only narrows; the caller judges each candidate.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use trueform_value::{Data, Value};

/// Trying this many elements costs less than filing them.
const FEW: usize = 8;

pub struct SetIndex {
    all: Vec<usize>,
    /// For the hash of a place, and for that of a place with its value, the elements that have it.
    holders: HashMap<u64, Vec<usize>>,
}

impl SetIndex {
    pub fn new(elements: &[Value]) -> Self {
        let mut holders: HashMap<u64, Vec<usize>> = HashMap::new();
        for (position, element) in elements.iter().enumerate().filter(|_| elements.len() > FEW) {
            each_leaf(element, 0, &mut |place, leaf| {
                for key in [Some(place), leaf].into_iter().flatten() {
                    let holders = holders.entry(key).or_default();
                    if holders.last() != Some(&position) {
                        holders.push(position);
                    }
                }
            });
        }
        Self { all: (0..elements.len()).collect(), holders }
    }

    /// In order, at least the positions of the elements that have every leaf of `probe`.
    pub fn containing(&self, probe: &Value) -> &[usize] {
        self.rarest(probe, |_| true)
    }

    /// In order, at least the positions of the elements that contradict no leaf of `probe`. They may
    /// lack the leaf's place altogether.
    pub fn not_contradicting(&self, probe: &Value) -> &[usize] {
        self.rarest(probe, |place| self.holding(place).len() == self.all.len())
    }

    fn rarest(&self, probe: &Value, is_decisive: impl Fn(u64) -> bool) -> &[usize] {
        let mut rarest = self.all.as_slice();
        if self.all.len() > FEW {
            each_leaf(probe, 0, &mut |place, leaf| {
                if let Some(leaf) = leaf.filter(|_| is_decisive(place)) {
                    rarest = std::cmp::min_by_key(rarest, self.holding(leaf), |holders| holders.len());
                }
            });
        }
        rarest
    }

    fn holding(&self, key: u64) -> &[usize] {
        self.holders.get(&key).map_or(&[], Vec::as_slice)
    }
}

/// A null has a place but is no leaf. The elements of an inner set share one place.
fn each_leaf(value: &Value, place: u64, visit: &mut impl FnMut(u64, Option<u64>)) {
    match value.data() {
        Data::Unknown(_) => {}
        Data::Null(_) => visit(place, None),
        Data::Bool(flag) => visit(place, Some(hash(place, flag))),
        Data::Number(number) => visit(place, Some(hash(place, number))),
        Data::String(text) => visit(place, Some(hash(place, text))),
        Data::Set(items) => items.iter().for_each(|item| each_leaf(item, hash(place, ()), visit)),
        Data::List(items) | Data::Tuple(items) => {
            items.iter().enumerate().for_each(|(index, item)| each_leaf(item, hash(place, index), visit));
        }
        Data::Map(entries) | Data::Object(entries) => {
            entries.iter().for_each(|(key, item)| each_leaf(item, hash(place, key), visit));
        }
    }
}

fn hash(place: u64, next: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    (place, next).hash(&mut hasher);
    hasher.finish()
}
