//! The syntax tree. Native and JSON files both parse to it.

use trueform_value::{Data, Str, Value};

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
    /// JSON writes blocks and arguments alike, so in a body that a provider defines only the schema can
    /// tell them apart. [`Attribute::as_blocks`] gives the other reading.
    pub may_be_blocks: bool,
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
    /// An expression in parentheses, or alone in a template (`"${x}"`), where it keeps its type.
    Wrapped(Box<Expr>),
    /// Parts that are joined into a string. An `if` directive is a conditional between two templates.
    Template(Vec<Expr>),
    /// A template's `for` directive, whose results are joined into a string.
    Repeat(Box<For>),
    Unary(UnaryOperator, Box<Expr>),
    /// Operations that apply from left to right. A flat chain needs no recursion, however long it is.
    Binary(Box<Expr>, Vec<(BinaryOperator, Expr)>),
    Conditional(Box<Conditional>),
    /// Steps that a [`Traversal`] cannot hold: `aws_subnet.all[count.index].id`, `f(x).y`.
    Access(Box<Expr>, Vec<Access>),
    Call(Box<Call>),
    For(Box<For>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOperator {
    Negate,
    Not,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryOperator {
    Or,
    And,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

#[derive(Clone, Debug)]
pub struct Conditional {
    pub condition: Expr,
    pub when_true: Expr,
    pub when_false: Expr,
}

#[derive(Clone, Debug)]
pub enum Access {
    Step(TraversalStep),
    /// A computed key.
    Index(Expr),
    /// `[*]` or `.*`, and the steps that apply to each element.
    Splat(Vec<Access>, Span),
}

#[derive(Clone, Debug)]
pub struct Call {
    /// With its namespace, if it has one: `provider::aws::arn_parse`.
    pub name: Name,
    pub arguments: Vec<Expr>,
    /// Whether `...` follows the last argument.
    pub expands_last: bool,
}

/// `[for k, v in collection : value if condition]` or `{ for ... : key => value... if condition }`.
#[derive(Clone, Debug)]
pub struct For {
    pub key_variable: Option<Str>,
    pub value_variable: Str,
    pub collection: Expr,
    /// Present if the result is an object.
    pub key: Option<Expr>,
    pub value: Expr,
    /// Whether `...` follows the value.
    pub groups: bool,
    pub condition: Option<Expr>,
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

impl Expr {
    /// The name, if this is a bare name and nothing more.
    pub fn as_keyword(&self) -> Option<&Str> {
        match &self.kind {
            ExprKind::Traversal(traversal) if traversal.steps.is_empty() => Some(&traversal.root.text),
            _ => None,
        }
    }

    /// The text, if this is a string without interpolation.
    pub fn as_literal_string(&self) -> Option<&Str> {
        match &self.kind {
            ExprKind::Literal(value) => match value.data() {
                Data::String(text) => Some(text),
                _ => None,
            },
            _ => None,
        }
    }
}

impl TraversalStep {
    pub fn span(&self) -> Span {
        match self {
            Self::Attr(name) => name.span,
            Self::Index(_, span) => *span,
        }
    }
}

impl BinaryOperator {
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Or => "||",
            Self::And => "&&",
            Self::Equal => "==",
            Self::NotEqual => "!=",
            Self::Less => "<",
            Self::LessOrEqual => "<=",
            Self::Greater => ">",
            Self::GreaterOrEqual => ">=",
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Remainder => "%",
        }
    }
}
