//! Functions over lists, sets, tuples, maps and objects.

pub(crate) mod lists;
pub(crate) mod maps;
pub(crate) mod search;
pub(crate) mod sets;

use trueform_value::{Data, Number, Str, Type, Value};

use crate::function::Shape;

const ANY_LIST: Shape = Shape::List(&Shape::Any);

pub(crate) fn is_sequence(ty: &Type) -> bool {
    matches!(ty, Type::List(_) | Type::Set(_) | Type::Tuple(_))
}

fn element_type(collection: &Value) -> Type {
    collection.ty().element().cloned().unwrap_or(Type::Dynamic)
}

/// The least and the most members that a container can turn out to have.
fn length_range(value: &Value) -> (usize, Option<usize>) {
    let exactly = |length| (length, Some(length));
    match value.data() {
        Data::Unknown(unknown) => match &unknown.ty {
            Type::Tuple(types) => exactly(types.len()),
            Type::Object(object) => exactly(object.attributes().len()),
            _ => (unknown.refinements.min_length, unknown.refinements.max_length),
        },
        // Unknown elements may turn out equal.
        Data::Set(seq) if !value.is_wholly_known() => (1, Some(seq.len())),
        Data::Map(dict) | Data::Object(dict) => exactly(dict.len()),
        _ => exactly(value.items().map_or(0, <[Value]>::len)),
    }
}

/// The elements of a known sequence, if it is certain how many there are.
pub(crate) fn counted_items(value: &Value) -> Option<&[Value]> {
    value.items().filter(|items| length_range(value).0 == items.len())
}

/// A hashable stand-in: known values of one type are equal exactly when their fingerprints are.
#[derive(PartialEq, Eq, Hash)]
enum Fingerprint {
    Null,
    Bool(bool),
    Number(Number),
    String(Str),
    Items(Vec<Fingerprint>),
    Entries(Vec<(Str, Fingerprint)>),
}

fn fingerprint(value: &Value) -> Fingerprint {
    match value.data() {
        Data::Null(_) | Data::Unknown(_) => Fingerprint::Null,
        Data::Bool(value) => Fingerprint::Bool(*value),
        Data::Number(number) => Fingerprint::Number(number.clone()),
        Data::String(text) => Fingerprint::String(text.clone()),
        Data::List(seq) | Data::Set(seq) | Data::Tuple(seq) => {
            Fingerprint::Items(seq.iter().map(fingerprint).collect())
        }
        Data::Map(dict) | Data::Object(dict) => {
            Fingerprint::Entries(dict.iter().map(|(key, item)| (key.clone(), fingerprint(item))).collect())
        }
    }
}
