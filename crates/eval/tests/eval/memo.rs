//! What is the same for every instance or element is worked out once, and nothing else is.

use std::cell::Cell;

use trueform_eval::{Memo, Scope};
use trueform_functions::Environment;
use trueform_syntax::ast::Traversal;
use trueform_syntax::{Diagnostic, parse_expression};
use trueform_value::Value;

use crate::support::{Fixture, file, show};

const INSTANCES: usize = 3;

/// `all` is a thousand objects, and `count.index` the instance.
#[derive(Default)]
struct Counting {
    index: Cell<usize>,
    reads_of_all: Cell<usize>,
}

impl Scope for Counting {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        if &*traversal.root.text != "all" {
            return Ok((Value::object([("index", Value::number(self.index.get()))]), 0));
        }
        self.reads_of_all.update(|reads| reads + 1);
        Ok((Value::tuple((0..1000_usize).map(|at| Value::object([("id", Value::number(at))])).collect()), 0))
    }

    fn environment(&self) -> &dyn Environment {
        &Fixture
    }
}

/// Each instance's result, and how often `all` was read for them.
fn for_each_instance(text: &str) -> (String, usize) {
    let (expr, scope, memo) =
        (parse_expression(file(), text).expect("it parses"), Counting::default(), Memo::default());
    let results = (0..INSTANCES).map(|index| {
        scope.index.set(index);
        memo.evaluate(&expr, &scope).map_or("error".to_owned(), |value| show(&value))
    });
    (results.collect::<Vec<_>>().join(" "), scope.reads_of_all.get())
}

#[test]
fn a_part_that_no_instance_changes_is_evaluated_once() {
    for (text, results) in [
        ("element(all[*].id, count.index)", "0 1 2"),
        ("[for it in all : it.id + 1][count.index]", "1 2 3"),
        ("[for at in [0, 1] : all[*].id[*] == [] ? 0 : at + count.index]", "[0, 1] [1, 2] [2, 3]"),
    ] {
        assert_eq!(for_each_instance(text), (results.to_owned(), 1), "{text}");
    }
}

#[test]
fn what_reads_the_instance_a_loop_variable_or_a_file_is_not_reused() {
    for (text, results, reads) in [
        ("[for it in all : it.id + count.index][5]", "5 6 7", 3),
        ("[for it in all : it.id + each.index][5]", "5 6 7", 3),
        ("[for it in all : it.id + self.index][5]", "5 6 7", 3),
        ("[for at in [count.index] : [for it in all : it.id + at][5]]", "[5] [6] [7]", 3),
        ("[for at in [1, 2] : [for it in all : it.id + at][5]]", "[6, 7] [6, 7] [6, 7]", 2),
        (r#"[for it in all : fileexists("a.tpl")][0]"#, "true true true", 3),
        (r#"[for it in all : templatefile("a.tpl", { x = 1 })][0]"#, "1 1 1", 3),
        ("length([for it in all : uuid()])", "1000 1000 1000", 3),
        ("[for it in all : it.missing]", "error error error", 3),
    ] {
        assert_eq!(for_each_instance(text), (results.to_owned(), reads), "{text}");
    }
}
