use trueform_install::{Constraints, Version};

#[test]
fn versions_are_ordered_by_number_and_prerelease() {
    let ascending =
        ["0.9.0", "0.10.0", "1.0.0-2", "1.0.0-alpha", "1.0.0-rc.2", "1.0.0-rc.10", "1.0.0", "1.0.0+b"];
    let versions = ascending.map(|text| text.parse::<Version>().unwrap());
    assert!(versions.is_sorted_by(|a, b| a < b));
    assert_eq!(versions.map(|version| version.to_string()), ascending);
}

#[test]
fn constraints_allow_what_they_say() {
    for (constraint, allowed, refused) in [
        ("", "0.1.0 9.0.0", "1.0.0-rc1"),
        ("1.2", "1.2.0", "1.2.1"),
        ("= 1.0.0-rc1", "1.0.0-rc1", "1.0.0 1.0.0-rc2"),
        (">= 1.0.0-rc1", "1.0.0", "1.0.0-rc1"),
        ("~> 1", "1.0.0 1.9.0", "0.9.0 2.0.0"),
        ("~> 1.2", "1.2.0 1.9.0", "1.1.9 2.0.0"),
        ("~>1.2.3", "1.2.3 1.2.9", "1.2.2 1.3.0"),
        ("> 1, <= 2, != 1.5", "1.0.1 2.0.0", "1.0.0 1.5.0 2.0.1"),
        ("< 2", "1.9.9", "2.0.0 2.0.0-rc1"),
    ] {
        let allows =
            |version: &str| constraint.parse::<Constraints>().unwrap().allows(&version.parse().unwrap());
        assert!(allowed.split(' ').all(allows) && !refused.split(' ').any(allows), "{constraint}");
    }
}

#[test]
fn nonsense_is_refused() {
    for text in [
        "latest",
        "1.2.3.4",
        ">= 1 < 2",
        "=> 1",
        "1,",
        "^1.0",
        "1..2",
        "1.0-",
        "1.0.0-a/b",
        "99999999999999999999",
    ] {
        assert!(text.parse::<Constraints>().is_err(), "{text}");
    }
}
