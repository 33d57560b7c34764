//! Each line of a file in `cases` is `EXPRESSION  ⇒  VALUE TYPE`, as the console of OpenTofu 1.11 answers.
//! `⏎` stands for a newline.

use trueform_eval::{Constraint, evaluate_constant};
use trueform_syntax::{MAX_NESTING, parse_expression};
use trueform_value::{MAX_DEPTH, Value};

use crate::support::{eval, file, show, show_type};

fn check(cases: &str, run: impl Fn(&str) -> Option<Value>) {
    let wrong = cases.lines().filter_map(|line| {
        let (source, wanted) = line.split_once("  ⇒  ").expect("a case has an arrow");
        let result = run(&source.replace('⏎', "\n"));
        let got =
            result.map_or("error".into(), |value| format!("{} {}", show(&value), show_type(&value.ty())));
        (got != wanted).then(|| format!("{line}\n    but got {got}\n"))
    });
    let wrong: String = wrong.collect();
    assert!(wrong.is_empty(), "\n{wrong}");
}

fn check_expressions(cases: &str) {
    check(cases, |source| eval(source).ok());
}

#[test]
fn a_loop_ends_early_only_if_every_turn_is_costly() {
    let run = |is_costly: &str| {
        let turn = format!(r#"can(indent({is_costly} ? 5e7 : 1, "\n${{at}}"))"#);
        eval(&format!("length([for at in range(1000) : at if {turn}])"))
    };
    assert_eq!(run("true").unwrap_err()[0].summary, "Too much to evaluate");
    assert_eq!(run("at > 0 && at < 6"), Ok(Value::number(1000)));
}

#[test]
fn a_limit_that_a_template_passes_is_blamed_on_its_call() {
    let call = r#"templatestring("%%{for at in range(99)}$${indent(5e7, text)}%%{endfor}", { text = "\n" })"#;
    let errors = eval(&format!("[1, {call}]")).unwrap_err();
    let span = errors[0].span.unwrap();
    assert_eq!((&*errors[0].summary, span.start, span.end), ("Value too large", 4, 4 + call.len() as u32));
}

#[test]
fn operators() {
    check_expressions(include_str!("cases/operators.txt"));
}

#[test]
fn structures() {
    check_expressions(include_str!("cases/structures.txt"));
}

#[test]
fn templates() {
    check_expressions(include_str!("cases/templates.txt"));
}

#[test]
fn unknowns() {
    check_expressions(include_str!("cases/unknowns.txt"));
}

#[test]
fn marks() {
    check_expressions(include_str!("cases/marks.txt"));
}

#[test]
fn heredocs_and_newlines() {
    check_expressions(include_str!("cases/lines.txt"));
}

/// OpenTofu keeps them, and any other text would replace objects that it made.
#[test]
fn a_heredoc_keeps_its_line_endings() {
    let value = eval("<<-E\r\n  a\r\n\r\n    b\r\n  E\r\n").unwrap();
    assert_eq!(value.as_str(), Some("a\r\n\r\n  b\r\n"));
}

#[test]
fn constraints() {
    check(include_str!("cases/constraints.txt"), |source| {
        let (ty, value) = source.split_once(" ← ")?;
        Constraint::parse(&parse_expression(file(), ty).ok()?).ok()?.apply(&eval(value).ok()?).ok()
    });
}

#[test]
fn unknown_results_are_marked_where_opentofu_plans_them_as_sensitive() {
    let marked = [
        "sensitive(var.d) + 1",
        "var.b && sensitive(true)",
        "var.b ? 1 : sensitive(2)",
        r#""a${var.s}${sensitive("a")}""#,
        r#""%{for x in sensitive([var.s])}${x}%{endfor}""#,
        "sensitive([1])[var.d]",
        "sensitive(var.d).a",
        "sensitive(var.s)[*]",
        "[for x in sensitive(var.l) : x]",
        "[for x in var.l : x if sensitive(true)]",
        "{ for x in [1] : sensitive(var.s) => x }",
        "templatefile(var.s, { a = sensitive(1) })",
    ];
    let unmarked = [
        "-sensitive(var.d)",
        "var.b ? [1] : [sensitive(2)]",
        r#""%{for x in [sensitive(var.s)]}${x}%{endfor}""#,
        r#""%{for x in sensitive(var.l)}${x}%{endfor}""#,
        "var.l[sensitive(0)]",
        "[for x in sensitive(var.d) : x]",
        "{ (sensitive(var.s)) = 1 }",
        "max(sensitive(var.l)...)",
        "try(sensitive(var.s), 2)",
        "templatestring(sensitive(var.s), {})",
    ];
    for source in marked.iter().chain(&unmarked) {
        assert_eq!(eval(source).unwrap().marks().is_sensitive(), marked.contains(source), "{source}");
    }
}

#[test]
fn errors_never_quote_a_marked_value() {
    for source in [
        r#"{ a = 1 }[sensitive("hunter2")]"#,
        r#"sensitive({ hunter2 = 1 }).hunter"#,
        r#"[for key in sensitive(["hunter2"]) : {}[key]]"#,
        r#"{ for key in sensitive(["hunter2", "hunter2"]) : key => 1 }"#,
        r#"{ for x in [1, 2] : sensitive("hunter2") => x }"#,
        r#"sensitive([{ hunter2 = 1 }])[*].hunter"#,
        r#"true ? sensitive({ hunter2 = [], b = 1 }) : {}"#,
        r#"sensitive("hunter2") + 1"#,
        r#"templatestring(sensitive("$${hunter2}"), {})"#,
        r#"templatefile(sensitive("hunter2"), {})"#,
        r#"templatefile("wrong.tpl", { x = sensitive({ hunter2 = 1 }) })"#,
        r#"try({}[sensitive("hunter2")])"#,
    ] {
        let errors = format!("{:?}", eval(source).unwrap_err());
        assert!(!errors.contains("hunter2"), "{source}: {errors}");
    }
}

#[test]
fn errors_say_what_to_do_next() {
    for (source, wanted) in [
        ("{ name = 1 }.nmae", r#"Did you mean "name"?"#),
        ("uper(1)", r#"Did you mean "upper"?"#),
        ("[1, 2][2]", "from 0 to 1"),
        ("[{ a = 1 }].a", "[*].a"),
        ("true ? { a = { b = 1 } } : { a = { b = [] } }", r#"in attribute "a", in attribute "b""#),
        (r#"templatefile("wrong.tpl", { x = 1 })"#, r#"On line 2 of "wrong.tpl""#),
        ("[for x in [1, 2, 3] : x.a]", "no attributes"),
    ] {
        let errors = eval(source).unwrap_err();
        assert!(errors.len() == 1 && errors[0].detail.contains(wanted), "{source}: {errors:?}");
    }
}

#[test]
fn constants_have_no_variables_or_functions() {
    let constant = |source| evaluate_constant(&parse_expression(file(), source).unwrap());
    assert_eq!(show(&constant("[for x in [1] : x + 1]").unwrap()), "[2]");
    assert_eq!(constant("var.a").unwrap_err()[0].summary, "Variables not allowed");
    assert_eq!(constant("try(1)").unwrap_err()[0].summary, "Function calls not allowed");
}

#[test]
fn templates_may_recurse_but_not_for_ever() {
    assert_eq!(show(&eval(r#"templatefile("countdown.tpl", { n = 5 })"#).unwrap()), r#""543210""#);
    for source in [r#"templatefile("endless.tpl", {})"#, r#"templatefile("countdown.tpl", { n = 9999 })"#] {
        let errors = eval(source).unwrap_err();
        assert!(errors.len() == 1 && errors[0].detail.contains("too deeply"), "{errors:?}");
    }
}

#[test]
fn long_chains_need_no_stack() {
    assert_eq!(show(&eval(&format!("0{}", " + 1".repeat(50_000))).unwrap()), "50000");
    assert!(!eval(&format!("var.d{}", ".a[var.n]".repeat(50_000))).unwrap().is_known());
}

/// Test threads have the same 2 MiB of stack as the engine's, and unoptimized frames are the largest.
#[test]
fn the_deepest_expressions_fit_the_stack() {
    for (open, close) in [
        ("[", "]"),
        ("{ a = ", " }"),
        ("try(", ")"),
        ("abs(", ")"),
        ("\"a${", "}\""),
        ("[for x in [1] : ", "][0]"),
        ("{ for x in [1] : x => ", " }"),
        ("true ? ", " : 1"),
        ("1 + (", ")"),
        ("(", ").*[0] + 1 == 2 ? 1 : 1"),
        ("[for x in (", ")[*] : x][0] + 0 == 1 ? 1 : 1"),
        ("([[1, 1]][*][", "])[0]"),
    ] {
        let nested = |depth: usize| format!("{}1{}", open.repeat(depth), close.repeat(depth));
        let deepest = (1..=MAX_NESTING).rev().find(|&depth| parse_expression(file(), &nested(depth)).is_ok());
        assert!(deepest >= Some(MAX_NESTING / 3 - 2), "{open}: {deepest:?}");
        let depth = deepest.unwrap();
        // These three nest the value too, which has a lower limit.
        let nests_value = ["[", "{ a = ", "{ for x in [1] : x => "].contains(&open);
        assert_eq!(eval(&nested(depth)).is_ok(), !nests_value || depth <= MAX_DEPTH, "{open}");
        assert!(eval(&nested(depth.min(MAX_DEPTH))).is_ok(), "{open}");
    }
}
