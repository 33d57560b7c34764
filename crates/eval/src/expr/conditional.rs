//! `condition ? a : b`. Both branches are evaluated: the result has their common type, and the marks of both.

use trueform_syntax::ast::{Conditional, Expr};
use trueform_syntax::{Diagnostics, quote};
use trueform_value::convert::{convert, unify};
use trueform_value::{Bound, Data, Refinements, Type, Value};

use super::{Evaluator, is_never_null, is_untyped};

const INCONSISTENT: &str = "Inconsistent conditional result types";

type Branch = (Value, Diagnostics);

impl Evaluator<'_> {
    pub(super) fn conditional(&mut self, parts: &Conditional) -> Value {
        let condition = self.condition(&parts.condition);
        let choice = condition.as_ref().and_then(Value::as_bool);
        let when_true = self.branch(&parts.when_true, choice == Some(true));
        let when_false = self.branch(&parts.when_false, choice == Some(false));
        self.choose(parts, condition, when_true, when_false)
    }

    /// A bool or an unknown, unless it is wrong.
    fn condition(&mut self, expr: &Expr) -> Option<Value> {
        let value = self.eval_cleanly(expr)?;
        if !value.is_known() {
            return Some(value);
        }
        self.require(&value, &Type::Bool, "Incorrect condition type", "The condition", expr.span)
    }

    fn branch(&mut self, expr: &Expr, taken: bool) -> Branch {
        let outer = self.untaken;
        self.untaken |= !taken;
        let branch = self.eval_aside(expr);
        self.untaken = outer;
        branch
    }

    fn choose(&mut self, parts: &Conditional, condition: Option<Value>, a: Branch, b: Branch) -> Value {
        let Some(ty) = common_type(&a.0, &b.0) else {
            let discreet = self.discreet || !(a.0.deep_marks() | b.0.deep_marks()).is_empty();
            let detail = format!(
                "Both results must convert to one type, but {}. Convert one of them, or use null for \"no \
                 value\".",
                difference(&a.0.ty(), &b.0.ty(), discreet)
            );
            return self.fail(INCONSISTENT, detail, parts.when_true.span.to(parts.when_false.span));
        };
        let Some(condition) = condition else { return Value::unknown(ty) };
        let marks = condition.marks() | a.0.marks() | b.0.marks();
        let ((value, errors), span) = match condition.as_bool() {
            Some(true) => (a, parts.when_true.span),
            Some(false) => (b, parts.when_false.span),
            None => return either(&a.0, &b.0, ty).marked(marks),
        };
        self.errors.extend(errors);
        let result = convert(&value, &ty).unwrap_or_else(|error| {
            let detail = format!("This result does not convert to the other one's type: {}.", error.message);
            self.fail(INCONSISTENT, detail, span);
            Value::unknown(ty)
        });
        result.marked(marks)
    }
}

fn common_type(a: &Value, b: &Value) -> Option<Type> {
    let is_bare_null = |value: &Value| value.is_null() && is_untyped(value) && value.marks().is_empty();
    match (a.ty(), b.ty()) {
        (_, ty) if is_bare_null(a) => Some(ty),
        (ty, _) if is_bare_null(b) => Some(ty),
        (Type::Dynamic, _) | (_, Type::Dynamic) => Some(Type::Dynamic),
        (a, b) if a == b => Some(a),
        (a, b) => unify(&[a, b]),
    }
}

/// Names the innermost place where two types clash.
fn difference(a: &Type, b: &Type, discreet: bool) -> String {
    let clash = |a: &Type, b: &Type| unify(&[a.clone(), b.clone()]).is_none();
    let inner = match (a, b) {
        (Type::Object(_), Type::Object(_)) if discreet => None,
        (Type::Object(a), Type::Object(b)) => {
            let mut names = a.attributes().iter().chain(b.attributes());
            names.find_map(|(name, _)| match (a.get(name), b.get(name)) {
                (Some(a), Some(b)) => clash(a, b)
                    .then(|| format!("in attribute {}, {}", quote(name), difference(a, b, discreet))),
                _ => Some(format!("only one has the attribute {}", quote(name))),
            })
        }
        (Type::Tuple(a), Type::Tuple(b)) if a.len() != b.len() => Some("the tuples differ in length".into()),
        (Type::Tuple(a), Type::Tuple(b)) => (a.iter().zip(b.iter()).enumerate())
            .find(|(_, (a, b))| clash(a, b))
            .map(|(index, (a, b))| format!("in element {index}, {}", difference(a, b, discreet))),
        _ => None,
    };
    inner.unwrap_or_else(|| format!("the one for true is {a} and the one for false is {b}"))
}

/// What is known of a value that will be either `a` or `b`.
fn either(a: &Value, b: &Value, ty: Type) -> Value {
    if a.is_null() && b.is_null() {
        return Value::null(ty);
    }
    let mut shared = Refinements { not_null: is_never_null(a) && is_never_null(b), ..Refinements::default() };
    if a.ty() == b.ty() {
        let (a, b) = (extent(a), extent(b));
        shared.lower = a.lower.zip(b.lower).map(|(a, b)| looser(a, b, std::cmp::Ordering::Less));
        shared.upper = a.upper.zip(b.upper).map(|(a, b)| looser(a, b, std::cmp::Ordering::Greater));
        shared.min_length = a.min_length.min(b.min_length);
        shared.max_length = a.max_length.zip(b.max_length).map(|(a, b)| a.max(b));
    }
    Value::refined(ty, shared)
}

fn looser(a: Bound, b: Bound, outwards: std::cmp::Ordering) -> Bound {
    match a.value.cmp(&b.value) {
        std::cmp::Ordering::Equal => Bound { inclusive: a.inclusive || b.inclusive, ..a },
        order if order == outwards => a,
        _ => b,
    }
}

/// The bounds of a number, or of a collection's length.
fn extent(value: &Value) -> Refinements {
    let lengths =
        |min_length, max| Refinements { min_length, max_length: Some(max), ..Refinements::default() };
    match value.data() {
        Data::Unknown(unknown) => unknown.refinements.clone(),
        Data::Number(number) => {
            let exactly = Some(Bound { value: number.clone(), inclusive: true });
            Refinements { lower: exactly.clone(), upper: exactly, ..Refinements::default() }
        }
        // Its unknown elements may turn out equal.
        Data::Set(items) if !value.is_wholly_known() => lengths(1, items.len()),
        Data::List(items) | Data::Set(items) => lengths(items.len(), items.len()),
        Data::Map(entries) => lengths(entries.len(), entries.len()),
        _ => Refinements::default(),
    }
}
