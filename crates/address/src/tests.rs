use crate::{InstanceAddress, ProviderAddress, ProviderSource, Target};

#[test]
fn addresses_print_as_they_parse() {
    for text in ["a.b", "data.a.b[0]", r#"module.m["x\"y"].module.n[2].a.b["$${k}"]"#] {
        assert_eq!(text.parse::<InstanceAddress>().unwrap().to_string(), text);
    }
    let provider = r#"module.m.provider["example.test/acme/cloud"].west"#;
    assert_eq!(provider.parse::<ProviderAddress>().unwrap().to_string(), provider);
}

#[test]
fn malformed_addresses_are_refused() {
    for text in ["", "a", "a.b.c", "a.b[-1]", "a.b[1.5]", "module", "a.b[0][1]", "module.m"] {
        assert!(text.parse::<InstanceAddress>().is_err(), "{text}");
    }
    for text in ["", "../x", "a/../b", "a/b/c/d", "a//b"] {
        assert!(text.parse::<ProviderSource>().is_err(), "{text}");
    }
}

#[test]
fn a_target_without_its_last_key_contains_every_instance() {
    let address: InstanceAddress = "module.m[1].module.n.a.b[0]".parse().unwrap();
    let contains = |target: &str| target.parse::<Target>().unwrap().contains(&address);
    for target in ["module.m", "module.m[1]", "module.m[1].module.n", "module.m[1].module.n.a.b"] {
        assert!(contains(target), "{target}");
    }
    for target in ["module.m[0]", "module.n", "a.b", "module.m[1].module.n.a.b[1]"] {
        assert!(!contains(target), "{target}");
    }
}

#[test]
fn indexes_sort_by_number() {
    let address = |text: &str| text.parse::<InstanceAddress>().unwrap();
    assert!(address("a.b[2]") < address("a.b[10]"));
    assert!(address("z.z") < address("module.a.a.a"));
}
