use serde_json::json;
use trueform_observe::{Metadata, Observation, Reading, Reason, State};

fn part(reading: &Reading) -> Observation {
    let mut part = Observation::default();
    part.record("a", "t", reading.clone());
    part
}

fn merged(readings: [&Reading; 2]) -> Observation {
    readings.into_iter().map(part).collect()
}

fn present(status: &str) -> Reading {
    Reading::present(Metadata::new("t", status)).queried(status)
}

#[test]
fn the_higher_rank_wins_in_either_order_and_keeps_its_address() {
    let unobserved = Reading::unobserved(Reason::NoCredentials).queried("refused");
    let absent = Reading::absent().queried("elsewhere");
    for (high, low) in [(&present("ok"), &unobserved), (&present("ok"), &absent), (&unobserved, &absent)] {
        assert_eq!(merged([high, low]), part(high));
        assert_eq!(merged([low, high]), part(high));
    }
}

#[test]
fn between_equal_ranks_the_later_part_wins() {
    let holes = [Reason::ReadFailed, Reason::Filtered].map(Reading::unobserved);
    let absences = ["first", "second"].map(|address| Reading::absent().queried(address));
    for [earlier, later] in [[present("old"), present("new")], holes, absences] {
        assert_eq!(merged([&earlier, &later]), part(&later));
    }
}

#[test]
fn no_parts_give_the_empty_result() {
    assert_eq!(std::iter::empty().collect::<Observation>(), Observation::default());
}

#[test]
fn an_absent_entity_keeps_its_address() {
    let mut seen = Observation::from_json(part(&Reading::absent().queried("/a")).to_json()).unwrap();
    seen.merge(Observation::default());
    assert_eq!((seen.state("a"), seen.address("a")), (State::Absent, Some("/a")));
}

#[test]
fn notes_are_united_and_a_stacks_exports_replaced() {
    let stacks = [("one", "A"), ("two", "B"), ("one", "C"), ("three", "D")].map(|(stack, export)| {
        let mut part = Observation::default();
        part.note("shared");
        part.note(stack);
        part.export(stack, [(export, json!(1))].into_iter().collect());
        part
    });
    let seen: Observation = stacks.into_iter().collect();
    assert_eq!(seen.notes(), ["shared", "one", "two", "three"]);
    assert_eq!(json!(seen.stack_exports()), json!({"one": {"C": 1}, "two": {"B": 1}, "three": {"D": 1}}));
}

#[test]
fn a_new_reading_replaces_the_old_one() {
    let mut seen = part(&present("ok"));
    seen.record("a", "t", Reading::absent());
    assert_eq!(seen, Observation::default());
}

#[test]
fn mark_all_types_what_it_can() {
    let seen = Observation::mark_all([("a", Some("t")), ("b", None)], Reason::ReadFailed, Some("boom"));
    let expected = json!({
        "a": {"reason": "read-failed", "type": "t", "detail": "boom"},
        "b": {"reason": "read-failed", "detail": "boom"},
    });
    assert_eq!(json!(seen.unobserved()), expected);
}
