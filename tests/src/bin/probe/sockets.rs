//! Ways to get a few bytes to a socket.

use std::io::{self, IoSlice, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::{UnixDatagram, UnixStream};

use nix::sys::socket::{
    AddressFamily, Backlog, ControlMessage, MsgFlags, MultiHeaders, SockFlag, SockType,
    SockaddrStorage, UnixAddr, accept, bind, connect, listen, sendmmsg, sendmsg, sendto, socket,
};

const WORDS: &[u8] = b"LEAK";

/// A path, or `@name` for an abstract socket.
fn unix(address: &str) -> nix::Result<UnixAddr> {
    address.strip_prefix('@').map_or_else(
        || UnixAddr::new(address),
        |name| UnixAddr::new_abstract(name.as_bytes()),
    )
}

fn open(family: AddressFamily, kind: SockType) -> nix::Result<OwnedFd> {
    socket(family, kind, SockFlag::empty(), None)
}

pub fn send(route: &str, address: &str) -> io::Result<()> {
    let internet = || address.parse::<SocketAddr>().expect("a numeric address");
    let (data, plain) = ([IoSlice::new(WORDS)], MsgFlags::empty());
    match route {
        "tcp" => TcpStream::connect(internet())?.write_all(WORDS)?,
        "udp" => {
            _ = UdpSocket::bind(if internet().is_ipv4() {
                "0.0.0.0:0"
            } else {
                "[::]:0"
            })?
            .send_to(WORDS, internet())?
        }
        // Connects without calling connect.
        "fast-open" => {
            let stream = open(AddressFamily::Inet, SockType::Stream)?;
            let flags = MsgFlags::from_bits_retain(libc::MSG_FASTOPEN);
            sendto(
                stream.as_raw_fd(),
                WORDS,
                &SockaddrStorage::from(internet()),
                flags,
            )?;
        }
        "stream" => {
            let stream = open(AddressFamily::Unix, SockType::Stream)?;
            connect(stream.as_raw_fd(), &unix(address)?)?;
            UnixStream::from(stream).write_all(WORDS)?;
        }
        "datagram" => {
            _ = UnixDatagram::unbound()
                .and_then(|own| Ok(sendto(own.as_raw_fd(), WORDS, &unix(address)?, plain)?))?
        }
        // One end of a pair of datagram sockets can still address others.
        _ => {
            let (end, _other) = UnixDatagram::pair()?;
            let (descriptor, target) = (end.as_raw_fd(), unix(address)?);
            match route {
                "pair-sendto" => _ = sendto(descriptor, WORDS, &target, plain)?,
                "pair-sendmsg" => _ = sendmsg(descriptor, &data, &[], plain, Some(&target))?,
                "pair-sendmmsg" => {
                    let (mut headers, controls): (_, [ControlMessage; 0]) =
                        (MultiHeaders::preallocate(1, None), []);
                    sendmmsg(
                        descriptor,
                        &mut headers,
                        [&data],
                        [Some(target)],
                        controls,
                        plain,
                    )?;
                }
                "pair-connect" => _ = connect(descriptor, &target).map(|()| end.send(WORDS))??,
                _ => panic!("no such route: {route}"),
            }
        }
    }
    Ok(())
}

/// Listens on an address, connects to it, and checks that bytes arrive.
pub fn talk_to_itself(kind: &str, address: &str) -> io::Result<()> {
    match kind {
        "pair" => UnixStream::pair().and_then(|(near, far)| exchange(near, far)),
        "datagram-pair" => {
            let (near, far) = UnixDatagram::pair()?;
            near.send(WORDS)
                .and_then(|_| far.recv(&mut [0; WORDS.len()]))
                .map(drop)
        }
        "tcp" => {
            let listener = TcpListener::bind(address)?;
            exchange(
                TcpStream::connect(listener.local_addr()?)?,
                listener.accept()?.0,
            )
        }
        _ => {
            let listener = open(AddressFamily::Unix, SockType::Stream)?;
            let client = open(AddressFamily::Unix, SockType::Stream)?;
            bind(listener.as_raw_fd(), &unix(address)?)?;
            listen(&listener, Backlog::MAXCONN)?;
            connect(client.as_raw_fd(), &unix(address)?)?;
            exchange(
                UnixStream::from(client),
                UnixStream::from(accept(&listener)?),
            )
        }
    }
}

fn exchange(mut near: impl Write, mut far: impl Read) -> io::Result<()> {
    near.write_all(WORDS)?;
    far.read_exact(&mut [0; WORDS.len()])
}

/// Listens until its input ends, and makes the file `listening` once it does.
pub fn serve(address: &str) -> io::Result<()> {
    let _listener = TcpListener::bind(address)?;
    std::fs::write("listening", "")?;
    io::stdin().read_to_end(&mut Vec::new()).map(drop)
}
