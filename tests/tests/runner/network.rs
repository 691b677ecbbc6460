//! Nothing is sent to any address, nor to a Unix socket of the caller's.

use std::net::{TcpListener, TcpStream, UdpSocket};
use std::os::fd::AsFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};
use std::process::Stdio;

use e2e::{Host, World, json, on, on_emulated, sys, wait_until};

use crate::fixtures::*;

/// Checks that `probe send ROUTE ADDRESS` reaches the listener without the sandbox, and only then.
#[track_caller]
fn unreachable(w: &World, options: &[&str], route: &str, address: &str, listener: impl AsFd) {
    let script = format!("probe send {route} {address}");
    let report = attempt(w, options, &script);
    assert!(!is_readable(&listener), "it arrived: {report}");
    w.sh(&script).ok();
    wait_until("the control arrives", || is_readable(&listener));
}

/// Addresses of Unix sockets: in a hidden, a closed, a readable and a shared place, and an abstract one.
fn callers_addresses(w: &World) -> Vec<String> {
    let folders = [w.home, "/run/munge", "/opt/service", "/tmp", "/dev/shm"];
    folders
        .iter()
        .map(|folder| format!("{}/socket", w.mkdir(folder)))
        .chain(["@bus".into()])
        .collect()
}

fn listen<T>(w: &World, address: &str, bind: fn(&SocketAddr) -> std::io::Result<T>) -> T {
    if let Some(name) = address.strip_prefix('@') {
        return bind(&SocketAddr::from_abstract_name(name).unwrap()).unwrap();
    }
    let _ = std::fs::remove_file(address);
    let listener = bind(&SocketAddr::from_pathname(address).unwrap()).unwrap();
    w.chown(w.chmod(address, 0o600), w.uid);
    listener
}

#[test]
fn the_callers_stream_sockets_are_out_of_reach() {
    on(Host::WORKING, |w| {
        for address in callers_addresses(w) {
            // Whether a stranger may use an abstract socket is for its server to decide, by the stranger's uid.
            if !(address.starts_with('@') && w.host.is_root()) {
                unreachable(
                    w,
                    &[],
                    "stream",
                    &address,
                    listen(w, &address, UnixListener::bind_addr),
                );
            }
        }
        let link = w.symlink("/tmp/socket", "link");
        unreachable(
            w,
            &[],
            "stream",
            &link,
            listen(w, "/tmp/socket", UnixListener::bind_addr),
        );
    });
}

#[test]
fn the_callers_datagram_sockets_are_out_of_reach() {
    on(Host::WORKING, |w| {
        for address in callers_addresses(w)
            .iter()
            .filter(|address| !(address.starts_with('@') && w.host.is_root()))
        {
            for route in [
                "datagram",
                "pair-sendto",
                "pair-sendmsg",
                "pair-sendmmsg",
                "pair-connect",
            ] {
                unreachable(
                    w,
                    &[],
                    route,
                    address,
                    listen(w, address, UnixDatagram::bind_addr),
                );
            }
        }
    });
}

#[test]
fn a_socket_of_the_callers_in_an_open_path_is_out_of_reach() {
    on(Host::WORKING, |w| {
        for (option, folder) in [
            ("--workdir", e2e::WORK),
            ("--ro", "/srv/data"),
            ("--rw", "/srv/out"),
        ] {
            let address = format!("{}/agent", w.mkdir(folder));
            unreachable(
                w,
                &[option, folder],
                "stream",
                &address,
                listen(w, &address, UnixListener::bind_addr),
            );
            let log = listen(w, &address, UnixDatagram::bind_addr);
            unreachable(w, &[option, folder], "pair-sendto", &address, log);
        }
    });
}

#[test]
fn opening_the_network_does_not_open_the_callers_sockets() {
    on(Host::WORKING, |w| {
        let agent = listen(w, "/tmp/agent", UnixListener::bind_addr);
        unreachable(w, &["--net", "host"], "stream", "/tmp/agent", agent);
    });
}

#[test]
fn neither_ipv6_nor_fast_open_gets_through() {
    on_emulated(Host::WORKING, |w| {
        let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
        unreachable(
            w,
            &[],
            "fast-open",
            &tcp.local_addr().unwrap().to_string(),
            tcp,
        );
        // A kernel without IPv6 has nothing to get through.
        if let (Ok(tcp), Ok(udp)) = (TcpListener::bind("[::1]:0"), UdpSocket::bind("[::1]:0")) {
            unreachable(w, &[], "tcp", &tcp.local_addr().unwrap().to_string(), tcp);
            unreachable(w, &[], "udp", &udp.local_addr().unwrap().to_string(), udp);
        }
    });
}

#[test]
fn nobody_outside_can_connect_to_it() {
    on_emulated(Host::WORKING, |w| {
        for (options, reachable) in [(["--net", "none"], false), (["--net", "host"], true)] {
            let mut run = w
                .runner(&options, &["probe", "serve", "127.0.0.1:4000"])
                .stdin(Stdio::piped())
                .spawn();
            wait_until("it listens or fails", || {
                std::fs::remove_file("listening").is_ok() || !run.is_alive()
            });
            assert_eq!(TcpStream::connect("127.0.0.1:4000").is_ok(), reachable);
            run.wait().json().has(json!({"status": "exited"}));
        }
    });
}

#[test]
fn net_host_reaches_the_hosts_listeners() {
    on(Host::WORKING, |w| {
        let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
        let report = w
            .runner(
                &["--net", "host"],
                &[
                    "probe",
                    "send",
                    "tcp",
                    &tcp.local_addr().unwrap().to_string(),
                ],
            )
            .json();
        report.has(json!({"exit_code": 0}));
        wait_until("it arrives", || is_readable(&tcp));
    });
}

#[test]
fn loopback_reaches_itself_on_a_host_with_no_other_interface() {
    on_emulated(Host::WORKING, |w| {
        output(w.runner(
            &["--net", "loopback"],
            &["probe", "talk", "tcp", "127.0.0.1:0"],
        ));
    });
}

#[test]
fn only_net_host_puts_anything_on_the_wire() {
    on_emulated(Host::WORKING, |w| {
        let mut wire = sys::network_card("eth0", [192, 0, 2, 1]).unwrap();
        let send = ["probe", "send", "udp", "192.0.2.2:9"];
        w.runner(&[], &send).json().has(json!({"status": "exited"}));
        let report = w.runner(&["--net", "loopback"], &send).json();
        if report["status"] == "exited" {
            output(w.runner(
                &["--net", "loopback"],
                &["probe", "talk", "tcp", "127.0.0.1:0"],
            ));
        } else {
            assert!(!w.host.has_mounts(), "{report}");
            refused(&report, "--net host");
        }
        assert!(!available(&mut wire).contains("LEAK"));
        output(w.runner(&["--net", "host"], &send));
        wait_until("the control is on the wire", || {
            available(&mut wire).contains("LEAK")
        });
    });
}
