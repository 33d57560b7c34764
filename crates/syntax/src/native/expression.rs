//! Operators, terms, and what may follow a term.

use trueform_value::{Number, Str, Type, Value, normalize};

use super::cursor::{Newlines, Parsed, Parser, error};
use crate::ast::{
    Access, BinaryOperator, Call, Conditional, Expr, ExprKind, For, Name, Traversal, TraversalStep,
    UnaryOperator,
};

/// The part of a `for` expression or directive that names its variables and their source.
pub(super) struct ForHeader {
    key_variable: Option<Str>,
    value_variable: Str,
    collection: Expr,
}

impl ForHeader {
    /// The loop that yields `value` for every element.
    pub fn yielding(self, value: Expr) -> Box<For> {
        let Self { key_variable, value_variable, collection } = self;
        Box::new(For {
            key_variable,
            value_variable,
            collection,
            key: None,
            value,
            groups: false,
            condition: None,
        })
    }
}

impl Parser<'_> {
    pub fn lone_expression(&mut self) -> Parsed<Expr> {
        self.newlines = Newlines::Ignored;
        let expr = self.expression()?;
        match self.peek() {
            None => Ok(expr),
            Some(_) => {
                Err(self.unexpected("Extra characters after expression", "an operator, or nothing more"))
            }
        }
    }

    pub fn expression(&mut self) -> Parsed<Expr> {
        self.descend()?;
        let start = self.skip_blank();
        let mut expr = self.operations(0);
        if expr.is_ok() && self.eat("?") {
            expr = self.conditional(start, expr?);
        }
        self.depth -= 1;
        expr
    }

    fn node(&self, start: usize, kind: ExprKind) -> Expr {
        Expr { kind, span: self.since(start) }
    }

    fn conditional(&mut self, start: usize, condition: Expr) -> Parsed<Expr> {
        let when_true = self.expression()?;
        self.expect(":", "Missing false expression in conditional", "\":\" and the result for false")?;
        let when_false = self.expression()?;
        Ok(self
            .node(start, ExprKind::Conditional(Box::new(Conditional { condition, when_true, when_false }))))
    }

    /// Reads operations that bind more tightly than `looser`.
    fn operations(&mut self, looser: u8) -> Parsed<Expr> {
        let start = self.skip_blank();
        let first = self.operand();
        if first.is_ok() && self.operator(looser).is_some() {
            self.chain(start, first?, looser)
        } else {
            first
        }
    }

    fn chain(&mut self, start: usize, first: Expr, looser: u8) -> Parsed<Expr> {
        self.descend()?;
        let mut rest = Vec::new();
        while let Some((operator, precedence)) = self.operator(looser) {
            self.eat(operator.symbol());
            rest.push((operator, self.operations(precedence)?));
        }
        self.depth -= 1;
        Ok(self.node(start, ExprKind::Binary(Box::new(first), rest)))
    }

    /// The next operator and its precedence, if it binds more tightly than `looser`.
    fn operator(&self, looser: u8) -> Option<(BinaryOperator, u8)> {
        let found = match self.ahead().as_bytes() {
            [b'|', b'|', ..] => (BinaryOperator::Or, 1),
            [b'&', b'&', ..] => (BinaryOperator::And, 2),
            [b'=', b'=', ..] => (BinaryOperator::Equal, 3),
            [b'!', b'=', ..] => (BinaryOperator::NotEqual, 3),
            [b'<', b'=', ..] => (BinaryOperator::LessOrEqual, 4),
            [b'>', b'=', ..] => (BinaryOperator::GreaterOrEqual, 4),
            [b'<', ..] => (BinaryOperator::Less, 4),
            [b'>', ..] => (BinaryOperator::Greater, 4),
            [b'+', ..] => (BinaryOperator::Add, 5),
            [b'-', ..] => (BinaryOperator::Subtract, 5),
            [b'*', ..] => (BinaryOperator::Multiply, 6),
            [b'/', b'*', ..] => return None,
            [b'/', ..] => (BinaryOperator::Divide, 6),
            [b'%', ..] => (BinaryOperator::Remainder, 6),
            _ => return None,
        };
        (found.1 > looser).then_some(found)
    }

    fn operand(&mut self) -> Parsed<Expr> {
        let start = self.skip_blank();
        let term = match self.byte(start) {
            Some(b'-') => return self.unary(UnaryOperator::Negate),
            Some(b'!') => return self.unary(UnaryOperator::Not),
            Some(b'"') => self.quoted_template(),
            Some(b'<') if self.byte(start + 1) == Some(b'<') => self.heredoc(),
            Some(b'0'..=b'9') => self.number_literal(),
            Some(b'(') => self.inside(Newlines::Ignored, Self::parenthesized),
            Some(b'[') => self.inside(Newlines::Ignored, Self::tuple),
            Some(b'{') => self.inside(Newlines::Ignored, Self::object),
            _ => self.named_term(),
        };
        if term.is_ok() && self.at_access() { self.accessed(start, term?) } else { term }
    }

    fn unary(&mut self, operator: UnaryOperator) -> Parsed<Expr> {
        let start = self.position;
        self.position += 1;
        self.descend()?;
        let operand = self.operand()?;
        self.depth -= 1;
        Ok(self.node(start, ExprKind::Unary(operator, Box::new(operand))))
    }

    fn number_literal(&mut self) -> Parsed<Expr> {
        let start = self.position;
        let number = self.number()?;
        Ok(self.node(start, ExprKind::Literal(number)))
    }

    /// Takes every digit, dot and exponent that could belong to the number, but no dot at its end.
    fn number(&mut self) -> Parsed<Value> {
        let start = self.skip_blank();
        let mut at = start;
        loop {
            match &self.text.as_bytes()[at..] {
                [b'.', ..] => {
                    at += 1;
                    continue;
                }
                [b'0'..=b'9', ..] => at += 1,
                [b'e' | b'E', b'0'..=b'9', ..] => at += 2,
                [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => at += 3,
                _ => break,
            }
            self.position = at;
        }
        Number::parse(&self.text[start..self.position]).map(Value::number).ok_or_else(|| {
            let detail = "This is malformed or out of range. Write a number like 12, 1.5 or 2e3, or put \
                          text in quotes.";
            error("Invalid number literal", detail, self.since(start))
        })
    }

    fn parenthesized(&mut self) -> Parsed<Expr> {
        let start = self.position;
        self.position += 1;
        let inner = self.expression()?;
        self.close(")", start, "Unbalanced parentheses", "\")\"")?;
        Ok(self.node(start, ExprKind::Wrapped(Box::new(inner))))
    }

    fn named_term(&mut self) -> Parsed<Expr> {
        let start = self.position;
        let Some(word) = self.identifier() else {
            return Err(self.unexpected("Invalid expression", "the start of an expression"));
        };
        if matches!(self.ahead().as_bytes(), [b'(', ..] | [b':', b':', ..]) {
            return self.call(start, word);
        }
        let span = self.since(start);
        let kind = match word {
            "true" => ExprKind::Literal(Value::bool(true)),
            "false" => ExprKind::Literal(Value::bool(false)),
            "null" => ExprKind::Literal(Value::null(Type::Dynamic)),
            _ => {
                let root = Name { text: normalize(word.into()), span };
                ExprKind::Traversal(Traversal { root, steps: Vec::new(), span })
            }
        };
        Ok(Expr { kind, span })
    }

    fn call(&mut self, start: usize, first_word: &str) -> Parsed<Expr> {
        let mut call = Box::new(Call {
            name: self.function_name(start, first_word)?,
            arguments: Vec::new(),
            expands_last: false,
        });
        self.expect("(", "Missing open parenthesis", "\"(\" and the function's arguments")?;
        let opening = self.position - 1;
        self.inside(Newlines::Ignored, |parser| {
            parser.comma_separated(b')', &mut call.arguments)?;
            call.expands_last = !call.arguments.is_empty() && parser.eat("...");
            let wanted = if call.expands_last { "\")\" after \"...\"" } else { "a comma or \")\"" };
            parser.close(")", opening, "Missing argument separator", wanted)
        })?;
        Ok(self.node(start, ExprKind::Call(call)))
    }

    fn function_name(&mut self, start: usize, first_word: &str) -> Parsed<Name> {
        let mut text = std::borrow::Cow::Borrowed(first_word);
        while self.eat("::") {
            let word = self
                .identifier()
                .ok_or_else(|| self.unexpected("Missing function name", "a name after \"::\""))?;
            text.to_mut().extend(["::", word]);
        }
        Ok(Name { text: text.into(), span: self.since(start) })
    }

    fn comma_separated(&mut self, closing: u8, items: &mut Vec<Expr>) -> Parsed<()> {
        while self.peek().is_some_and(|next| next != closing) {
            items.push(self.expression()?);
            if !self.eat(",") {
                break;
            }
        }
        Ok(())
    }

    fn tuple(&mut self) -> Parsed<Expr> {
        let start = self.position;
        self.position += 1;
        if self.eat_keyword("for") {
            return self.for_expression(start, "]");
        }
        let mut items = Vec::new();
        self.comma_separated(b']', &mut items)?;
        self.close("]", start, "Missing item separator", "a comma or \"]\"")?;
        Ok(self.node(start, ExprKind::Tuple(items)))
    }

    fn object(&mut self) -> Parsed<Expr> {
        let start = self.position;
        self.position += 1;
        if self.eat_keyword("for") {
            return self.for_expression(start, "}");
        }
        self.newlines = Newlines::Separate;
        let mut entries = Vec::new();
        loop {
            while self.eat("\n") {}
            if matches!(self.peek(), None | Some(b'}')) {
                break;
            }
            let key = self.object_key()?;
            entries.push((key, self.expression()?));
            if !self.eat(",") && !self.eat("\n") {
                break;
            }
        }
        self.close("}", start, "Missing attribute separator", "a new line, a comma or \"}\"")?;
        Ok(self.node(start, ExprKind::Object(entries)))
    }

    /// Reads a key and the `=` or `:` after it.
    fn object_key(&mut self) -> Parsed<Expr> {
        let start = self.skip_blank();
        let bare = self.identifier().filter(
            |_| matches!(self.ahead().as_bytes(), [b'=' | b':', next, ..] if !matches!(next, b'=' | b':')),
        );
        let key = if let Some(word) = bare {
            self.node(start, ExprKind::Literal(Value::string(word)))
        } else {
            self.position = start;
            self.expression()?
        };
        if self.eat_assignment() || self.eat(":") {
            Ok(key)
        } else {
            Err(self.unexpected("Missing key/value separator", "\"=\" and a value after this key"))
        }
    }

    /// Reads what follows the keyword `for`, up to the end of the collection.
    pub fn for_header(&mut self, summary: &str) -> Parsed<ForHeader> {
        let variable = |parser: &mut Self| {
            parser.name().map(|name| name.text).ok_or_else(|| parser.unexpected(summary, "a variable's name"))
        };
        let first = variable(self)?;
        let (key_variable, value_variable) =
            if self.eat(",") { (Some(first), variable(self)?) } else { (None, first) };
        if !self.eat_keyword("in") {
            return Err(self.unexpected(summary, "\"in\" and a collection"));
        }
        Ok(ForHeader { key_variable, value_variable, collection: self.expression()? })
    }

    fn for_expression(&mut self, start: usize, closing: &str) -> Parsed<Expr> {
        const SUMMARY: &str = "Invalid 'for' expression";
        let header = self.for_header(SUMMARY)?;
        self.expect(":", SUMMARY, "\":\" after the collection")?;
        let mut each = header.yielding(self.expression()?);
        if closing == "}" {
            self.expect("=>", SUMMARY, "\"=>\" and a value (braces build an object, which needs keys)")?;
            each.key = Some(std::mem::replace(&mut each.value, self.expression()?));
            each.groups = self.eat("...");
        }
        if self.eat_keyword("if") {
            each.condition = Some(self.expression()?);
        }
        let wanted = match closing {
            "}" => "\"}\"",
            _ if self.ahead().starts_with("=>") => "\"]\" (use braces to build an object with keys)",
            _ => "\"]\"",
        };
        self.close(closing, start, SUMMARY, wanted)?;
        Ok(self.node(start, ExprKind::For(each)))
    }

    fn at_access(&self) -> bool {
        self.at_dot() || self.peek() == Some(b'[')
    }

    fn at_dot(&self) -> bool {
        let ahead = self.ahead();
        ahead.starts_with('.') && !ahead.starts_with("...")
    }

    /// Reads the steps after `term`. A variable takes the constant ones into its traversal.
    fn accessed(&mut self, start: usize, mut term: Expr) -> Parsed<Expr> {
        let mut steps = Vec::new();
        while self.at_access() {
            match (self.access()?, &mut term.kind) {
                (Access::Step(step), ExprKind::Traversal(traversal)) if steps.is_empty() => {
                    traversal.steps.push(step);
                    traversal.span = self.since(start);
                    term.span = traversal.span;
                }
                (step, _) => steps.push(step),
            }
        }
        Ok(if steps.is_empty() { term } else { self.node(start, ExprKind::Access(Box::new(term), steps)) })
    }

    fn access(&mut self) -> Parsed<Access> {
        let start = self.skip_blank();
        if self.eat(".") {
            return if self.eat("*") {
                self.attribute_splat(start)
            } else {
                self.dotted_step().map(Access::Step)
            };
        }
        self.position += 1;
        let key = self.inside(Newlines::Ignored, |parser| {
            let key = if parser.eat("*") { None } else { Some(parser.expression()?) };
            parser.close("]", start, "Missing close bracket on index", "\"]\"")?;
            Ok(key)
        })?;
        match key {
            Some(Expr { kind: ExprKind::Literal(key), .. }) => {
                Ok(Access::Step(TraversalStep::Index(key, self.since(start))))
            }
            Some(key) => Ok(Access::Index(key)),
            None => self.full_splat(start),
        }
    }

    /// `[*]` applies every step after it to each element.
    fn full_splat(&mut self, start: usize) -> Parsed<Access> {
        let span = self.since(start);
        self.descend()?;
        let mut each = Vec::new();
        while self.at_access() {
            each.push(self.access()?);
        }
        self.depth -= 1;
        Ok(Access::Splat(each, span))
    }

    /// `.*` applies only the dotted steps after it to each element.
    fn attribute_splat(&mut self, start: usize) -> Parsed<Access> {
        let span = self.since(start);
        let mut each = Vec::new();
        while self.at_dot() && self.eat(".") {
            if self.peek() == Some(b'*') {
                return Err(
                    self.unexpected("Nested splat expression not allowed", "a name (only [*] can nest)")
                );
            }
            each.push(Access::Step(self.dotted_step()?));
        }
        Ok(Access::Splat(each, span))
    }

    fn dotted_step(&mut self) -> Parsed<TraversalStep> {
        if let Some(name) = self.name() {
            return Ok(TraversalStep::Attr(name));
        }
        if !self.peek().is_some_and(|next| next.is_ascii_digit()) {
            return Err(self.unexpected("Invalid attribute name", "an attribute's name after the dot"));
        }
        let start = self.skip_blank();
        let index = self.number()?;
        if self.text[start..self.position].contains('.') {
            let detail = "Two indexes in a row read as one fraction. Write them in brackets, as in [0][1].";
            return Err(error("Invalid legacy index syntax", detail, self.since(start)));
        }
        Ok(TraversalStep::Index(index, self.since(start)))
    }
}
