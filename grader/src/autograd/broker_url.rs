//! The broker's URL. amqprs has a reader too, but that leaves `%2F` undecoded and panics on some queries.

use percent_encoding::percent_decode_str;

const HEARTBEAT: u16 = 60;

/// It has no `Debug`, so that the password cannot reach a log.
pub struct BrokerUrl {
    pub tls: bool,
    pub user: String,
    pub password: String,
    pub host: String,
    pub port: u16,
    pub vhost: String,
    /// In seconds, and at least 2: amqprs pauses for half of it, rounded down, between two heartbeats.
    pub heartbeat: u16,
}

impl BrokerUrl {
    /// An error quotes nothing, since any part of a mistyped URL may be the password.
    pub fn parse(url: &str) -> Result<Self, &'static str> {
        let (scheme, rest) = cut(url.trim(), "://");
        let (tls, usual_port) = match scheme.to_ascii_lowercase().as_str() {
            "amqp" => (false, 5672),
            "amqps" => (true, 5671),
            _ => return Err("the URL does not start with amqp:// or amqps://"),
        };
        let (rest, query) = cut(cut(rest, "#").0, "?");
        let (authority, vhost) = cut(rest, "/");
        let (login, address) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (user, password) = cut(login, ":");
        let (host, port) = match address.strip_prefix('[') {
            Some(rest) => {
                let (host, rest) = rest.split_once(']').ok_or("the host lacks its ]")?;
                (host, rest.strip_prefix(':').unwrap_or(rest))
            }
            None => cut(address, ":"),
        };
        // The standard reads a final slash as a virtual host with no name. autograd read it as the default one.
        let vhost = decode(vhost, "/")?;
        if vhost.len() > 255 {
            return Err("the virtual host has more than 255 bytes");
        }
        Ok(Self {
            tls,
            user: decode(user, "guest")?,
            password: decode(password, "guest")?,
            host: decode(host, "localhost")?,
            port: match port {
                "" => usual_port,
                _ => port.parse().or(Err("invalid port number"))?,
            },
            vhost,
            heartbeat: heartbeat(query)?,
        })
    }

    pub fn address(&self) -> String {
        match self.host.contains(':') {
            true => format!("[{}]:{}", self.host, self.port),
            false => format!("{}:{}", self.host, self.port),
        }
    }
}

fn cut<'a>(text: &'a str, separator: &str) -> (&'a str, &'a str) {
    text.split_once(separator).unwrap_or((text, ""))
}

fn decode(part: &str, default: &str) -> Result<String, &'static str> {
    percent_decode_str(if part.is_empty() { default } else { part })
        .decode_utf8()
        .map(String::from)
        .or(Err("the URL's percent-encoding is not UTF-8"))
}

fn heartbeat(query: &str) -> Result<u16, &'static str> {
    let given = query
        .split('&')
        .find_map(|option| option.strip_prefix("heartbeat="));
    match given.map(str::parse::<u16>) {
        None | Some(Ok(0)) => Ok(HEARTBEAT),
        Some(Ok(seconds)) => Ok(seconds.max(2)),
        Some(Err(_)) => Err("heartbeat must be a number of seconds"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_part_is_decoded_or_has_its_default() {
        for (text, parts) in [
            ("amqp://", "false guest guest localhost:5672 / 60"),
            ("amqps://mq/", "true guest guest mq:5671 / 60"),
            (
                "amqp://a%40b:p%2F:@s@mq:1/%2Fv",
                "false a@b p/:@s mq:1 /v 60",
            ),
            (
                "amqp://u@[::1]:2/v?x&heartbeat=9",
                "false u guest [::1]:2 v 9",
            ),
            ("amqp://mq?heartbeat=0", "false guest guest mq:5672 / 60"),
            ("amqp://mq?heartbeat=1", "false guest guest mq:5672 / 2"),
        ] {
            let url = BrokerUrl::parse(text).unwrap();
            let found = format!(
                "{} {} {} {} {} {}",
                url.tls,
                url.user,
                url.password,
                url.address(),
                url.vhost,
                url.heartbeat
            );
            assert_eq!(found, parts);
        }
    }

    #[test]
    fn a_malformed_url_is_refused() {
        let long = format!("amqp://mq/{}", "v".repeat(256));
        for text in [
            "mq:5672",
            "http://mq",
            "amqp://u:pass/word@mq",
            "amqp://[::1",
            "amqp://mq/%ff",
            "amqp://mq?heartbeat=soon",
            &long,
        ] {
            assert!(BrokerUrl::parse(text).is_err(), "{text}");
        }
    }
}
