//! What a provider says about the shape of its objects.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use trueform_value::{Str, Type};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    pub version: u64,
    pub block: Block,
}

/// Built by [`Block::new`], which works out once what follows from its attributes and blocks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Block {
    pub attributes: BTreeMap<Str, Attribute>,
    pub blocks: BTreeMap<Str, NestedBlock>,
    pub description: String,
    /// Whether the description is Markdown.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_markdown: bool,
    pub deprecated: bool,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub deprecation_message: String,
    /// Whether the provider may supply such blocks itself.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub computed: bool,
    /// The object type of this block's values.
    pub ty: Type,
    /// Whether an attribute at any depth is sensitive.
    pub has_sensitive: bool,
    /// Whether an attribute at any depth is write-only.
    pub has_write_only: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attribute {
    /// The type of its values, also for a nested attribute.
    pub ty: Type,
    pub nested: Option<NestedType>,
    pub description: String,
    /// Whether the description is Markdown.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_markdown: bool,
    pub required: bool,
    pub optional: bool,
    pub computed: bool,
    pub sensitive: bool,
    pub deprecated: bool,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub deprecation_message: String,
    pub write_only: bool,
}

/// The objects of a nested attribute.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NestedType {
    pub nesting: Nesting,
    /// It has attributes only.
    pub block: Block,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NestedBlock {
    pub nesting: Nesting,
    pub block: Block,
    pub min_items: u64,
    /// 0 is no limit.
    pub max_items: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Nesting {
    Single,
    List,
    Set,
    Map,
    Group,
}

/// The signature of a provider's function.
#[derive(Clone, Debug, PartialEq)]
pub struct Function {
    pub parameters: Vec<Parameter>,
    pub variadic: Option<Parameter>,
    pub returns: Type,
    pub summary: String,
    pub description: String,
    /// Whether the description is Markdown.
    pub is_markdown: bool,
    /// Empty unless it is deprecated.
    pub deprecation_message: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    pub name: String,
    pub ty: Type,
    pub allow_null: bool,
    pub allow_unknown: bool,
    pub description: String,
    /// Whether the description is Markdown.
    pub is_markdown: bool,
}

impl Function {
    /// A function with no variadic parameter and no documentation.
    pub fn new(parameters: Vec<Parameter>, returns: Type) -> Self {
        Self {
            parameters,
            variadic: None,
            returns,
            summary: String::new(),
            description: String::new(),
            is_markdown: false,
            deprecation_message: String::new(),
        }
    }
}

impl Parameter {
    /// A parameter that takes neither null nor unknown.
    pub fn new(name: impl Into<String>, ty: Type) -> Self {
        Self {
            name: name.into(),
            ty,
            allow_null: false,
            allow_unknown: false,
            description: String::new(),
            is_markdown: false,
        }
    }
}

impl Block {
    pub fn new(attributes: BTreeMap<Str, Attribute>, blocks: BTreeMap<Str, NestedBlock>) -> Self {
        let own = attributes.iter().map(|(name, attribute)| (name.clone(), attribute.ty.clone()));
        let ty = Type::object(own.chain(blocks.iter().map(|(name, nested)| (name.clone(), nested.ty()))));
        let inner = || {
            let of_attributes =
                attributes.values().filter_map(|attribute| Some(&attribute.nested.as_ref()?.block));
            of_attributes.chain(blocks.values().map(|nested| &nested.block))
        };
        let has_sensitive = attributes.values().any(|a| a.sensitive) || inner().any(|b| b.has_sensitive);
        let has_write_only = attributes.values().any(|a| a.write_only) || inner().any(|b| b.has_write_only);
        Self {
            attributes,
            blocks,
            description: String::new(),
            is_markdown: false,
            deprecated: false,
            deprecation_message: String::new(),
            computed: false,
            ty,
            has_sensitive,
            has_write_only,
        }
    }

    /// How the nested attribute or block called `name` holds its objects, and their schema.
    pub(crate) fn nested(&self, name: &str) -> Option<(Nesting, &Block)> {
        match self.attributes.get(name) {
            Some(attribute) => attribute.nested.as_ref().map(|nested| (nested.nesting, &nested.block)),
            None => self.blocks.get(name).map(|nested| (nested.nesting, &nested.block)),
        }
    }
}

impl Default for Block {
    fn default() -> Self {
        Self::new(BTreeMap::new(), BTreeMap::new())
    }
}

impl Attribute {
    /// An attribute with no option set.
    pub fn new(ty: Type) -> Self {
        Self {
            ty,
            nested: None,
            description: String::new(),
            is_markdown: false,
            required: false,
            optional: false,
            computed: false,
            sensitive: false,
            deprecated: false,
            deprecation_message: String::new(),
            write_only: false,
        }
    }
}

impl NestedBlock {
    /// Blocks whose types may differ cannot share a list or map, so those become tuples and objects.
    pub fn ty(&self) -> Type {
        match self.nesting {
            Nesting::List | Nesting::Map if self.block.ty.has_dynamic() => Type::Dynamic,
            nesting => nesting.of(self.block.ty.clone()),
        }
    }
}

impl Nesting {
    /// Whether it holds one object, and no collection of them.
    pub fn is_single(self) -> bool {
        matches!(self, Self::Single | Self::Group)
    }

    /// The type that holds objects of type `object` in this mode.
    pub fn of(self, object: Type) -> Type {
        match self {
            Self::Single | Self::Group => object,
            Self::List => Type::list(object),
            Self::Set => Type::set(object),
            Self::Map => Type::map(object),
        }
    }
}
