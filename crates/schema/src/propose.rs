//! The starting point of a plan: the configuration, with what the provider computed earlier filled in.

use trueform_value::{Step, Type, Value};

use crate::parts::{children, identical, objects, part};
use crate::set_index::SetIndex;
use crate::{Attribute, Block, Nesting};

/// Gives each computed attribute that `config` leaves null its value in `prior`, which may be null.
///
/// Nested objects are paired by index or key. In a set, an object is paired with the first prior one that
/// it could have produced.
pub fn proposed_new(block: &Block, prior: &Value, config: &Value) -> Value {
    if config.is_null() || !config.is_known() { prior.clone() } else { fill(block, prior, config) }
}

/// What a data source is expected to hold when it is read during apply: unset computed attributes are
/// unknown. As in OpenTofu, those inside sets and maps of nested objects stay null.
pub fn planned_data(block: &Block, config: &Value) -> Value {
    proposed_new(block, &Value::unknown(block.ty.clone()), config)
}

fn fill(block: &Block, prior: &Value, config: &Value) -> Value {
    if config.is_null() || (prior.is_null() && config.is_wholly_known()) {
        return config.clone();
    }
    let Type::Object(members) = &block.ty else { return config.clone() };
    Value::object(members.attributes().iter().map(|(name, ty)| {
        let [prior, config] = [prior, config].map(|object| part(object, &Step::Attr(name.clone()), ty));
        let value = match (block.attributes.get(name), block.nested(name)) {
            (Some(attribute), _) if attribute.computed && config.is_null() => {
                if attribute.optional && shows_configuration(attribute, &prior) { config } else { prior }
            }
            (_, Some((nesting, inner))) if config.is_known() => fill_nested(nesting, inner, &prior, &config),
            _ => config,
        };
        (name.clone(), value)
    }))
}

fn fill_nested(nesting: Nesting, block: &Block, prior: &Value, config: &Value) -> Value {
    match nesting {
        Nesting::Single | Nesting::Group => fill(block, prior, config),
        Nesting::Set => fill_set(block, prior.items().unwrap_or_default(), config),
        Nesting::List | Nesting::Map => {
            config.map_children(|step, object| match step.and_then(|step| prior.child(&step)) {
                Some(earlier) => fill(block, earlier, object),
                None if nesting == Nesting::List && !prior.is_known() => {
                    fill(block, &Value::unknown(block.ty.clone()), object)
                }
                None => object.clone(),
            })
        }
    }
}

fn fill_set(block: &Block, prior: &[Value], config: &Value) -> Value {
    let index = SetIndex::new(prior);
    let mut unpaired: Vec<Option<&Value>> = prior.iter().map(Some).collect();
    let nothing = Value::null(block.ty.clone());
    config.map_children(|_, object| {
        let mut candidates = index.not_contradicting(object).iter();
        let earlier =
            candidates.find_map(|&at| unpaired[at].take_if(|earlier| could_produce(block, object, earlier)));
        fill(block, earlier.unwrap_or(&nothing), object)
    })
}

/// Whether a nested attribute holds something that no provider computes. If so, it was configured before,
/// and a null in the configuration now removes it.
fn shows_configuration(attribute: &Attribute, value: &Value) -> bool {
    let Some(nested) = &attribute.nested else { return false };
    objects(nested.nesting, value).any(|object| {
        nested.block.attributes.iter().any(|(name, inner)| {
            let value = object.get(name).filter(|value| !value.is_null());
            value.is_some_and(|value| !inner.computed || shows_configuration(inner, value))
        })
    })
}

/// Whether all that `earlier` holds is either in `config` or computed.
///
/// Plans must equal OpenTofu's, so this shares two of its traits: nested objects that only `config` has do
/// not count against a match, and an inner set must be equal even if it is computed.
fn could_produce(block: &Block, config: &Value, earlier: &Value) -> bool {
    earlier.entries().unwrap_or_default().iter().all(|(name, earlier)| {
        let Some(config) = config.get(name) else { return false };
        if identical(config, earlier) {
            return true;
        }
        match block.nested(name) {
            _ if matches!(config.ty(), Type::Set(_)) => false,
            Some((nesting, inner)) if nesting.is_single() => could_produce(inner, config, earlier),
            Some((_, inner)) => children(earlier).all(|(step, earlier)| {
                config.child(&step).is_some_and(|config| could_produce(inner, config, earlier))
            }),
            None => {
                config.is_null() && block.attributes.get(name).is_some_and(|attribute| attribute.computed)
            }
        }
    })
}
