//! From a checked schema to the model that the SDK shares with the host.

use std::collections::BTreeMap;
use std::sync::Arc;

use trueform_schema as shared;

use super::{Docs, Form, Member, Role, rules};
use crate::raw::Raw;
use crate::{Block, DescriptionKind, Diagnostic, Nesting, Object, Result, Schema, Type, codec};

/// A schema that is fit to be served.
pub(crate) struct Compiled {
    pub block: Block,
    pub ty: Type,
    pub shared: Arc<shared::Schema>,
    /// It has the resource's version, so that a new version can also change the identity.
    pub identity: Option<Arc<shared::Schema>>,
}

impl Compiled {
    pub fn new(Schema { version, block }: Schema, role: Role) -> Result<Self> {
        let faults = rules::faults(&block, role);
        if !faults.is_empty() {
            return Err(Diagnostic::error("Invalid schema", faults.join("\n")));
        }
        let identifying = block.members().filter(|member| member.is.identity).map(|member| {
            let required = member.is.required || !member.is.optional;
            let own = shared::Attribute::new(member.ty.raw.clone());
            let description = member.docs.description.clone();
            (member.name.clone(), shared::Attribute { required, optional: !required, description, ..own })
        });
        let identity = Some(BTreeMap::from_iter(identifying)).filter(|attributes| !attributes.is_empty());
        let schema = |block| Arc::new(shared::Schema { version, block });
        Ok(Self {
            shared: schema(lower(&block, &block.docs, matches!(role, Role::Resource | Role::Reader))),
            identity: identity.map(|attributes| schema(shared::Block::new(attributes, BTreeMap::new()))),
            ty: Type::object(block.clone()),
            block,
        })
    }

    pub fn decode(&self, raw: &Raw) -> Result<Object> {
        Object::from_value(codec::decode(&self.ty, raw)?)
    }

    /// Without its write-only values.
    pub fn encode(&self, object: Object) -> Result<Raw> {
        Ok(self.shared.block.without_write_only(&codec::encode(&self.ty, &object.into())?))
    }

    pub fn null(&self) -> Raw {
        Raw::null(self.ty.raw.clone())
    }

    /// An object's identity, once that is known.
    pub fn identity_of(&self, object: &Raw) -> Option<Raw> {
        let names = self.identity.as_ref()?.block.attributes.keys();
        let parts = names.map(|name| Some((name.clone(), object.get(name)?.clone())));
        Some(Raw::object(parts.collect::<Option<Vec<_>>>()?)).filter(Raw::is_wholly_known)
    }
}

/// Where no state is returned, a default is applied by the SDK alone, and the host sees nothing computed.
fn lower(block: &Block, docs: &Docs, has_state: bool) -> shared::Block {
    let attributes =
        block.attributes.iter().map(|own| (own.member.name.clone(), attribute(&own.member, has_state)));
    let blocks = block.blocks.iter().filter_map(|own| {
        let (Form::Block { min, max, .. }, (mode, inner)) = (own.member.form, own.member.nested()?) else {
            return None;
        };
        let outer = &own.member.docs;
        let described = if outer.description.is_empty() { &inner.docs } else { outer };
        let docs = Docs {
            deprecated: outer.deprecated.clone().or(inner.docs.deprecated.clone()),
            ..described.clone()
        };
        let block = lower(inner, &docs, has_state);
        Some((
            own.member.name.clone(),
            shared::NestedBlock { nesting: nesting(mode), block, min_items: min, max_items: max },
        ))
    });
    shared::Block {
        description: docs.description.clone(),
        is_markdown: docs.kind == DescriptionKind::Markdown,
        deprecated: docs.deprecated.is_some(),
        deprecation_message: docs.deprecated.clone().unwrap_or_default(),
        computed: block.is_computed,
        ..shared::Block::new(attributes.collect(), blocks.collect())
    }
}

fn attribute(member: &Member, has_state: bool) -> shared::Attribute {
    let Member { docs, is, .. } = member;
    shared::Attribute {
        ty: member.ty.raw.clone(),
        nested: member.nested().map(|(mode, block)| shared::NestedType {
            nesting: nesting(mode),
            block: lower(block, &Docs::default(), has_state),
        }),
        description: docs.description.clone(),
        is_markdown: docs.kind == DescriptionKind::Markdown,
        required: is.required,
        optional: is.optional || (is.computed && !has_state),
        computed: is.computed && has_state,
        sensitive: is.sensitive,
        deprecated: docs.deprecated.is_some(),
        deprecation_message: docs.deprecated.clone().unwrap_or_default(),
        write_only: is.write_only,
    }
}

fn nesting(nesting: Nesting) -> shared::Nesting {
    match nesting {
        Nesting::Single => shared::Nesting::Single,
        Nesting::List => shared::Nesting::List,
        Nesting::Set => shared::Nesting::Set,
        Nesting::Map => shared::Nesting::Map,
        Nesting::Group => shared::Nesting::Group,
    }
}
