//! `[*]` and `.*`.

use trueform_syntax::Span;
use trueform_syntax::ast::Access;
use trueform_value::convert::convert;
use trueform_value::{Data, Refinements, Type, Value};

use super::{Evaluator, is_never_null, is_untyped, unknown_not_null};

impl Evaluator<'_> {
    pub(super) fn splat(&mut self, source: &Value, each: &[Access], span: Span) -> Value {
        let ty = source.ty();
        let is_sequence = matches!(ty, Type::List(_) | Type::Set(_) | Type::Tuple(_));
        let outer = self.discreet;
        self.discreet |= !source.marks().is_empty();
        let result = match source.data() {
            Data::Null(_) if is_sequence => {
                let detail =
                    "A list, set or tuple that is null has no elements to take. Give it a default of [].";
                self.fail("Splat of null value", detail, span)
            }
            Data::Null(_) => Value::tuple(Vec::new()),
            _ if is_untyped(source) => Value::dynamic(),
            Data::Tuple(items) => Value::tuple(self.apply_to_each(items, each)),
            Data::List(items) | Data::Set(items) => self.splat_list(items, &ty, each, span),
            Data::Unknown(unknown) if is_sequence => {
                let Refinements { min_length, max_length, .. } = unknown.refinements;
                match self.splat_type(&ty, each) {
                    list @ Type::List(_) => Value::refined(
                        list,
                        Refinements { min_length, max_length, ..Refinements::not_null() },
                    ),
                    tuple => unknown_not_null(tuple),
                }
            }
            // Any other value counts as a sequence of one, or of none if it turns out null.
            _ => {
                let single = self.apply_to_each(std::slice::from_ref(source), each);
                if is_never_null(source) { Value::tuple(single) } else { Value::dynamic() }
            }
        };
        self.discreet = outer;
        result.marked(source.marks())
    }

    fn apply_to_each(&mut self, items: &[Value], each: &[Access]) -> Vec<Value> {
        let mut results = Vec::with_capacity(items.len());
        for item in items {
            results.push(self.apply_steps(item.clone(), each, self.errors.len()));
        }
        results
    }

    fn splat_list(&mut self, items: &[Value], ty: &Type, each: &[Access], span: Span) -> Value {
        if items.is_empty() {
            return Value::list(
                self.splat_type(ty, each).element().cloned().unwrap_or(Type::Dynamic),
                Vec::new(),
            );
        }
        let mut results = self.apply_to_each(items, each);
        let element = results.iter().find(|result| !is_untyped(result)).map_or(Type::Dynamic, Value::ty);
        for result in results.iter_mut().filter(|result| !result.has_type(&element)) {
            match convert(result, &element) {
                Ok(typed) if is_untyped(result) => *result = typed,
                _ => {
                    let detail =
                        "The results differ in type, so they cannot form a list. Use a for expression.";
                    return self.fail("Invalid nested splat expressions", detail, span);
                }
            }
        }
        Value::list(element, results)
    }

    /// The type of a splat's result, found without any actual element.
    fn splat_type(&mut self, sequence: &Type, each: &[Access]) -> Type {
        let mut result_for =
            |ty: &Type| self.apply_steps(Value::unknown(ty.clone()), each, self.errors.len()).ty();
        match sequence {
            Type::Tuple(types) => Type::tuple(types.iter().map(result_for)),
            _ => Type::list(result_for(sequence.element().unwrap_or(&Type::Dynamic))),
        }
    }
}
