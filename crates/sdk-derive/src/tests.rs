use crate::{choice, model};

#[test]
fn a_bad_model_is_refused_with_its_fault() {
    for (source, fault) in [
        ("struct A(u8);", "named fields"),
        ("struct A<T> { a: T }", "generic"),
        ("struct A { a: Vec<A> }", "contain itself"),
        ("struct A { Big: u8 }", "a-z"),
        (r#"struct A { a: u8, #[tf(rename = "a")] b: u8 }"#, "used twice"),
        ("struct A { #[tf(compted)] a: u8 }", "unknown option"),
        ("struct A { #[tf(default)] a: u8 }", "write `default = ...`"),
        ("struct A { #[tf(sensitive = true)] a: u8 }", "takes no value"),
        ("struct A { #[tf(optional, optional)] a: u8 }", "given twice"),
        ("struct A { #[tf(required, computed)] a: u8 }", "`computed` cannot be combined with `required`"),
        ("struct A { #[tf(required, default = 1)] a: u8 }", "`default` cannot be combined"),
        ("struct A { #[tf(write_only, computed)] a: u8 }", "with `write_only`"),
        ("struct A { #[tf(stable)] a: u8 }", "needs `computed`"),
        ("struct A { #[tf(block, sensitive)] a: B }", "this is a block"),
        ("struct A { #[tf(min_items = 1)] a: Vec<B> }", "is for blocks"),
        ("struct A { #[tf(block, min_items = 3, max_items = 2)] a: Vec<B> }", "above `max_items`"),
    ] {
        let error = model::expand(&syn::parse_str(source).unwrap()).unwrap_err().to_string();
        assert!(error.contains(fault), "{source}: {error}");
    }
    assert!(model::expand(&syn::parse_str("struct A { a: old::A }").unwrap()).is_ok());
}

#[test]
fn a_bad_enum_is_refused_with_its_fault() {
    for (source, fault) in [
        ("struct A;", "needs an enum"),
        ("enum A { B(u8) }", "cannot have fields"),
        (r#"enum A { ReadOnly, #[tf(rename = "read_only")] B }"#, "used twice"),
    ] {
        let error = choice::expand(&syn::parse_str(source).unwrap()).unwrap_err().to_string();
        assert!(error.contains(fault), "{source}: {error}");
    }
}
