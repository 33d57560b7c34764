//! A scope to evaluate in, and values written as `tofu console` writes them.

use std::io;
use std::time::SystemTime;

use trueform_eval::{Scope, evaluate};
use trueform_functions::{DirEntry, Environment, FileKind, Sealed};
use trueform_syntax::ast::{Body, Traversal};
use trueform_syntax::{Diagnostic, Diagnostics, FileId, Sources, parse_expression, parse_file, quote};
use trueform_value::{Data, Marks, Type, Value};

/// `var` holds an unknown of each kind of type, and the ephemeral `e`.
pub struct Fixture;

impl Scope for Fixture {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        if &*traversal.root.text != "var" {
            return Err(Diagnostic::error("Undeclared", ""));
        }
        let object = Type::object([("a", Type::String)]);
        let unknowns = [
            ("d", Type::Dynamic),
            ("s", Type::String),
            ("n", Type::Number),
            ("b", Type::Bool),
            ("l", Type::list(Type::String)),
            ("set", Type::set(Type::String)),
            ("m", Type::map(Type::Number)),
            ("t", Type::tuple([Type::String, Type::Number])),
            ("lo", Type::list(object.clone())),
            ("o", object),
        ];
        let unknowns = unknowns.into_iter().map(|(name, ty)| (name, Value::unknown(ty)));
        Ok((Value::object(unknowns.chain([("e", Value::string("e").marked(Marks::EPHEMERAL))])), 0))
    }

    fn environment(&self) -> &dyn Environment {
        self
    }
}

impl Environment for Fixture {
    fn open(&self, path: &str) -> io::Result<Box<dyn io::Read>> {
        Ok(Box::new(str::as_bytes(match path {
            "a.tpl" => "${x}",
            "countdown.tpl" => r#"${n}%{if n > 0}${templatefile("countdown.tpl", { n = n - 1 })}%{endif}"#,
            "endless.tpl" => {
                r#"${try(templatefile("endless.tpl", {}), 1)}${templatefile("endless.tpl", {})}"#
            }
            "wrong.tpl" => "fine\n${x.y}",
            _ => return Sealed.open(path),
        })))
    }

    fn file_kind(&self, path: &str) -> io::Result<FileKind> {
        self.open(path).map(|_| FileKind::File)
    }

    fn list_dir(&self, path: &str) -> io::Result<Vec<DirEntry>> {
        Sealed.list_dir(path)
    }

    fn working_dir(&self) -> io::Result<String> {
        Sealed.working_dir()
    }

    fn home_dir(&self) -> Option<String> {
        None
    }

    fn plan_time(&self) -> Option<SystemTime> {
        None
    }

    fn now(&self) -> Option<SystemTime> {
        None
    }
}

pub fn file() -> FileId {
    Sources::default().add("test.tf", "")
}

pub fn body(text: &str) -> Body {
    let (body, errors) = parse_file(file(), text);
    assert_eq!(errors, []);
    body
}

pub fn eval(text: &str) -> Result<Value, Diagnostics> {
    evaluate(&parse_expression(file(), text)?, &Fixture)
}

fn join(separator: &str, parts: impl Iterator<Item = String>) -> String {
    parts.collect::<Vec<_>>().join(separator)
}

pub fn show(value: &Value) -> String {
    let items = || join(", ", value.items().unwrap_or_default().iter().map(show));
    let entry = |(key, item): &(trueform_value::Str, Value)| format!("{} = {}", quote(key), show(item));
    let entries = || join(" ", value.entries().unwrap_or_default().iter().map(entry));
    match value.data() {
        Data::Unknown(_) => "(known after apply)".into(),
        _ if value.marks().is_sensitive() => "(sensitive value)".into(),
        _ if value.marks().is_ephemeral() => "(ephemeral value)".into(),
        Data::Null(Type::Dynamic | Type::Tuple(_) | Type::Object(_)) => "null".into(),
        Data::Null(ty) => format!("to{}(null)", show_type(ty).split('(').next().unwrap_or_default()),
        Data::Bool(truth) => truth.to_string(),
        Data::Number(number) => number.to_string(),
        Data::String(text) => format!("{text:?}"),
        Data::List(_) => format!("tolist([{}])", items()),
        Data::Set(_) => format!("toset([{}])", items()),
        Data::Tuple(_) => format!("[{}]", items()),
        Data::Map(_) => format!("tomap({{{}}})", entries()),
        Data::Object(_) => format!("{{{}}}", entries()),
    }
}

pub fn show_type(ty: &Type) -> String {
    match ty {
        Type::Dynamic => "dynamic".into(),
        Type::Bool | Type::Number | Type::String => ty.to_string(),
        Type::List(element) => format!("list({})", show_type(element)),
        Type::Set(element) => format!("set({})", show_type(element)),
        Type::Map(element) => format!("map({})", show_type(element)),
        Type::Tuple(types) => format!("tuple([{}])", join(", ", types.iter().map(show_type))),
        Type::Object(object) => {
            let attributes =
                object.attributes().iter().map(|(name, ty)| format!("{name}: {}", show_type(ty)));
            format!("object({{{}}})", join(", ", attributes))
        }
    }
}
