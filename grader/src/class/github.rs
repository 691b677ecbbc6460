//! A client for GitHub's REST API, which follows its rules for paging, rate limits and retries.

use std::cell::{Cell, LazyCell};
use std::net::IpAddr;
use std::time::Duration;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use ureq::config::{Config, RedirectAuthHeaders};
use ureq::http::{HeaderMap, Uri};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::unversioned::resolver::{ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{DefaultConnector, NextTimeout};

use super::progress::Progress;
use super::token::{TOKEN_VARIABLE, Token};
use crate::process::interrupt;
use crate::support::error::{Context, Error, Result};

const RETRIES: u32 = 3;
const TIMEOUT: Duration = Duration::from_secs(30);
/// The primary limit starts anew each hour.
const LONGEST_WAIT: Duration = Duration::from_secs(65 * 60);
const MOST_PAGES: usize = 1000;
/// As many as ureq has room for.
const MOST_ADDRESSES: usize = 16;

/// Where the API is.
pub struct Address {
    base: String,
    origin: String,
}

impl Address {
    pub fn public() -> Self {
        Self::parse("https://api.github.com").expect("the address is valid")
    }

    pub fn parse(url: &str) -> Result<Self, &'static str> {
        const EXPECTED: &str =
            "github_api_url must be an address such as https://github.example.edu/api/v3";
        let base = url.trim().trim_end_matches('/');
        let uri: Uri = base.parse().map_err(|_| EXPECTED)?;
        let authority = uri
            .authority()
            .filter(|authority| !authority.as_str().contains('@'))
            .ok_or(EXPECTED)?;
        let host = authority.host().trim_matches(['[', ']']);
        let is_loopback = host == "localhost"
            || host
                .parse()
                .is_ok_and(|address: IpAddr| address.is_loopback());
        match uri.scheme_str() {
            Some("http") if !is_loopback => {
                Err("github_api_url must start with https, to keep the token secret")
            }
            Some(scheme @ ("http" | "https")) => Ok(Self {
                base: base.into(),
                origin: format!("{scheme}://{authority}"),
            }),
            _ => Err(EXPECTED),
        }
    }

    /// The one server that git may show the token to.
    pub fn git_origin(&self) -> String {
        let is_hosted =
            self.origin == "https://api.github.com" || self.origin.ends_with(".ghe.com");
        if is_hosted {
            self.origin.replacen("//api.", "//", 1)
        } else {
            self.origin.clone()
        }
    }
}

pub struct Api<'a> {
    /// Made on first use, since that reads the system's certificates.
    agent: LazyCell<ureq::Agent>,
    address: &'a Address,
    token: &'a Token,
    progress: &'a Progress,
    /// Set when an answer used up the rate limit.
    pause: Cell<Option<Duration>>,
}

struct Answer {
    status: u16,
    headers: HeaderMap,
    body: String,
}

impl<'a> Api<'a> {
    pub fn new(address: &'a Address, token: &'a Token, progress: &'a Progress) -> Self {
        Self {
            agent: LazyCell::new(agent),
            address,
            token,
            progress,
            pause: Cell::new(None),
        }
    }

    pub fn has_token(&self) -> bool {
        self.token.secret().is_some()
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.decode(
            path,
            &self.request(path, &format!("{}{path}", self.address.base))?,
        )
    }

    /// All pages of a list: by `Link` headers or, from a server that sends none, until a page adds nothing.
    pub fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        let numbered =
            |page: usize| format!("{}{path}?per_page=100&page={page}", self.address.base);
        let (mut items, mut url, mut previous, mut linked) =
            (Vec::new(), numbered(1), String::new(), false);
        for page in 1..=MOST_PAGES {
            let answer = self.request(path, &url)?;
            let found: Vec<T> = self.decode(path, &answer)?;
            if found.is_empty() || answer.body == previous {
                return Ok(items);
            }
            items.extend(found);
            let links = header(&answer.headers, "link");
            linked |= links.is_some();
            url = match links.and_then(next_link) {
                Some(next) if next.starts_with(&format!("{}/", self.address.origin)) => next.into(),
                Some(_) => {
                    return Err(Error::Fault(format!(
                        "the next page of {path} is on another server"
                    )));
                }
                None if linked => return Ok(items),
                None => numbered(page + 1),
            };
            previous = answer.body;
        }
        Err(Error::Fault(format!(
            "{path} has more than {MOST_PAGES} pages"
        )))
    }

    fn decode<T: DeserializeOwned>(&self, path: &str, answer: &Answer) -> Result<T> {
        let decoded = serde_json::from_str(&answer.body)
            .map_err(|cause| self.token.redact(&cause.to_string()));
        decoded.or_fault(format_args!("cannot understand GitHub's answer for {path}"))
    }

    fn request(&self, path: &str, url: &str) -> Result<Answer> {
        if let Some(pause) = self.pause.take() {
            self.wait(pause, "GitHub's rate limit is used up")?;
        }
        let mut attempt = 0;
        loop {
            let (problem, delay) = match self.send(url) {
                Ok(answer) if answer.status == 200 => {
                    self.pause.set(until_reset(&answer.headers));
                    return Ok(answer);
                }
                Ok(answer) => (explain(path, &answer), retry_delay(&answer, attempt)),
                Err(cause) if cause.to_string().contains("invalid peer certificate") => (
                    format!(
                        "cannot trust {}: {cause}; if it has an authority of its own, add that to the system's or name its file in SSL_CERT_FILE",
                        self.address.origin
                    ),
                    None,
                ),
                Err(cause) => (
                    format!("cannot reach {}: {cause}", self.address.origin),
                    Some(backoff(1, attempt)),
                ),
            };
            let problem = self.token.redact(&problem);
            match delay {
                Some(delay) if attempt < RETRIES => self.wait(delay, &problem)?,
                _ => return Err(Error::Fault(problem)),
            }
            attempt += 1;
        }
    }

    fn wait(&self, delay: Duration, problem: &str) -> Result<()> {
        if delay > LONGEST_WAIT {
            return Err(Error::Fault(format!(
                "{problem}; try again in {} minutes",
                delay.as_secs() / 60
            )));
        }
        self.progress
            .say(format!("{problem}; trying again in {} s", delay.as_secs()));
        interrupt::sleep(delay)
    }

    fn send(&self, url: &str) -> Result<Answer, ureq::Error> {
        let mut request = self
            .agent
            .get(url)
            .header("Accept", "application/vnd.github+json")
            .header("X-GitHub-Api-Version", "2022-11-28");
        if let Some(token) = self.token.secret() {
            request = request.header("Authorization", format!("Bearer {token}"));
        }
        let (head, mut body) = request.call()?.into_parts();
        Ok(Answer {
            status: head.status.as_u16(),
            headers: head.headers,
            body: body.read_to_string()?,
        })
    }
}

fn agent() -> ureq::Agent {
    // ring has no post-quantum key exchange, but it builds far faster than aws-lc. A second call changes nothing.
    #[allow(deprecated)]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let config = ureq::Agent::config_builder()
        .http_status_as_error(false)
        .timeout_global(Some(TIMEOUT))
        .redirect_auth_headers(RedirectAuthHeaders::SameHost)
        .tls_config(TlsConfig::builder().root_certs(authorities()).build())
        .user_agent(concat!("grader/", env!("CARGO_PKG_VERSION")));
    ureq::Agent::with_parts(config.build(), DefaultConnector::new(), SystemResolver)
}

/// The public ones, and those that the system or git is told to trust, such as a campus's own.
fn authorities() -> RootCerts {
    let of_git = std::env::var_os("GIT_SSL_CAINFO").map(std::path::PathBuf::from);
    rustls_native_certs::load_native_certs()
        .certs
        .iter()
        .chain(&rustls_native_certs::load_certs_from_paths(of_git.as_deref(), None).certs)
        .chain(webpki_root_certs::TLS_SERVER_ROOT_CERTS)
        .map(|certificate| Certificate::from_der(certificate).to_owned())
        .into()
}

#[derive(Debug)]
struct SystemResolver;

impl Resolver for SystemResolver {
    fn resolve(
        &self,
        uri: &Uri,
        _: &Config,
        _: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let port = uri
            .port_u16()
            .unwrap_or(if uri.scheme_str() == Some("http") {
                80
            } else {
                443
            });
        let found = crate::process::resolve::addresses(
            uri.host().unwrap_or_default().trim_matches(['[', ']']),
            port,
        )?;
        let mut addresses = self.empty();
        found
            .into_iter()
            .take(MOST_ADDRESSES)
            .for_each(|address| addresses.push(address));
        Ok(addresses)
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn next_link(links: &str) -> Option<&str> {
    links
        .split('<')
        .filter_map(|link| link.split_once('>'))
        .find(|(_, rest)| rest.contains("rel=\"next\""))
        .map(|(url, _)| url)
}

fn backoff(first_seconds: u64, attempt: u32) -> Duration {
    Duration::from_secs(first_seconds << attempt)
}

fn until_reset(headers: &HeaderMap) -> Option<Duration> {
    header(headers, "x-ratelimit-remaining").filter(|left| *left == "0")?;
    let reset: u64 = header(headers, "x-ratelimit-reset")?.parse().ok()?;
    Some(Duration::from_secs(
        reset
            .saturating_sub(Timestamp::now().as_second().unsigned_abs())
            .saturating_add(1),
    ))
}

/// How long to wait before asking again; `None` where that would not help.
fn retry_delay(answer: &Answer, attempt: u32) -> Option<Duration> {
    let asked = header(&answer.headers, "retry-after")
        .and_then(|seconds| seconds.parse().ok())
        .map(Duration::from_secs);
    let is_limited = answer.status == 429 || answer.body.to_lowercase().contains("rate limit");
    match answer.status {
        403 | 429 => asked
            .or(until_reset(&answer.headers))
            .or(is_limited.then(|| backoff(60, attempt))),
        500 | 502..=504 => asked.or(Some(backoff(1, attempt))),
        _ => None,
    }
}

fn explain(path: &str, answer: &Answer) -> String {
    let body: serde_json::Value = serde_json::from_str(&answer.body).unwrap_or_default();
    let said = body["message"]
        .as_str()
        .map(|message| format!(" ({message:.200})"))
        .unwrap_or_default();
    let fix = match answer.status {
        401 => format!("; the token in {TOKEN_VARIABLE} or github_pat is wrong or has expired"),
        404 | 410 if path.starts_with("/orgs/") => {
            "; check the organisation's name and the token's access to it".into()
        }
        404 | 410 => {
            "; check that the token is an administrator's of the classroom. If GitHub Classroom no longer serves it, use github, roster or classroom_export"
                .into()
        }
        _ => String::new(),
    };
    format!("GitHub answered {} for {path}{said}{fix}", answer.status)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn delay(
        status: u16,
        headers: &[(&'static str, &str)],
        body: &str,
        attempt: u32,
    ) -> Option<u64> {
        let headers = headers
            .iter()
            .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
            .collect();
        retry_delay(
            &Answer {
                status,
                headers,
                body: body.into(),
            },
            attempt,
        )
        .map(|delay| delay.as_secs())
    }

    #[test]
    fn waits_are_those_that_github_documents() {
        let reset = (Timestamp::now().as_second() + 1000).to_string();
        let used_up = [
            ("x-ratelimit-remaining", "0"),
            ("x-ratelimit-reset", reset.as_str()),
        ];
        assert_eq!(
            delay(429, &[("retry-after", "7"), used_up[0], used_up[1]], "", 0),
            Some(7)
        );
        assert!((900..=1001).contains(&delay(403, &used_up, "", 0).unwrap()));
        assert_eq!(
            delay(403, &[], "You have exceeded a secondary rate limit", 0),
            Some(60)
        );
        assert_eq!(delay(429, &[], "", 2), Some(240));
        assert_eq!(delay(502, &[], "", 1), Some(2));
        assert_eq!(
            delay(
                403,
                &[("x-ratelimit-remaining", "9"), used_up[1]],
                "Forbidden",
                0
            ),
            None
        );
        assert_eq!(delay(404, &[], "", 0), None);
    }

    #[test]
    fn the_token_is_for_one_server() {
        let git_origin = |url| Address::parse(url).map(|address| address.git_origin());
        assert_eq!(Address::public().git_origin(), "https://github.com");
        assert_eq!(
            git_origin("https://git.example.edu/api/v3/").unwrap(),
            "https://git.example.edu"
        );
        assert_eq!(
            git_origin("https://api.example.edu/api/v3").unwrap(),
            "https://api.example.edu"
        );
        assert_eq!(
            git_origin("https://api.school.ghe.com").unwrap(),
            "https://school.ghe.com"
        );
        assert_eq!(
            git_origin("http://127.0.0.1:8080").unwrap(),
            "http://127.0.0.1:8080"
        );
        assert!(
            git_origin("http://git.example.edu").is_err() && git_origin("git.example.edu").is_err()
        );
    }

    #[test]
    fn the_next_link_is_picked_from_among_others() {
        let links = r#"<https://h/r?page=1>; rel="prev", <https://h/r?a=1,2&page=3>; rel="next", <https://h/r>; rel="last""#;
        assert_eq!(next_link(links), Some("https://h/r?a=1,2&page=3"));
        assert_eq!(next_link(r#"<https://h/r?page=1>; rel="first""#), None);
    }
}
