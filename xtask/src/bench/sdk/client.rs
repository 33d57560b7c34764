//! Just enough gRPC to make one call at a time. It costs next to nothing even unoptimised, so the time
//! of a call is the provider's.

use std::io::{BufReader, Read, Write};
use std::os::unix::net::UnixStream;

use anyhow::{Context, Result, bail};

const DATA: u8 = 0;
const HEADERS: u8 = 1;
const RESET: u8 = 3;
const SETTINGS: u8 = 4;
const PING: u8 = 6;
const GO_AWAY: u8 = 7;
const WINDOW_UPDATE: u8 = 8;
const END_STREAM: u8 = 1;
const ACK: u8 = 1;
const END_HEADERS: u8 = 4;

pub struct Client {
    socket: BufReader<UnixStream>,
    next_stream: u32,
}

/// A call's headers and message, ready to be sent any number of times.
pub struct Call(Vec<u8>, Vec<u8>);

impl Call {
    /// Every text must be shorter than 127 bytes.
    pub fn new(path: &str, message: &[u8]) -> Self {
        let headers = [
            (":method", "POST"),
            (":scheme", "http"),
            (":path", path),
            (":authority", "a"),
            ("content-type", "application/grpc"),
            ("te", "trailers"),
        ];
        let literals = headers.map(|(name, value)| {
            [&[0, name.len() as u8], name.as_bytes(), &[value.len() as u8], value.as_bytes()].concat()
        });
        Self(literals.concat(), [&[0], &(message.len() as u32).to_be_bytes()[..], message].concat())
    }
}

fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    [&(payload.len() as u32).to_be_bytes()[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
}

impl Client {
    pub fn connect(path: &str) -> Result<Self> {
        let mut socket = UnixStream::connect(path)?;
        let window = frame(WINDOW_UPDATE, 0, 0, &(1_u32 << 30).to_be_bytes());
        socket.write_all(
            &[b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", &frame(SETTINGS, 0, 0, &[])[..], &window].concat(),
        )?;
        Ok(Self { socket: BufReader::new(socket), next_stream: 1 })
    }

    /// Returns the reply's message.
    pub fn call(&mut self, Call(headers, message): &Call) -> Result<Vec<u8>> {
        let stream = self.next_stream;
        self.next_stream += 2;
        self.send(
            &[frame(HEADERS, END_HEADERS, stream, headers), frame(DATA, END_STREAM, stream, message)]
                .concat(),
        )?;
        let mut reply = Vec::new();
        loop {
            let mut head = [0; 9];
            self.socket.read_exact(&mut head)?;
            let mut payload = vec![0; u32::from_be_bytes([0, head[0], head[1], head[2]]) as usize];
            self.socket.read_exact(&mut payload)?;
            match (head[3], head[4] & 1) {
                (DATA, _) => reply.extend(payload),
                (HEADERS, END_STREAM) => return Ok(reply.get(5..).context("the call failed")?.into()),
                (SETTINGS, 0) => self.send(&frame(SETTINGS, ACK, 0, &[]))?,
                (PING, 0) => self.send(&frame(PING, ACK, 0, &payload))?,
                (RESET | GO_AWAY, _) => bail!("the provider hung up"),
                _ => {}
            }
        }
    }

    fn send(&mut self, bytes: &[u8]) -> Result<()> {
        Ok(self.socket.get_mut().write_all(bytes)?)
    }
}

/// A protobuf field of fewer than 128 bytes.
pub fn field(number: u8, bytes: &[u8]) -> Vec<u8> {
    [&[number << 3 | 2, bytes.len() as u8], bytes].concat()
}
