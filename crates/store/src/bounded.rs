//! Reading a stored file whole, unless it is absurdly large.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// For a state or a saved plan.
const MAX_BYTES: u64 = 2 << 30;

pub fn read_bounded(path: &Path) -> io::Result<Vec<u8>> {
    read_rest(&File::open(path)?)
}

pub(crate) fn read_rest(file: &File) -> io::Result<Vec<u8>> {
    let too_large = || io::Error::other(format!("it exceeds the limit of {} GiB", MAX_BYTES >> 30));
    let length = Some(file.metadata()?.len()).filter(|length| *length <= MAX_BYTES).ok_or_else(too_large)?;
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(length as usize)?;
    // A pipe does not say how long it is.
    let mut limited = file.take(MAX_BYTES + 1);
    limited.read_to_end(&mut bytes)?;
    if limited.limit() == 0 { Err(too_large()) } else { Ok(bytes) }
}
