//! One table per provider.

pub mod aws;
mod helm;
mod kubernetes;

use trueform_address::ProviderSource;

use crate::table::{Platform, Table};

const GENERAL: Table = Table {
    platform: Platform::Unfamiliar,
    look_ups: &[],
    witnesses: &[],
    harmless: &[],
    premature: &[],
    refused: &[],
    unbound: &[],
    tags: &["tags_all", "effective_labels", "labels", "tags"],
    controller_tags: &[],
    owners: None,
};

/// Their objects live in the state or in local files.
const SELF_CONTAINED: Table =
    Table { platform: Platform::NoOutsideWorld, harmless: &["*"], tags: &[], ..GENERAL };

pub fn of(source: &ProviderSource) -> &'static Table {
    // The host may be a mirror's, but under another namespace it is another provider.
    if !matches!(&*source.namespace, "hashicorp" | "opentofu") {
        return &GENERAL;
    }
    match &*source.name {
        "aws" => &aws::TABLE,
        "helm" => &helm::TABLE,
        "kubernetes" => &kubernetes::TABLE,
        "archive" | "cloudinit" | "external" | "http" | "local" | "null" | "random" | "template" | "time"
        | "tls" => &SELF_CONTAINED,
        _ => &GENERAL,
    }
}
