//! A stand-in for the Hugging Face hub, on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};

use super::Home;

pub struct Hub {
    address: SocketAddr,
    requests: Arc<Mutex<Vec<Request>>>,
}

/// A request's line and headers, in lowercase.
#[derive(Clone)]
pub struct Request(pub String);

pub struct Response {
    pub status: &'static str,
    /// The connection ends early if the body is shorter than this.
    pub length: usize,
    pub body: Vec<u8>,
    /// Whether the connection stays open and silent after the body.
    pub stalls: bool,
}

impl Hub {
    /// The hub answers HEAD well, and each GET with what `respond` returns.
    pub fn start(respond: impl Fn(&Request) -> Response + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let hub = Self {
            address: listener.local_addr().unwrap(),
            requests: Arc::default(),
        };

        let requests = hub.requests.clone();
        std::thread::spawn(move || {
            let mut stalled = Vec::new();
            for mut stream in listener.incoming().flatten() {
                let request = Request::read(&stream);
                requests.lock().unwrap().push(request.clone());
                let response = if request.is_get() {
                    respond(&request)
                } else {
                    Response::whole("200 OK", "")
                };

                stream.write_all(&response.bytes()).ok();
                if response.stalls {
                    stalled.push(stream);
                }
            }
        });
        hub
    }

    /// Returns `models pull`, aimed at this hub.
    pub fn pull(&self, home: &Home) -> Command {
        let mut pull = home.command("models pull");
        pull.env("HF_ENDPOINT", format!("http://{}", self.address))
            .env("HF_HUB_DOWNLOAD_TIMEOUT", "3")
            .env("NO_PROXY", "127.0.0.1")
            .env_remove("HF_HUB_OFFLINE");
        pull
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    /// Returns the byte from which each GET asked for the file.
    pub fn offsets(&self, file: &str) -> Vec<usize> {
        let mut requests = self.requests();
        requests.retain(|request| request.is_get() && request.0.contains(file));
        requests.iter().map(Request::offset).collect()
    }
}

impl Request {
    fn read(stream: &TcpStream) -> Self {
        let lines = BufReader::new(stream).lines().map_while(Result::ok);
        let lines: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
        Self(lines.join("\n").to_lowercase())
    }

    fn is_get(&self) -> bool {
        self.0.starts_with("get")
    }

    pub fn offset(&self) -> usize {
        let Some((_, range)) = self.0.split_once("range: bytes=") else {
            return 0;
        };
        range.split_once('-').unwrap().0.parse().unwrap()
    }
}

impl Response {
    pub fn whole(status: &'static str, body: impl AsRef<[u8]>) -> Self {
        Self {
            status,
            length: body.as_ref().len(),
            body: body.as_ref().to_vec(),
            stalls: false,
        }
    }

    /// Returns the part of the file that the request asks for.
    pub fn rest_of(file: &[u8], request: &Request) -> Self {
        match request.offset() {
            0 => Self::whole("200 OK", file),
            offset => Self::whole("206 Partial Content", &file[offset..]),
        }
    }

    pub fn dropped_after(mut self, bytes: usize) -> Self {
        self.body.truncate(bytes);
        self
    }

    fn bytes(&self) -> Vec<u8> {
        let head = format!(
            "HTTP/1.1 {}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
            self.status, self.length
        );
        [head.as_bytes(), &self.body].concat()
    }
}
