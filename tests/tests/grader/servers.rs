//! Loopback and servers, on hosts that have an interface to the outside.

use std::net::TcpListener;

use e2e::{REPO, json, on, on_emulated, sys};

use crate::*;

const OUTSIDE: [u8; 4] = [192, 0, 2, 1];
const TCP: &str = "import os, socket\ns = socket.create_connection(('localhost', int(os.environ['PORT'])))\ns.send(b'ping\\n')\nprint(s.recv(99).decode())";

#[test]
fn the_example_passes_with_or_without_another_interface() {
    on(Host::WORKING, |w| {
        w.copy(format!("{REPO}/examples/http"), HW);
        let reference = format!("{HW}/reference");
        let check = || {
            all_are(
                &w.call(&["grader", "run", HW, &reference, "--format", "json"])
                    .json(),
                "passed",
            )
        };
        check();
        let _card = sys::network_card("eth0", OUTSIDE).unwrap();
        check();
    });
}

#[test]
fn the_server_reaches_neither_the_clients_files_nor_the_outside() {
    on_emulated(Host::WORKING, |w| {
        let _card = sys::network_card("eth0", OUTSIDE).unwrap();
        let outside = TcpListener::bind("192.0.2.1:7000").unwrap();
        outside.set_nonblocking(true).unwrap();
        let test =
            "serve = 'python3 s.py'\nrun = 'python3 c.py'\nsupplied = ['c.py']\nstdout = \"0\\n\"";
        assignment(w, &tests(&[("t", test)]), &[("c.py", TCP)]);
        let reach =
            "python3 -c \"import socket; socket.create_connection(('192.0.2.1', 7000), 1)\"";
        let tries = [
            reach,
            &format!("env -i /usr/bin/{reach}"),
            "probe send tcp 192.0.2.1:7000",
            "cat c.py",
            "cat ../[0-9]/c.py ../{1,2,3,4}/c.py | grep ping",
            "cat /proc/*/cwd/c.py | grep ping",
        ];
        let server = format!(
            "import os, socket, subprocess\nc = socket.create_server(('', int(os.environ['PORT']))).accept()[0]\nc.recv(9)\n\
             c.send(b'%d' % sum(subprocess.call(['bash', '-c', it]) == 0 for it in {tries:?}))"
        );
        all_are(&grade(w, &[("s.py", &server)]), "passed");
        assert!(outside.accept().is_err());
        w.sh(reach).ok();
        assert!(outside.accept().is_ok());
    });
}

#[test]
fn the_emulation_serves_the_usual_kinds_of_server() {
    on_emulated(&[Host::Gradescope, Host::Docker, Host::Landlock], |w| {
        let _card = sys::network_card("eth0", OUTSIDE).unwrap();
        let udp = "import os, socket\ns = socket.socket(type=socket.SOCK_DGRAM)\ns.sendto(b'ping', ('127.0.0.1', int(os.environ['PORT'])))\nprint(s.recv(99).decode())";
        let files = [
            (
                "udp.py",
                "import os, socket\ns = socket.socket(type=socket.SOCK_DGRAM)\ns.bind(('', int(os.environ['PORT'])))\na = s.recvfrom(9)[1]\ns.sendto(a[0].encode(), a)",
            ),
            (
                "both.py",
                "import asyncio, os\nasync def talk(r, w):\n await r.readline(); w.write(b'127.0.0.1')\n\
                 async def main(): await (await asyncio.start_server(talk, None, os.environ['PORT'])).serve_forever()\nasyncio.run(main())",
            ),
            (
                "again.py",
                "import os, socket\nport = ('', int(os.environ['PORT']))\ns = socket.socket(); s.bind(port)\n\
                 try: socket.socket().bind(port); exit(1)\nexcept OSError: s.close()\n\
                 c, a = socket.create_server(port).accept(); c.recv(9); c.send(a[0].encode())",
            ),
            (
                "S.java",
                "class S { public static void main(String[] a) throws Exception { var c = new java.net.ServerSocket(Integer.parseInt(a[0])).accept(); \
                 c.getInputStream().read(new byte[9]); c.getOutputStream().write(c.getInetAddress().getHostAddress().replace(\"0:0:0:0:0:0:0:1\", \"127.0.0.1\").getBytes()); } }",
            ),
        ];
        let test = |serve, client| {
            format!(
                "[[test]]\nserve = '{serve}'\nrun = 'python3 {client}'\nsupplied = ['{client}']\nstdout = \"127.0.0.1\\n\"\ntimeout = '30s'\n"
            )
        };
        let mut toml = ["python3 both.py", "python3 again.py", "java S.java $PORT"]
            .map(|serve| test(serve, "t.py"))
            .concat();
        if w.host != Host::Landlock {
            toml += &test("python3 udp.py", "u.py");
        }
        assignment(w, &toml, &[("t.py", TCP), ("u.py", udp)]);
        all_are(&grade(w, &files), "passed");
    });
}

#[test]
fn a_static_server_works_in_a_namespace_and_is_explained_elsewhere() {
    on_emulated(USUAL, |w| {
        let _card = sys::network_card("eth0", OUTSIDE).unwrap();
        w.copy(format!("{REPO}/examples/http"), HW);
        w.sh(&format!("sed -i 's/-Wall/-static/' {HW}/assignment.toml"))
            .ok();
        let results = w
            .call(&[
                "grader",
                "run",
                HW,
                &format!("{HW}/reference"),
                "--format",
                "json",
            ])
            .json();
        results.has(json!({"tests": [{}, {"status": if w.host.has_mounts() { "passed" } else { "error" }}, {}, {}]}));
        assert!(
            w.call(&["grader", "check", HW])
                .run()
                .stdout
                .contains("server is linked statically")
        );
    });
}
