//! `--typed` types each line when the program waits for it, however it waits, and opens nothing.

use e2e::{Host, Json, World, json, on};

const ADD: &str = "a? 2\nb? 3\n5\n";

fn typed(w: &World, command: &[&str], keys: &str) -> Json {
    w.runner(&["--typed", "--timeout", "30s"], command)
        .input(keys)
        .json()
}

fn bash(w: &World, script: &str, keys: &str) -> Json {
    typed(w, &["bash", "-c", script], keys)
}

#[track_caller]
fn adds(w: &World, command: &[&str]) {
    typed(w, command, "2\n3\n")
        .has(json!({"exit_code": 0, "stdout": ADD, "stderr": "", "waits": [3, 8]}));
    typed(w, command, "2\n")
        .exits(124)
        .has(json!({"status": "waiting_for_input", "stdout": "a? 2\nb? ", "waits": [3, 8]}));
}

#[test]
fn lines_come_when_they_are_asked_for() {
    on(Host::WORKING, |w| {
        let add =
            "read -p 'a? ' a; sleep 0.05; read -p 'b? ' b </dev/tty; echo $((a + b)) >/dev/stderr";
        adds(w, &["bash", "-c", add]);
        for keys in ["2\r\n3\r\n", "2\n3", "2\n3\nunread\n"] {
            bash(w, add, keys).has(json!({"stdout": ADD, "waits": [3, 8]}));
        }
        bash(w, "cat | wc -l", "a\nb\n\x04").has(json!({"exit_code": 0, "stdout": "a\nb\n2\n"}));
        bash(w, "echo hi", "a\n").has(json!({"stdout": "hi\n", "waits": []}));
        w.runner(&[], &["true"]).json().has(json!({"waits": null}));
    });
}

/// It needs no more than BusyBox.
#[test]
fn a_shell_reads_line_by_line() {
    let script = "printf 'a? '; read a; sleep 0.05; printf 'b? '; read b; echo $((a + b))";
    on(Host::WORKING, |w| adds(w, &["sh", "-c", script]));
}

#[test]
fn every_way_of_waiting_is_seen() {
    let ways = [
        "",
        "import readline",
        "def wait(): select.select([0], [], [])",
        "def wait(): p = select.poll(); p.register(0, select.POLLIN); p.poll()",
        "def wait(): p = select.epoll(); p.register(0, select.EPOLLIN); p.poll()",
        "def wait():\n p = select.epoll(); p.register(0, select.EPOLLIN)\n while not p.poll(0.01): pass",
        "import ctypes; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0) # not dumpable",
    ];
    on(Host::WORKING, |w| {
        for way in ways {
            let program = format!(
                "import select, threading
wait = None
{way}
def ask(prompt):
    if not wait: return int(input(prompt))
    print(prompt, end='', flush=True); wait(); return int(input())
threading.Thread(target=lambda: print(ask('a? ') + ask('b? '))).start()"
            );
            adds(w, &["python3", "-c", &program]);
        }
    });
}

#[test]
fn node_may_pause_between_its_questions() {
    let program = "const rl = require('readline').createInterface(process.stdin, process.stdout);
rl.question('a? ', a => setTimeout(() => rl.question('b? ', b => {
  rl.close(); setTimeout(() => console.log(+a + +b), 200) }), 200))";
    on(Host::WORKING, |w| adds(w, &["node", "-e", program]));
}

#[test]
fn a_wait_for_something_else_is_no_wait_for_input() {
    let program = "import os, select, threading, time
def work():
    until = time.time() + 0.05
    while time.time() < until: pass
    print('done', flush=True)
select.select([os.pipe()[0]], [], [], 0.05)
threading.Thread(target=work).start(); os.read(0, 9)";
    on(Host::WORKING, |w| {
        typed(w, &["python3", "-c", program], "a\n")
            .has(json!({"stdout": "done\na\n", "waits": [5]}));
    });
}

#[test]
fn raw_mode_passwords_and_long_lines() {
    on(Host::WORKING, |w| {
        let python = |program, keys: &str| typed(w, &["python3", "-c", program], keys);
        python("import os, tty; tty.setraw(0); print(os.read(0, 9))", "q\n")
            .has(json!({"stdout": "b'q\\r'\n"}));
        python(
            "import getpass; print(len(getpass.getpass('pin? ')))",
            "1234\n",
        )
        .has(json!({"stdout": "pin? \n4\n"}));
        for length in [4000, 4001, 4002, 4096, 8002, 100_000] {
            let line = "x".repeat(length);
            python("print(len(input()), input())", &format!("{line}\nb\n")).has(
                json!({"stdout": format!("{line}\nb\n{length} b\n"), "waits": [0, length + 1]}),
            );
        }
    });
}

#[test]
fn control_c_reaches_the_command_and_nothing_can_be_injected() {
    let inject = "import fcntl, termios
try: fcntl.ioctl(0, termios.TIOCSTI, b'x')
except OSError as error: print(error.errno)";
    on(Host::WORKING, |w| {
        typed(w, &["cat"], "\x03").has(json!({"status": "signaled", "signal": "SIGINT"}));
        // On a controlling terminal the kernel would allow it or say EIO, so this refusal is the filter's.
        typed(w, &["python3", "-c", inject], "").has(json!({"stdout": "1\n"}));
    });
}

#[test]
fn limits_hold_at_a_terminal() {
    on(Host::WORKING, |w| {
        w.runner(&["--typed", "--max-output", "10K"], &["yes"])
            .json()
            .has(json!({"status": "output_limit"}));
        w.runner(&["--typed", "--timeout", "0.2"], &["sleep", "60"])
            .json()
            .has(json!({"status": "timeout", "waits": []}));
    });
}
