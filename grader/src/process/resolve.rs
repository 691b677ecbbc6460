//! Looks up host names.

use std::io;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};

use super::program::Program;

/// Asks `getent`, because a static glibc crashes in some modules that `/etc/nsswitch.conf` may name, such as `sss`.
pub fn addresses(host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
    if let Ok(address) = host.parse::<IpAddr>() {
        return Ok(vec![(address, port).into()]);
    }
    let listing = match Program::new("getent").args(["--", "ahosts", host]).output() {
        Ok(output) => output.stdout,
        // A system without getent has no such modules either.
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            return Ok((host, port).to_socket_addrs()?.collect());
        }
        Err(error) => return Err(error),
    };
    let address = |line: &str| {
        Some(SocketAddr::new(
            line.split_whitespace().next()?.parse().ok()?,
            port,
        ))
    };
    let mut found: Vec<_> = String::from_utf8_lossy(&listing)
        .lines()
        .filter_map(address)
        .collect();
    found.dedup();
    if found.is_empty() {
        Err(io::Error::other(format!(
            "cannot find the address of {host}"
        )))
    } else {
        Ok(found)
    }
}
