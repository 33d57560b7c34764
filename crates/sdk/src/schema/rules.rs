//! What makes a schema one that no host would accept, or that could not work.

use std::collections::HashSet;

use super::{Form, Kind, Member};
use crate::{Block, Nesting, codec};

/// What a schema is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Provider,
    Resource,
    /// A data source or an ephemeral resource.
    Reader,
    List,
    Function,
}

const META_ARGUMENTS: [&str; 7] =
    ["connection", "count", "depends_on", "for_each", "lifecycle", "provider", "provisioner"];

pub(crate) fn is_name(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
}

/// Each fault as `place: what is wrong`.
pub(super) fn faults(block: &Block, role: Role) -> Vec<String> {
    let mut found = Vec::new();
    collect(block, role, "", &mut found);
    found
}

fn collect(block: &Block, role: Role, prefix: &str, found: &mut Vec<String>) {
    let mut seen = HashSet::new();
    for attribute in &block.attributes {
        found.extend(attribute.fault.map(|fault| format!("{prefix}{}: {fault}", attribute.name())));
    }
    let last = block.attributes.last().map(|attribute| &attribute.member.name);
    for member in block.members() {
        let (name, is, is_root) = (&*member.name, member.is, prefix.is_empty());
        let is_reserved = match role {
            Role::Provider => ["alias", "version"].contains(&name),
            Role::Resource | Role::Reader => META_ARGUMENTS.contains(&name),
            Role::List | Role::Function => false,
        };
        let is_tail = role == Role::Function && is_root && last == Some(&member.name);
        let in_place = [
            (!seen.insert(name), "the name is used twice"),
            (!is_name(name), "a name has only the characters a-z, 0-9 and _"),
            (is_root && is_reserved, "the language reserves that name"),
            (is.write_only && role != Role::Resource, "only a resource's attribute can be write-only"),
            (
                is.identity && !(is_root && role == Role::Resource),
                "only a resource's own attribute can be part of its identity",
            ),
            (is.variadic && !is_tail, "only a function's last parameter can be variadic"),
            (role == Role::Function && is_root && member.is_block(), "a parameter cannot be a block"),
            (
                matches!(role, Role::Provider | Role::List | Role::Function)
                    && is_root
                    && is.computed
                    && member.default.is_none(),
                "nothing computes a value here",
            ),
            (
                role != Role::Function && !member.is_block() && !(is.required || is.optional || is.computed),
                "it must be required, optional or computed",
            ),
        ];
        let broken = in_place.into_iter().chain(of_options(member)).chain(of_nesting(member));
        found.extend(
            broken.filter(|(is_broken, _)| *is_broken).map(|(_, fault)| format!("{prefix}{name}: {fault}")),
        );
        if let Some(Err(error)) = member.default.as_ref().map(|default| codec::encode(&member.ty, default)) {
            found.push(format!("{prefix}{name}: its default does not fit ({error})"));
        }
        if let Some((_, inner)) = member.nested() {
            collect(inner, role, &format!("{prefix}{name}."), found);
        }
    }
}

fn of_options(member: &Member) -> [(bool, &'static str); 9] {
    let (is, raw) = (member.is, &member.ty.raw);
    let is_simple =
        raw.is_primitive() || matches!(&*member.ty.kind, Kind::List(element) if element.raw.is_primitive());
    [
        (is.required && (is.optional || is.computed), "what is required cannot be optional or computed"),
        (member.default.is_some() && !is.computed, "what has a default must be computed"),
        (is.write_only && is.computed, "what is write-only cannot be computed"),
        (
            is.write_only && is.requires_replace,
            "what is write-only is not kept, so no change to it can replace",
        ),
        ((is.stable || is.not_null) && !is.computed, "only what is computed can be stable or not null"),
        (
            is.identity && (is.sensitive || is.write_only),
            "an identity is stored and shown, so it cannot be secret",
        ),
        (is.identity && !is_simple, "an identity has only strings, numbers, bools and lists of those"),
        (is.variadic && !matches!(*member.ty.kind, Kind::List(_)), "what is variadic must be a list"),
        (matches!(&*member.ty.kind, Kind::OneOf(choices) if choices.is_empty()), "it has no choices"),
    ]
}

fn of_nesting(member: &Member) -> Vec<(bool, &'static str)> {
    let Some((nesting, block)) = member.nested() else {
        return vec![(member.form != Form::Plain, "a block must hold objects")];
    };
    let mut rules = vec![
        (
            !nesting.is_single() && member.ty.raw.has_dynamic(),
            "the objects of a list, set or map cannot have a dynamic attribute",
        ),
        (
            nesting == Nesting::Set && block.any(|inner| inner.is.write_only),
            "a set cannot have a write-only attribute",
        ),
        (
            member.is.computed && block.any(|inner| inner.is.write_only),
            "what is computed cannot have a write-only attribute",
        ),
    ];
    match member.form {
        Form::Block { min, max, .. } => rules.push(match nesting {
            Nesting::Single => (min != max || max > 1, "a single block's limits must be both 0 or both 1"),
            Nesting::List | Nesting::Set => (max != 0 && min > max, "min_items is above max_items"),
            Nesting::Map | Nesting::Group => (min != 0 || max != 0, "a map or group of blocks has no limits"),
        }),
        _ => rules.extend([
            (nesting == Nesting::Group, "only a block can be a group"),
            (!block.blocks.is_empty(), "a nested attribute cannot have blocks"),
        ]),
    }
    rules
}
