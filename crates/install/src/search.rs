//! Looking for a provider in the mirrors.

use std::collections::BTreeSet;

use trueform_address::ProviderSource;
use trueform_syntax::Diagnostic;

use crate::Constraints;
use crate::cli_config::{Method, Origin};
use crate::lock_file::spellings;
use crate::package::{Package, platform};

/// The packages in every mirror that serves `provider`, earlier mirrors first.
pub fn offered(provider: &ProviderSource, methods: &[Method]) -> Result<Vec<Package>, Diagnostic> {
    let mut packages = Vec::new();
    for method in methods.iter().filter(|method| method.serves(provider)) {
        if let Origin::Directory(mirror) = &method.origin {
            packages.extend(Package::list(mirror, provider).map_err(|error| {
                Diagnostic::error("Cannot read a provider mirror", format!("{}: {error}.", mirror.display()))
            })?);
        }
    }
    Ok(packages)
}

/// Of equal versions, the earlier mirror's is taken.
pub fn newest(
    wanted: &ProviderSource,
    constraints: &Constraints,
    methods: &[Method],
) -> Result<(ProviderSource, Package), Diagnostic> {
    let mut refused = Vec::new();
    for provider in spellings(wanted) {
        let (allowed, others): (Vec<_>, Vec<_>) = offered(&provider, methods)?
            .into_iter()
            .partition(|package| constraints.allows(&package.version));
        if let Some(package) = allowed.into_iter().rev().max_by(|a, b| a.version.cmp(&b.version)) {
            return Ok((provider, package));
        }
        refused.extend(others);
    }
    let what =
        if constraints.is_empty() { "a release".into() } else { format!("a version \"{constraints}\"") };
    Err(not_found(wanted, &what, &refused, "", methods))
}

/// Says where we looked for `what`, and what to do. `advice` applies if there are `others`.
pub fn not_found(
    provider: &ProviderSource,
    what: &str,
    others: &[Package],
    advice: &str,
    methods: &[Method],
) -> Diagnostic {
    let mut detail = format!("No local mirror has {what} of {provider} for {}.", platform());
    let versions: BTreeSet<_> = others.iter().map(|package| &package.version).collect();
    if !versions.is_empty() {
        detail += &format!(
            " Found: {}.{advice}",
            Vec::from_iter(versions.iter().map(ToString::to_string)).join(", ")
        );
    }
    let (mut searched, mut network) = (Vec::new(), None);
    for method in methods.iter().filter(|method| method.serves(provider)) {
        match &method.origin {
            Origin::Directory(mirror) => searched.push(mirror.display().to_string()),
            Origin::Network(name) => network = network.or(Some(name)),
        }
    }
    if !searched.is_empty() {
        detail += &format!(" Searched: {}.", searched.join(", "));
    }
    match network {
        Some(name) => {
            detail += &format!(
                " Downloading ({name}) is not supported yet. Run `tofu init` or `terraform init` here first, or fill a \
                 directory with `tofu providers mirror DIR` and run `trueform init -plugin-dir=DIR`."
            );
        }
        None if searched.is_empty() => {
            detail += " No method in the CLI configuration's provider_installation includes it."
        }
        None => {}
    }
    Diagnostic::error("Provider not found", detail)
}
