//! GitHub's API and its git server, on loopback. Both want the token.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use base64::Engine;
use e2e::Value;

pub const TOKEN: &str = "github_pat_of_the_tests";
/// Valid, but not for the course. To it, GitHub does not admit that anything private exists.
pub const TOKEN_WITHOUT_ACCESS: &str = "github_pat_of_an_outsider";

#[derive(Clone)]
pub struct Request {
    pub target: String,
    pub headers: Vec<(String, String)>,
    pub time: Instant,
}

impl Request {
    pub fn header(&self, name: &str) -> &str {
        self.headers
            .iter()
            .find(|(own, _)| own == name)
            .map_or("", |(_, value)| value)
    }

    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap()
    }

    pub fn page(&self) -> usize {
        self.target
            .split(['?', '&'])
            .find_map(|pair| pair.strip_prefix("page="))
            .map_or(1, |page| page.parse().unwrap())
    }
}

/// A status, header lines and a body.
pub struct Answer(pub u16, pub String, pub Vec<u8>);

impl Answer {
    pub fn json(status: u16, headers: &str, body: Value) -> Self {
        Self(status, headers.into(), body.to_string().into())
    }
}

pub struct Server {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    /// `/git/NAME` is `/srv/repos/NAME`. `api` answers the rest, and is given the server's address.
    pub fn start(api: impl FnMut(&Request, &str) -> Answer + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            requests: Arc::default(),
        };
        let (url, requests, mut api) = (server.url.clone(), server.requests.clone(), api);
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let (request, body) = read(&stream);
                requests.lock().unwrap().push(request.clone());
                let Answer(status, headers, body) = if request.target.starts_with("/git/") {
                    git(&request, &body)
                } else if request.header("authorization") == format!("Bearer {TOKEN}") {
                    api(&request, &url)
                } else if request.header("authorization")
                    == format!("Bearer {TOKEN_WITHOUT_ACCESS}")
                {
                    match request.path().starts_with("/orgs/") {
                        true => Answer::json(200, "", e2e::json!([])),
                        false => Answer::json(404, "", e2e::json!({"message": "Not Found"})),
                    }
                } else {
                    Answer::json(
                        401,
                        "",
                        e2e::json!({"message": format!("Bad credentials: {}", request.header("authorization"))}),
                    )
                };
                let head = format!(
                    "HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {}\r\n{headers}\r\n",
                    body.len()
                );
                let _ = stream.write_all(&[head.as_bytes(), &body].concat());
            }
        });
        server
    }

    pub fn requests(&self, path: &str) -> Vec<Request> {
        self.requests
            .lock()
            .unwrap()
            .iter()
            .filter(|request| request.target.starts_with(path))
            .cloned()
            .collect()
    }
}

fn read(stream: &TcpStream) -> (Request, Vec<u8>) {
    let mut reader = BufReader::new(stream);
    let mut lines = reader
        .by_ref()
        .lines()
        .map(Result::unwrap)
        .take_while(|line| !line.is_empty());
    let target = lines.next().unwrap().split(' ').nth(1).unwrap().into();
    let header = |line: String| {
        line.split_once(": ")
            .map(|(name, value)| (name.to_lowercase(), value.into()))
    };
    let request = Request {
        target,
        headers: lines.filter_map(header).collect(),
        time: Instant::now(),
    };
    let mut body = vec![0; request.header("content-length").parse().unwrap_or(0)];
    reader.read_exact(&mut body).unwrap();
    (request, body)
}

fn git(request: &Request, body: &[u8]) -> Answer {
    let has = |token: &str| {
        let login =
            base64::engine::general_purpose::STANDARD.encode(format!("x-access-token:{token}"));
        request.header("authorization") == format!("Basic {login}")
    };
    let not_found = || {
        Answer(
            404,
            "Content-Type: text/plain\r\n".into(),
            "Repository not found.".into(),
        )
    };
    if has(TOKEN_WITHOUT_ACCESS) {
        return not_found();
    } else if !has(TOKEN) {
        return Answer(
            401,
            "WWW-Authenticate: Basic realm=\"GitHub\"\r\n".into(),
            Vec::new(),
        );
    }
    let mut backend = Command::new("git");
    backend
        .args(["-c", "safe.directory=*", "http-backend"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .envs([
            ("GIT_PROJECT_ROOT", "/srv/repos"),
            ("GIT_HTTP_EXPORT_ALL", "1"),
            ("PATH_INFO", &request.path()["/git".len()..]),
            (
                "QUERY_STRING",
                request
                    .target
                    .split_once('?')
                    .map_or("", |(_, query)| query),
            ),
            (
                "REQUEST_METHOD",
                if body.is_empty() { "GET" } else { "POST" },
            ),
            ("CONTENT_TYPE", request.header("content-type")),
            ("GIT_PROTOCOL", request.header("git-protocol")),
        ]);
    let mut backend = backend.spawn().unwrap();
    backend.stdin.take().unwrap().write_all(body).unwrap();
    let output = backend.wait_with_output().unwrap().stdout;
    let end = output
        .windows(4)
        .position(|window| window == b"\r\n\r\n")
        .unwrap();
    let headers = String::from_utf8_lossy(&output[..end + 2]).into_owned();
    if headers.contains("Status: 404") {
        return not_found();
    }
    Answer(200, headers, output[end + 4..].into())
}
