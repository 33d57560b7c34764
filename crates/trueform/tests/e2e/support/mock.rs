//! An HTTP server on this machine, for what the real servers cannot be made to do.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

#[derive(Clone)]
pub struct Request {
    pub method: String,
    pub path: String,
    pub body: String,
    headers: Vec<String>,
}

pub struct Server {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    /// `answer` gives the status and the body.
    pub fn start(answer: impl Fn(&Request) -> (u16, String) + Send + Sync + 'static) -> Self {
        Self::with_bytes(move |request| {
            let (status, body) = answer(request);
            let kind = if body.starts_with('{') { "content-type: application/json\r\n" } else { "" };
            (kind.to_owned(), status, body.into_bytes())
        })
    }

    /// Sends each request on to the same path at `url`.
    pub fn redirecting_to(url: &str) -> Self {
        let url = url.to_owned();
        Self::with_bytes(move |request| (format!("location: {url}{}\r\n", request.path), 307, Vec::new()))
    }

    /// `answer` first gives whole lines of headers.
    pub fn with_bytes(answer: impl Fn(&Request) -> (String, u16, Vec<u8>) + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server =
            Self { url: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let (requests, answer) = (server.requests.clone(), Arc::new(answer));
        std::thread::spawn(move || {
            for mut stream in listener.incoming().map_while(Result::ok) {
                let (requests, answer) = (requests.clone(), answer.clone());
                std::thread::spawn(move || {
                    let request = read(&stream)?;
                    let (headers, status, body) = answer(&request);
                    requests.lock().unwrap().push(request);
                    let length = body.len();
                    let head = format!(
                        "HTTP/1.1 {status} -\r\n{headers}content-length: {length}\r\nconnection: close\r\n\r\n"
                    );
                    stream.write_all(&[head.into_bytes(), body].concat()).ok()
                });
            }
        });
        server
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

fn read(stream: &TcpStream) -> Option<Request> {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> =
        reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length =
        head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length:")?.trim().parse().ok());
    let mut body = String::new();
    reader.take(length.unwrap_or(0)).read_to_string(&mut body).ok()?;
    let mut words = head.first()?.split(' ').map(String::from);
    Some(Request { method: words.next()?, path: words.next()?, body, headers: head[1..].to_vec() })
}

impl Request {
    /// Passes it on to the server at `url`, as a gateway would. The reply loses its headers.
    pub fn forward(&self, url: &str) -> (u16, String) {
        let mut stream = TcpStream::connect(url.trim_start_matches("http://")).unwrap();
        let headers = self.headers.iter().filter(|line| !line.to_lowercase().starts_with("connection:"));
        let headers: String = headers.map(|line| format!("{line}\r\n")).collect();
        // An HTTP/1.0 reply is not chunked, and ends with its connection.
        write!(stream, "{} {} HTTP/1.0\r\n{headers}\r\n{}", self.method, self.path, self.body).unwrap();
        let mut reply = String::new();
        stream.read_to_string(&mut reply).unwrap();
        let (head, body) = reply.split_once("\r\n\r\n").unwrap();
        (head.split(' ').nth(1).unwrap().parse().unwrap(), body.to_owned())
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        let mut pairs = self.headers.iter().filter_map(|line| line.split_once(": "));
        pairs.find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }

    /// A field of a form.
    pub fn field(&self, name: &str) -> Option<String> {
        let encoded = self.body.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))?;
        let mut parts = encoded.split('%');
        let mut bytes = parts.next()?.as_bytes().to_vec();
        for part in parts {
            bytes.push(u8::from_str_radix(&part[..2], 16).unwrap());
            bytes.extend(part[2..].bytes());
        }
        String::from_utf8(bytes).ok()
    }
}
