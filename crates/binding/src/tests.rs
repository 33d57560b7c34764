use crate::*;

/// From words such as `account=1 region=north host=a ca=x,y standing=new`. A `?` is a value that is not known.
fn binding(words: &str) -> Binding {
    let mut binding = Binding { address: Some(Address::new()), ..Binding::default() };
    for (name, value) in words.split_whitespace().filter_map(|word| word.split_once('=')) {
        match (name, value) {
            ("account" | "cluster", _) => binding.identity.name = Some(format!("{name} {value}")),
            ("region", _) => binding.identity.region = Some(value.into()),
            ("ca", _) => binding.authorities = value.split(',').map(String::from).collect(),
            ("bundle", _) => _ = binding.authorities.insert(format!("{BUNDLE}{value}")),
            ("standing", "new") => binding.standing = Standing::New,
            ("standing", _) => binding.standing = Standing::Inherited,
            ("address", "?") => binding.address = None,
            _ => {
                let value = (value != "?").then(|| value.to_owned());
                binding.address.get_or_insert_default().insert(name.into(), value);
            }
        }
    }
    binding
}

/// A bare status among the words is how reading the identity failed.
fn current(words: &str) -> Current {
    let status = words.split_whitespace().find(|word| word.parse::<u16>().is_ok());
    let failure =
        status.map(|status| IdentityFailure { is_forbidden: status == "403", cause: status.into() });
    Current { binding: binding(words), failure }
}

/// One letter for each object: `I`dentified, `P`resent, `M`issing, `U`nread, or intended (`c`).
fn reads(letters: &str) -> Reads {
    let count = |letter| letters.matches(letter).count();
    let (identified, present, missing) = (count('I'), count('P'), count('M'));
    Reads { identified, present, missing, unread: count('U'), intended: count('c') }
}

/// Objects are regional unless the letters have a `g`, for global.
fn with<T>([recorded, expected, now, letters]: [&str; 4], ask: impl Fn(&Evidence) -> T) -> T {
    let (recorded, expected, current) = (&binding(recorded), &binding(expected).identity, &current(now));
    ask(&Evidence { recorded, expected, current, is_regional: !letters.contains('g'), reads: reads(letters) })
}

/// Recorded, expected, current, reads, and the verdict.
const TABLE: &[[&str; 5]] = &[
    // 1. Its identity differs.
    ["account=1", "", "account=2", "I", "wrong"],
    ["account=1", "", "account=2", "", "wrong"],
    ["", "account=1", "account=2", "", "unexpected"],
    ["account=2", "account=1", "account=2", "I", "unexpected"],
    ["account=1", "account=2", "account=2", "P", "wrong"],
    ["account=1 region=a", "", "account=1 region=b", "I", "wrong"],
    ["account=1 region=a", "", "region=b 503", "I", "wrong"],
    ["", "region=a", "account=1 region=b", "g", "unexpected"],
    ["cluster=1 standing=inherited", "", "cluster=2", "PM", "wrong"],
    ["cluster=1 standing=new", "", "cluster=2", "M", "wrong"],
    // 2. Its identity is the recorded one.
    ["account=1 endpoint=a", "", "account=1 endpoint=b", "MMU", "confirmed"],
    ["account=1 region=a", "", "account=1 region=b", "gM", "confirmed"],
    ["cluster=1 ca=x", "", "cluster=1 ca=y", "MM", "confirmed"],
    ["", "account=1", "account=1", "MM", "confirmed"],
    // 3. An object is there with the id that its server assigned.
    ["account=1", "", "503", "IM", "confirmed"],
    ["", "account=1", "503", "IM", "confirmed"],
    ["host=a", "", "host=b", "IMU", "confirmed"],
    ["cluster=1 ca=x", "", "ca=y 403", "IM", "confirmed"],
    ["cluster=1 standing=inherited", "", "cluster=2", "IM", "confirmed"],
    // 4. An identity is recorded or expected, and cannot be read.
    ["account=1", "", "503", "P", "unidentified"],
    ["account=1", "", "", "P", "unidentified"],
    ["account=1 region=a", "", "region=a 503", "M", "unidentified"],
    ["", "account=1", "503", "", "unidentified"],
    ["", "region=a", "host=a", "", "unidentified"],
    ["cluster=1 ca=x", "", "ca=x 404", "M", "unidentified"],
    ["cluster=1 ca=x", "", "ca=y 403", "P", "unidentified"],
    ["cluster=1", "", "403", "P", "unidentified"],
    ["ca=x", "cluster=1", "ca=x 403", "P", "unidentified"],
    ["cluster=1 ca=x", "", "ca=x 403", "M", "confirmed"],
    ["cluster=1 ca=x", "cluster=1", "ca=x,y 403", "M", "confirmed"],
    ["cluster=1 bundle=b", "", "ca=x bundle=b 403", "M", "confirmed"],
    // 5. No object is recorded.
    ["host=a", "", "host=b", "", "confirmed"],
    ["", "", "503", "", "confirmed"],
    // 6. Its address differs, and an object is missing or was not read.
    ["host=a", "", "host=b", "M", "moved"],
    ["host=a", "", "host=b", "PM", "moved"],
    ["host=a", "", "host=b", "PU", "moved"],
    ["host=a", "", "host=b", "c", "moved"],
    ["host=a", "", "host=a port=1", "M", "moved"],
    ["ca=x", "", "ca=y 403", "M", "moved"],
    ["cluster=1 server=a ca=x", "", "server=b ca=x 403", "M", "moved"],
    ["host=a standing=new", "", "host=b", "M", "moved"],
    // 7. Two or more recorded objects read as missing, and none as present.
    ["host=a", "", "host=a", "MMU", "all missing"],
    ["host=a", "", "host=a", "MM", "all missing"],
    ["address=?", "", "host=a", "MMc", "all missing"],
    ["", "", "account=1", "MM", "all missing"],
    ["cluster=1 ca=x", "", "ca=x 403", "MM", "all missing"],
    // 8. Anything else.
    ["host=a", "", "host=a", "M", "confirmed"],
    ["host=a", "", "host=a", "Mcc", "confirmed"],
    ["host=a", "", "host=a", "MMP", "confirmed"],
    ["host=a", "", "host=a", "MU", "confirmed"],
    ["host=a", "", "host=b", "PP", "confirmed"],
    ["address=?", "", "host=b", "PM", "confirmed"],
    ["host=a port=?", "", "host=a port=2", "M", "confirmed"],
    ["host=a port=1", "", "host=a port=?", "M", "confirmed"],
    ["ca=x", "", "ca=x,y", "M", "confirmed"],
    ["bundle=b", "", "ca=y bundle=c", "M", "confirmed"],
    ["host=a standing=new", "", "host=a", "MM", "confirmed"],
];

#[test]
fn the_first_row_that_applies_decides() {
    for row @ &[recorded, expected, now, letters, verdict] in TABLE {
        let found = match with([recorded, expected, now, letters], decide) {
            Verdict::Confirmed => "confirmed",
            Verdict::Wrong(Mismatch { is_expected: false, .. }) => "wrong",
            Verdict::Wrong(Mismatch { is_expected: true, .. }) => "unexpected",
            Verdict::InDoubt(Doubt::Unidentified { .. }) => "unidentified",
            Verdict::InDoubt(Doubt::Moved(_)) => "moved",
            Verdict::InDoubt(Doubt::AllMissing(_)) => "all missing",
        };
        assert_eq!(found, verdict, "{row:?}");
    }
}

#[test]
fn a_doubt_names_the_part_that_changed_and_both_values() {
    let Verdict::InDoubt(doubt) = with(["host=a port=1", "", "host=a port=2 database=b", "M"], decide) else {
        panic!("no doubt")
    };
    assert!(
        doubt.to_string().starts_with("database is b, but was not set; port is 2, but was 1,"),
        "{doubt}"
    );
}

#[test]
fn more_is_read_only_where_it_could_change_the_verdict() {
    for (row, matters) in [
        (["account=1", "", "account=1", "UU"], false),
        (["account=1", "", "account=2", "UU"], false),
        (["account=1", "", "503", "PU"], true),
        (["host=a", "", "host=a", "U"], false),
        (["host=a", "", "host=a", "MU"], true),
        (["host=a", "", "host=a", "PUU"], false),
        (["host=a", "", "host=b", "U"], true),
    ] {
        assert_eq!(with(row, |evidence| evidence.turns_on(evidence.reads.unread)), matters, "{row:?}");
    }
}

#[test]
fn the_first_releases_bindings_open() {
    for (stored, expected) in [
        (r#"{"identity": "account 1", "address": "region a"}"#, "account=1 region=a"),
        (r#"{"address": "region unknown, endpoint http://e"}"#, "endpoint=http://e"),
        (
            r#"{"identity": "cluster 1", "address": "server https://s, CA 0f"}"#,
            "cluster=1 server=https://s bundle=0f",
        ),
        (r#"{"address": "configuration 0123456789ab"}"#, "address=?"),
        (r#"{"address": "no known server"}"#, "address=?"),
        (r#"{"address": ""}"#, "address=?"),
    ] {
        assert_eq!(serde_json::from_str::<Binding>(stored).unwrap(), binding(expected), "{stored}");
    }
}

#[test]
fn a_binding_survives_being_stored() {
    for words in ["", "address=?", "account=1 region=a host=b port=? ca=x,y standing=new"] {
        let stored = serde_json::to_string(&binding(words)).unwrap();
        assert_eq!(serde_json::from_str::<Binding>(&stored).unwrap(), binding(words), "{stored}");
    }
}
