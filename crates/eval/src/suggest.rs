//! Help with misspelled names.

/// The known name that `given` most likely misspells, if any is close.
pub fn suggest<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let tolerance = if given.len() <= 3 { 1 } else { 2 };
    let given = given.to_lowercase();
    (known.into_iter())
        .filter(|name| name.len().abs_diff(given.len()) <= tolerance)
        .map(|name| (strsim::osa_distance(&given, &name.to_lowercase()), name))
        .filter(|(distance, _)| *distance <= tolerance && *distance < given.len())
        .min()
        .map(|(_, name)| name)
}

/// A sentence that suggests a close name, or else `advice`.
pub(crate) fn suggest_or<'a>(given: &str, known: impl IntoIterator<Item = &'a str>, advice: &str) -> String {
    match suggest(given, known) {
        Some(name) => format!("Did you mean {}?", trueform_syntax::quote(name)),
        None => advice.into(),
    }
}
