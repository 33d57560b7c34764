//! Holds a configuration against its schema, as far as it is known.

use super::{objects, part};
use crate::raw::Raw;
use crate::schema::{Form, Member};
use crate::{Block, Diagnostic, Nesting, codec};

pub(crate) fn inspect(block: &Block, config: &Raw) -> Vec<Diagnostic> {
    let members = block.members().filter(|_| config.entries().is_some());
    let found = members.flat_map(|member| {
        of_member(member, &part(config, member)).into_iter().map(|found| found.within(member.step()))
    });
    found.collect()
}

fn of_member(member: &Member, value: &Raw) -> Vec<Diagnostic> {
    let (name, is) = (&member.name, member.is);
    if value.is_null() {
        let missing =
            || Diagnostic::error("Missing value", format!("{name:?} is required, and must not be null."));
        return Vec::from_iter(
            (is.required || matches!(member.form, Form::Block { min: 1.., .. })).then(missing),
        );
    }
    if is.computed && !is.optional {
        return vec![Diagnostic::error("Read-only attribute", format!("{name:?} is computed. Remove it."))];
    }
    let mut found = Vec::from_iter(miscounted(member, value));
    if let Some((nesting, inner)) = member.nested() {
        for (step, object) in objects(nesting, value) {
            found.extend(inspect(inner, object).into_iter().map(|inner| match &step {
                Some(step) => inner.within(step.clone()),
                None if nesting == Nesting::Set => inner.within_set(),
                None => inner,
            }));
        }
    }
    let needs_decoding = member.form == Form::Plain || !member.checks.is_empty();
    if needs_decoding && !found.iter().any(Diagnostic::is_error) {
        let checks = member.checks.iter().filter(|_| value.is_wholly_known());
        let checked = codec::decode(&member.ty, value)
            .and_then(|value| checks.into_iter().try_for_each(|check| check(&value)));
        found.extend(checked.err());
    }
    found.extend(deprecated(member).filter(|_| value.is_known() && *value != codec::unwritten(member)));
    found
}

fn deprecated(member: &Member) -> Option<Diagnostic> {
    let of_block = || member.nested().filter(|_| member.is_block())?.1.docs.deprecated.as_ref();
    let message = member.docs.deprecated.as_ref().or_else(of_block)?;
    let summary = if member.is_block() { "Deprecated block" } else { "Deprecated attribute" };
    Some(Diagnostic::warning(
        summary,
        if message.is_empty() { format!("{:?} is deprecated.", member.name) } else { message.clone() },
    ))
}

/// The elements of a set that has unknowns may yet turn out equal.
fn miscounted(member: &Member, value: &Raw) -> Option<Diagnostic> {
    let Form::Block { nesting, min, max } = member.form else { return None };
    let count = value.items()?.len() as u64;
    if count < min {
        return Some(Diagnostic::error(
            "Too few blocks",
            format!("At least {min} {:?} blocks are needed.", member.name),
        ));
    }
    (max != 0 && count > max && (nesting == Nesting::List || value.is_wholly_known())).then(|| {
        Diagnostic::error("Too many blocks", format!("At most {max} {:?} blocks are allowed.", member.name))
    })
}
