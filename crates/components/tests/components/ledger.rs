use trueform_components::ledger::{Ledger, Likeness, Release, Target};

const FIXTURE: &str = include_str!("../../fixtures/ledger-v1.jsonl");

fn line(digest: &str, time: &str) -> String {
    let release =
        Release { version: 1, component: "web".into(), digest: digest.into(), ..Release::default() };
    Release { timestamp: time.parse().unwrap(), ..release }.to_line()
}

#[test]
fn version_one_is_read_and_written_alike() {
    let ledger = Ledger::parse(FIXTURE.as_bytes());
    assert_eq!((Vec::from_iter(ledger.current.keys()), ledger.malformed), (vec![&"network".to_owned()], 0));
    let parsed = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap();
    assert_eq!(parsed(&ledger.current["network"].to_line()), parsed(FIXTURE.lines().next().unwrap()));
}

#[test]
fn the_latest_time_counts_and_then_the_later_line() {
    let lines = [
        line("a", "2026-01-01T12:00:00Z"),
        line("b", "2026-01-01T14:00:00+02:00"),
        line("c", "2026-01-01T11:00:00Z"),
    ];
    assert_eq!(Ledger::parse(lines.concat().as_bytes()).current["web"].digest, "b");
}

#[test]
fn a_torn_line_is_counted_and_spoils_no_other() {
    let text = [
        &line("a", "2026-01-02T00:00:00Z")[..40],
        &line("b", "2026-01-01T00:00:00Z"),
        "[]\r\n{\"version\":2}\n",
    ]
    .concat();
    let ledger = Ledger::parse(text.as_bytes());
    assert_eq!((&*ledger.current["web"].digest, ledger.malformed, ledger.later), ("b", 2, 1));
}

#[test]
fn an_identity_outranks_an_address() {
    let target = |identity: Option<&str>, address: &str| Target {
        identity: identity.map(Into::into),
        address: address.into(),
    };
    let recorded = target(Some("one"), "here");
    assert_eq!(recorded.likeness(&target(Some("one"), "there")), Likeness::Same);
    assert_eq!(recorded.likeness(&target(Some("two"), "here")), Likeness::Other);
    assert_eq!(recorded.likeness(&target(None, "here")), Likeness::Same);
    assert_eq!(recorded.likeness(&target(None, "there")), Likeness::Unconfirmed);
}
