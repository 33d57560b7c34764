//! Fills in what a configuration leaves open.

use super::{map_members, map_objects, part};
use crate::codec::{self, Pool};
use crate::raw::{Raw, RawType};
use crate::schema::{Form, Kind, Member};
use crate::{Block, Nesting, Type};

/// What becomes of the values that the provider computed earlier.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Computed {
    Kept,
    /// The object changes, so all but the stable ones may.
    Reopened,
}

/// The configuration with defaults and computed values, without write-only ones, and spelled as in
/// `prior` where it means the same. Hosts accept that only for whole attributes.
///
/// The host's own proposal is not used: it pairs the elements of sets by their spelling.
pub(crate) fn propose(block: &Block, prior: Option<&Raw>, config: &Raw, computed: Computed) -> Raw {
    let prior = prior.filter(|prior| prior.entries().is_some());
    map_members(block, config, |member, configured| {
        let (earlier, is) = (prior.map(|prior| part(prior, member)), member.is);
        if is.write_only {
            return Raw::null(member.ty.raw.clone());
        }
        let Some(wanted) = or_default(member, configured) else {
            let is_kept = |earlier: &Raw| {
                computed == Computed::Kept || ((is.stable || is.identity) && !earlier.is_null())
            };
            return earlier.filter(is_kept).unwrap_or_else(|| codec::unknown(member));
        };
        let Some((nesting, inner)) = member.nested() else {
            let is_same = |earlier: &Raw| earlier.is_known() && codec::equal(&member.ty, earlier, &wanted);
            return earlier.filter(is_same).unwrap_or(wanted);
        };
        let element = member.object_type();
        let mut pool =
            earlier.as_ref().filter(|_| nesting == Nesting::Set).map(|set| Pool::new(element, set));
        map_objects(nesting, &wanted, |step, object| {
            let paired = match (&mut pool, step) {
                (Some(pool), _) => pool.take(object, |candidate| {
                    codec::equal(element, candidate, &propose(inner, Some(candidate), object, Computed::Kept))
                }),
                (None, Some(step)) => earlier.as_ref().and_then(|earlier| earlier.child(&step)),
                (None, None) => earlier.as_ref(),
            };
            propose(inner, paired, object, computed)
        })
    })
}

/// `None` where the provider has to supply the value.
fn or_default(member: &Member, configured: &Raw) -> Option<Raw> {
    if !configured.is_null() || !member.is.computed {
        return Some(configured.clone());
    }
    codec::encode(&member.ty, member.default.as_ref()?).ok()
}

pub(crate) fn with_defaults(block: &Block, config: &Raw) -> Raw {
    map_members(block, config, |member, configured| {
        let value = or_default(member, configured).unwrap_or_else(|| configured.clone());
        match member.nested() {
            Some((nesting, inner)) => map_objects(nesting, &value, |_, object| with_defaults(inner, object)),
            None => value,
        }
    })
}

/// Puts the write-only values of `config` back into a plan. None of them is in a set.
pub(crate) fn with_write_only(block: &Block, planned: &Raw, config: &Raw) -> Raw {
    map_members(block, planned, |member, value| match member.nested() {
        _ if member.is.write_only => part(config, member),
        Some((nesting, inner)) if nesting != Nesting::Set => {
            let configured = part(config, member);
            map_objects(nesting, value, |step, object| {
                match step.map_or(Some(&configured), |step| configured.child(&step)) {
                    Some(configured) => with_write_only(inner, object, configured),
                    None => object.clone(),
                }
            })
        }
        _ => value.clone(),
    })
}

/// An object to start an import from: defaults, and an empty value wherever one is required.
pub(crate) fn placeholder(block: &Block) -> Raw {
    let value = |member: &Member| match (member.form, member.nested()) {
        (Form::Block { min: 1, .. }, Some((Nesting::Single, inner))) | (_, Some((Nesting::Group, inner))) => {
            placeholder(inner)
        }
        _ if member.is.required && !member.is.write_only => empty(&member.ty),
        _ => codec::unwritten(member),
    };
    with_defaults(block, &Raw::object(block.members().map(|member| (member.name.clone(), value(member)))))
}

fn empty(ty: &Type) -> Raw {
    match &*ty.kind {
        Kind::String | Kind::Normalized(_) => Raw::string(""),
        Kind::OneOf(choices) => Raw::string(choices.first().map_or("", String::as_str)),
        Kind::Json => Raw::string("{}"),
        Kind::Number => Raw::number(0),
        Kind::Bool => Raw::bool(false),
        Kind::Dynamic => Raw::null(RawType::Dynamic),
        Kind::List(element) => Raw::list(element.raw.clone(), Vec::new()),
        Kind::Set(element) => Raw::set(element.raw.clone(), Vec::new()),
        Kind::Map(element) => Raw::map::<&str>(element.raw.clone(), []),
        Kind::Tuple(types) => Raw::tuple(types.iter().map(empty).collect()),
        Kind::Object(block) => placeholder(block),
    }
}
