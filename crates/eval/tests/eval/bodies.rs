use std::collections::BTreeMap;

use trueform_eval::{decode_body, span_of_path};
use trueform_schema::{Attribute, Block, NestedBlock, NestedType, Nesting};
use trueform_syntax::parse_json_config;
use trueform_value::{Path, Step, Type, Value};

use crate::support::{Fixture, body, file, show};

fn optional(ty: Type) -> Attribute {
    Attribute { optional: true, ..Attribute::new(ty) }
}

fn block<const A: usize, const B: usize>(
    attributes: [(&str, Attribute); A],
    blocks: [(&str, NestedBlock); B],
) -> Block {
    let attributes = BTreeMap::from(attributes.map(|(name, attribute)| (name.into(), attribute)));
    Block::new(attributes, BTreeMap::from(blocks.map(|(name, nested)| (name.into(), nested))))
}

fn nested(nesting: Nesting, block: Block) -> NestedBlock {
    NestedBlock { nesting, block, min_items: 0, max_items: 0 }
}

fn schema() -> Block {
    let item = || block([("v", optional(Type::String))], []);
    let required = || Attribute { required: true, ..Attribute::new(Type::Number) };
    let members = block([("a", required()), ("b", optional(Type::Bool))], []);
    let members = Attribute {
        nested: Some(NestedType { nesting: Nesting::List, block: members.clone() }),
        ..optional(Type::list(members.ty))
    };
    let limited = NestedBlock { min_items: 1, max_items: 2, ..nested(Nesting::List, item()) };
    block(
        [
            ("name", optional(Type::String)),
            ("id", Attribute { computed: true, ..Attribute::new(Type::String) }),
            ("ingress", optional(Type::set(Type::object([("from", Type::Number), ("to", Type::Number)])))),
            ("members", members),
        ],
        [
            ("single", nested(Nesting::Single, item())),
            ("group", nested(Nesting::Group, item())),
            ("list", nested(Nesting::List, item())),
            ("set", nested(Nesting::Set, item())),
            ("map", nested(Nesting::Map, item())),
            ("any", nested(Nesting::List, block([("v", optional(Type::Dynamic))], []))),
            ("strict", nested(Nesting::Single, block([("port", required())], []))),
            ("outer", nested(Nesting::List, block([], [("limited", limited)]))),
        ],
    )
}

/// In these texts a semicolon stands for a newline.
fn decode(text: &str) -> Result<Value, Vec<String>> {
    let decoded = decode_body(&body(&text.replace(';', "\n")), &schema(), &Fixture);
    decoded
        .map_err(|errors| errors.iter().map(|error| format!("{}: {}", error.summary, error.detail)).collect())
}

fn dynamic(kind: &str, for_each: &str, content: &str) -> String {
    format!("dynamic \"{kind}\" {{; for_each = {for_each}; content {{; {content}; }}; }};")
}

#[track_caller]
fn assert_decodes(text: &str, name: &str, wanted: &str) {
    let value = decode(text).expect(text);
    assert!(value.ty().conforms_to(&schema().ty), "{text}");
    assert_eq!(show(value.get(name).expect(name)), wanted, "{text}");
}

#[test]
fn what_is_not_written_is_null_or_empty() {
    for (name, wanted) in [
        ("name", "tostring(null)"),
        ("ingress", "toset(null)"),
        ("single", "null"),
        ("group", r#"{"v" = tostring(null)}"#),
        ("list", "tolist([])"),
        ("set", "toset([])"),
        ("map", "tomap({})"),
        ("any", "[]"),
    ] {
        assert_decodes("id = null", name, wanted);
    }
}

#[test]
fn arguments_and_blocks_take_the_types_of_the_schema() {
    assert_decodes("name = sensitive(1)", "name", "(sensitive value)");
    assert_decodes(r#"members = [{ a = "1" }]"#, "members", r#"tolist([{"a" = 1 "b" = tobool(null)}])"#);
    assert_decodes("single { v = 1 }", "single", r#"{"v" = "1"}"#);
    assert_decodes("set { v = 1 }; set { v = 1 }", "set", r#"toset([{"v" = "1"}])"#);
    assert_decodes("map k { v = 1 }", "map", r#"tomap({"k" = {"v" = "1"}})"#);
    assert_decodes("any { v = 1 }; any { v = [] }", "any", r#"[{"v" = 1}, {"v" = []}]"#);
}

#[test]
fn a_collection_of_objects_may_be_written_as_blocks() {
    assert_decodes("ingress { from = 1 }", "ingress", r#"toset([{"from" = 1 "to" = tonumber(null)}])"#);
    assert_decodes("ingress = []", "ingress", "toset([])");
    assert_decodes(&dynamic("ingress", "[]", "from = 1"), "ingress", "toset(null)");
    let unknown = r#"toset([{"from" = (known after apply) "to" = tonumber(null)}])"#;
    assert_decodes(&dynamic("ingress", "var.l", "from = 1"), "ingress", unknown);
}

#[test]
fn dynamic_blocks_expand_in_place() {
    let text = format!("list {{ v = 0 }}; {} list {{ v = 9 }}", dynamic("list", "{ a = 1 }", "v = list.key"));
    assert_decodes(&text, "list", r#"tolist([{"v" = "0"}, {"v" = "a"}, {"v" = "9"}])"#);
    let text = dynamic("outer", "[[7]]", &dynamic("limited", "outer.value", "v = outer.key + limited.value"));
    assert_decodes(&text, "outer", r#"tolist([{"limited" = tolist([{"v" = "7"}])}])"#);
    let text =
        r#"dynamic "map" {; for_each = toset(["k"]); iterator = it; labels = [it.key]; content { v = 1 }; }"#;
    assert_decodes(text, "map", r#"tomap({"k" = {"v" = "1"}})"#);
}

#[test]
fn an_unknown_for_each_leaves_the_blocks_unknown() {
    assert_decodes(&dynamic("list", "var.d", "v = [][0]"), "list", "(known after apply)");
    assert_decodes(&dynamic("single", "var.l", "v = 1"), "single", r#"{"v" = (known after apply)}"#);
    let text = format!("outer {{; {} }}", dynamic("limited", "var.l", ""));
    assert_decodes(&text, "outer", r#"tolist([{"limited" = (known after apply)}])"#);
}

#[test]
fn a_marked_for_each_marks_the_arguments() {
    assert_decodes(
        &dynamic("list", "sensitive([1])", "v = 2"),
        "list",
        r#"tolist([{"v" = (sensitive value)}])"#,
    );
    assert_decodes(&dynamic("set", "sensitive([1])", "v = 2"), "set", "(sensitive value)");
    let text = dynamic("outer", r#"var.e == "e" ? [1] : [2]"#, "limited { v = outer.value }");
    assert_decodes(&text, "outer", r#"tolist([{"limited" = tolist([{"v" = (ephemeral value)}])}])"#);
}

#[test]
fn each_mistake_gives_one_error() {
    for (text, wanted) in [
        ("nmae = 1", r#"Did you mean "name"?"#),
        ("lisst {}", r#"Did you mean "list"?"#),
        ("list = []", "It is a block"),
        ("name {}", "It is an argument"),
        ("members {}", "It is an argument"),
        ("id = 1", "Only the provider"),
        ("name = []", "Incorrect attribute value type"),
        ("members = [{}]", "Incorrect attribute value type"),
        ("strict {}", "Missing required argument"),
        ("strict { port = [][0] }", "Invalid index"),
        ("single {}; single {}", "Too many single blocks"),
        ("outer {}", "Insufficient limited blocks"),
        ("outer {; limited {}; limited {}; limited {}; }", "Too many limited blocks"),
        ("list x {}", "Extraneous label"),
        ("map {}", "Missing label"),
        ("map k {}; map k {}", "Duplicate map block"),
        ("ingress = []; ingress {}", "Use one form"),
        ("dynamic {}", "Missing label"),
        ("dynamic list { for_each = [] }", "Missing dynamic content block"),
        ("dynamic list {; content {}; }", "Add the argument for_each"),
        (r#"dynamic list {; for_each = []; iterator = "x"; content {}; }"#, "Invalid dynamic iterator name"),
        ("dynamic map {; for_each = var.l; labels = [map.key]; content {}; }", "must be known"),
        (&dynamic("list", "null", ""), "Invalid dynamic for_each value"),
        (&dynamic("list", "var.s", ""), "Invalid dynamic for_each value"),
        (&dynamic("list", "var.l", "w = 1"), "Unsupported argument"),
        (&dynamic("list", "[1, 2]", "v = []"), "Incorrect attribute value type"),
        (&dynamic("other", "[]", ""), "Unsupported block type"),
    ] {
        let errors = decode(text).unwrap_err();
        assert!(errors.len() == 1 && errors[0].contains(wanted), "{text}: {errors:?}");
    }
}

#[test]
fn json_is_read_as_blocks_where_the_schema_says_so() {
    let from_json = |properties: &str| {
        let (root, errors) =
            parse_json_config(file(), &format!(r#"{{"resource": {{"t": {{"n": {properties}}}}}}}"#));
        assert_eq!(errors, []);
        decode_body(&root.blocks[0].body, &schema(), &Fixture)
    };
    let json = r#"{
        "list": [{"v": "${1 + 1}"}, {"//": "${", "v": "$${kept}"}],
        "dynamic": {"list": {"for_each": [3], "content": {"v": "${list.value}"}}},
        "set": {"v": 1}, "set": {"v": 2},
        "map": {"k": {"v": 1}},
        "single": null,
        "outer": {"dynamic": {"limited": {"for_each": [4], "iterator": "i", "content": {"v": "${i.value}"}}}}
    }"#;
    let native = r#"list { v = 2 }; list { v = "$${kept}" }; list { v = 3 }; set { v = 1 }; set { v = 2 }
        map k { v = 1 }; outer {; limited { v = 4 }; }"#;
    assert_eq!(from_json(json).unwrap(), decode(native).unwrap());
    assert_eq!(from_json(r#"{"list": 1}"#).unwrap_err()[0].summary, "Incorrect JSON value type");
    let repeated = from_json(r#"{"members": [{"a": 1, "a": 2}]}"#);
    assert_eq!(repeated.unwrap_err()[0].summary, "Duplicate object attribute");
}

#[test]
fn paths_lead_to_the_narrowest_text() {
    let text = format!("members = [{{ a = 10 }}]\nlist {{ v = 20 }}\n{}", dynamic("list", "[1]", "v = 30"));
    let text = text.replace(';', "\n");
    let found = |steps: &[Step]| {
        span_of_path(&body(&text), &Path(steps.to_vec()))
            .map(|span| &text[span.start as usize..span.end as usize])
    };
    let attr = |name: &str| Step::Attr(name.into());
    assert_eq!(found(&[attr("members"), Step::Index(0), attr("a")]), Some("10"));
    assert_eq!(found(&[attr("members"), Step::Index(0), attr("b")]), Some("{ a = 10 }"));
    assert_eq!(found(&[attr("list"), Step::Index(0), attr("v")]), Some("20"));
    assert_eq!(found(&[attr("list"), Step::Index(5), attr("v")]), Some("30"));
    assert_eq!(found(&[attr("list"), Step::Index(0), attr("w")]), Some("list"));
    assert_eq!(found(&[attr("name")]), None);
}
