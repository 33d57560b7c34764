//! YAML, as the peers read and write it.

mod decode;
mod encode;
mod scalar;

pub(super) use decode::decode;
pub(super) use encode::encode;

/// What the standard tags, written `!!name`, start with.
const TAG_PREFIX: &str = "tag:yaml.org,2002:";
