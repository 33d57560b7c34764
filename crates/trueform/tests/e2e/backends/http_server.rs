//! A server for the `http` backend. OpenTofu uses it too, which shows that it speaks the protocol.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::Value;

/// `user:open sesame`
const AUTHORIZATION: &str = "Basic dXNlcjpvcGVuIHNlc2FtZQ==";

pub struct HttpServer {
    pub url: String,
    contents: Arc<Mutex<Contents>>,
}

#[derive(Default)]
pub struct Contents {
    pub state: Option<String>,
    /// How many have been stored.
    pub versions: usize,
    pub lock: Option<Value>,
    /// A method or `*`, and the status that it gets in place of an answer.
    pub refuses: Option<(&'static str, u16)>,
}

impl HttpServer {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server =
            Self { url: format!("http://{}", listener.local_addr().unwrap()), contents: Arc::default() };
        let contents = server.contents.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let contents = contents.clone();
                std::thread::spawn(move || serve(&stream, &contents));
            }
        });
        server
    }

    pub fn contents(&self) -> MutexGuard<'_, Contents> {
        self.contents.lock().unwrap()
    }
}

fn serve(mut stream: &TcpStream, contents: &Mutex<Contents>) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    let head =
        Vec::from_iter(reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()));
    let Some((request, headers)) = head.split_first() else { return Ok(()) };
    let headers = headers.iter().filter_map(|line| line.split_once(": "));
    let headers: HashMap<_, _> = headers.map(|(name, value)| (name.to_lowercase(), value)).collect();
    let mut body = String::new();
    reader
        .take(headers.get("content-length").map_or(0, |it| it.parse().unwrap()))
        .read_to_string(&mut body)?;
    let words = Vec::from_iter(request.split(' '));
    let (status, body) = match headers.get("authorization") {
        Some(&AUTHORIZATION) => contents.lock().unwrap().answer(words[0], words[1], body),
        _ => (401, String::new()),
    };
    let head = format!(
        "HTTP/1.1 {status} X\r\nConnection: close\r\nLocation: /state\r\nContent-Length: {}",
        body.len()
    );
    stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes())
}

impl Contents {
    fn answer(&mut self, method: &str, target: &str, body: String) -> (u16, String) {
        if let Some((_, status)) = self.refuses.filter(|(refused, _)| ["*", method].contains(refused)) {
            return (status, String::new());
        }
        let note: Value = serde_json::from_str(&body).unwrap_or_default();
        let id = target.split_once("?ID=").map(|(_, id)| id).or(note["ID"].as_str());
        let other = self.lock.as_ref().filter(|lock| method == "LOCK" || lock["ID"].as_str() != id);
        match (method, other) {
            ("GET", _) => return self.state.clone().map_or((404, String::new()), |state| (200, state)),
            (_, Some(lock)) => return (423, lock.to_string()),
            ("POST", _) => (self.state, self.versions) = (Some(body), self.versions + 1),
            ("LOCK", _) => self.lock = Some(note),
            ("UNLOCK", _) => self.lock = None,
            _ => return (405, String::new()),
        }
        (200, String::new())
    }
}
