//! Finds the broker, checks its certificate and logs in.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use amqprs::connection::{Connection, OpenConnectionArguments};
use amqprs::tls::TlsAdaptor;
use rustls::{ClientConfig, RootCertStore};

use super::broker_url::BrokerUrl;
use crate::process::resolve;

/// Tries each address of the host. amqprs gets only numbers, so it never asks glibc for a name.
pub async fn open(url: &BrokerUrl) -> io::Result<Connection> {
    let (host, port) = (url.host.clone(), url.port);
    let addresses = tokio::task::spawn_blocking(move || resolve::addresses(&host, port)).await??;
    let mut arguments = OpenConnectionArguments::new("", port, &url.user, &url.password);
    arguments.virtual_host(&url.vhost).heartbeat(url.heartbeat);
    if url.tls {
        arguments.tls_adaptor(tls(&url.host)?);
    }
    let mut failures = Vec::new();
    for address in addresses {
        arguments.host(&match address {
            SocketAddr::V4(address) => address.ip().to_string(),
            SocketAddr::V6(address) => format!("[{}]", address.ip()),
        });
        match Connection::open(&arguments).await {
            Ok(connection) => return Ok(connection),
            Err(error) => failures.push(explain(error.to_string())),
        }
    }
    // In a fixed order, so that a rotating DNS answer does not make each failure look new.
    failures.sort();
    failures.dedup();
    Err(io::Error::other(failures.join("; ")))
}

fn tls(host: &str) -> io::Result<TlsAdaptor> {
    let found = rustls_native_certs::load_native_certs();
    let mut authorities = RootCertStore::empty();
    authorities.add_parsable_certificates(found.certs);
    if let (true, Some(error)) = (authorities.is_empty(), found.errors.first()) {
        return Err(io::Error::other(format!(
            "cannot read the certificate authorities: {error}"
        )));
    }
    // It takes ring, the one provider that is built in.
    #[allow(deprecated)]
    let config = ClientConfig::builder()
        .with_root_certificates(authorities)
        .with_no_client_auth();
    Ok(TlsAdaptor::new(Arc::new(config).into(), host.into()))
}

/// amqprs does not ask to be told of a refused login, so RabbitMQ just hangs up.
fn explain(failure: String) -> String {
    let hang_ups = ["peer shutdown", "reset by peer", "close_notify"];
    match hang_ups.iter().any(|words| failure.contains(words)) {
        true => "the broker closed the connection during the login: check the URL's user, password and scheme".into(),
        false => failure,
    }
}
