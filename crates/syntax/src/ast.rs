//! The syntax tree. Native and JSON files both parse to it.

use trueform_value::{Str, Value};

use crate::Span;

#[derive(Clone, Debug)]
pub struct Body {
    /// In written order, without repeated names.
    pub attributes: Vec<Attribute>,
    /// In written order.
    pub blocks: Vec<Block>,
    /// Where to report something that the body lacks: its block's header, or the start of the file.
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Attribute {
    pub name: Name,
    pub value: Expr,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub kind: Name,
    pub labels: Vec<Name>,
    pub body: Body,
}

/// An identifier or label.
#[derive(Clone, Debug)]
pub struct Name {
    pub text: Str,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    /// A number, bool, null, or a string without interpolation.
    Literal(Value),
    Traversal(Traversal),
    Tuple(Vec<Expr>),
    /// Keys and values. A key written as a bare name is a string literal.
    Object(Vec<(Expr, Expr)>),
}

/// A variable and the constant steps that follow it: `aws_vpc.main[0].id`.
#[derive(Clone, Debug)]
pub struct Traversal {
    pub root: Name,
    pub steps: Vec<TraversalStep>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum TraversalStep {
    Attr(Name),
    /// A literal key, in brackets or in the form `.0`.
    Index(Value, Span),
}

impl Body {
    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|attribute| &*attribute.name.text == name)
    }
}
