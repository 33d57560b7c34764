//! Reading a file whole, unless it is absurdly large.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

#[derive(Clone, Copy)]
pub enum Limit {
    /// For what people write: configuration, variables, manifests and settings.
    Written,
    /// For what grows with the infrastructure: a state, a saved plan or a ledger.
    Stored,
}

impl Limit {
    fn bytes(self) -> u64 {
        match self {
            Self::Written => 64 << 20,
            Self::Stored => 2 << 30,
        }
    }

    fn exceeded(self) -> io::Error {
        io::Error::other(match self {
            Self::Written => format!("it exceeds the limit of {} MiB. Split it", self.bytes() >> 20),
            Self::Stored => format!("it exceeds the limit of {} GiB", self.bytes() >> 30),
        })
    }

    pub fn read(self, path: impl AsRef<Path>) -> io::Result<Vec<u8>> {
        self.read_file(&File::open(path)?)
    }

    pub fn read_to_string(self, path: impl AsRef<Path>) -> io::Result<String> {
        let text = String::from_utf8(self.read(path)?);
        text.map_err(|_| io::Error::new(io::ErrorKind::InvalidData, "it is not valid UTF-8"))
    }

    /// From where the handle stands.
    pub fn read_file(self, file: &File) -> io::Result<Vec<u8>> {
        let length = Some(file.metadata()?.len()).filter(|length| *length <= self.bytes());
        self.fill(Vec::with_capacity(length.ok_or_else(|| self.exceeded())? as usize), file)
    }

    pub fn read_stream(self, stream: impl Read) -> io::Result<Vec<u8>> {
        self.fill(Vec::new(), stream)
    }

    /// A pipe or a device does not say how long it is.
    fn fill(self, mut bytes: Vec<u8>, mut stream: impl Read) -> io::Result<Vec<u8>> {
        stream.by_ref().take(self.bytes()).read_to_end(&mut bytes)?;
        let is_cut = bytes.len() as u64 == self.bytes() && stream.read(&mut [0])? > 0;
        if is_cut { Err(self.exceeded()) } else { Ok(bytes) }
    }
}
