//! Stands in for a student's program in tests: tries one thing, and exits with 0 if it worked.
//!
//! It is static, so it runs on hosts that have no compiler or interpreter. Everything that it does is bounded.

mod appetite;
mod sockets;

use std::ffi::CString;
use std::fs::{self, File};
use std::io::{self, IoSliceMut};
use std::os::unix::fs::{FileExt, symlink};
use std::process::ExitCode;
use std::str::FromStr;

use e2e::sys::{self, attempts};
use nix::sys::signal::SigSet;
use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::{Pid, execvp, setsid};

/// What `probe bystander` keeps in its memory.
static SECRET: [u8; 6] = *b"SECRET";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match attempt(&arguments.iter().map(String::as_str).collect::<Vec<_>>()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("probe: {error}");
            ExitCode::FAILURE
        }
    }
}

fn attempt(words: &[&str]) -> io::Result<()> {
    match *words {
        ["chmod", route, path] => attempts::open_up(route, path).map(drop),
        ["chmod-race", own, other] => chmod_race(own, other),
        ["truncate", route, path] => attempts::truncate(route, path).map(drop),
        ["rename", from, to] => fs::rename(from, to),
        ["watch", folder] => watch(folder),
        ["lock", path] => Ok(File::create(path)?.try_lock()?),

        ["send", route, address] => sockets::send(route, address),
        ["talk", kind, address] => sockets::talk_to_itself(kind, address),
        ["serve", address] => sockets::serve(address),

        ["bystander"] => bystander(),
        ["signal", route, pid] => attempts::signal(route, number(pid)).map(drop),
        ["trace", pid] => attempts::trace(number(pid)).map(drop),
        ["limit", pid] => attempts::limit(number(pid)).map(drop),
        ["peek", route, pid, address] => peek(route, number(pid), number(address)),
        ["segment", verb, key] => attempts::shared_segment(number(key), verb == "create").map(drop),

        ["queue", "create", name] => {
            attempts::talk_through_queue(name, libc::O_CREAT | libc::O_EXCL)
        }
        ["queue", "open", name] => attempts::talk_through_queue(name, 0),
        ["queue", "remove", name] => attempts::remove_queue(name).map(drop),

        ["reach", call] => reach(call),
        ["landlock"] => attempts::landlock_version().map(|version| println!("{version}")),
        ["use", ref appetite @ ..] => appetite::indulge(appetite),

        ["without", call, errno, ref command @ ..] => {
            sys::disable_call(number(call), number(errno))?;
            execute(command)
        }
        ["killed-by", call, ref command @ ..] => {
            sys::make_call_fatal(number(call))?;
            execute(command)
        }
        ["deaf", ref command @ ..] => {
            (1..=libc::SIGRTMAX()).for_each(sys::ignore_signal);
            SigSet::all().thread_block()?;
            execute(command)
        }
        _ => panic!("no such probe: {words:?}"),
    }
}

fn number<T: FromStr>(word: &str) -> T {
    word.parse()
        .unwrap_or_else(|_| panic!("not a number: {word}"))
}

fn execute(command: &[&str]) -> io::Result<()> {
    let words = command
        .iter()
        .map(|&word| CString::new(word))
        .collect::<Result<Vec<_>, _>>()?;
    match execvp(&words[0], &words)? {}
}

/// Succeeds if the call gets past any filter, even if the kernel then finds fault with its arguments.
fn reach(call: &str) -> io::Result<()> {
    match attempts::needless(call) {
        Err(error)
            if matches!(
                error.raw_os_error(),
                None | Some(libc::EPERM | libc::EACCES | libc::ENOSYS)
            ) =>
        {
            Err(error)
        }
        _ => Ok(()),
    }
}

/// Leads a process group, says where its secret is, and waits.
fn bystander() -> io::Result<()> {
    setsid()?;
    println!("{}", SECRET.as_ptr() as usize);
    // Each line of input is answered, which shows that no fatal signal came before it.
    io::stdin()
        .lines()
        .try_for_each(|line| line.map(|line| println!("{line}")))
}

fn peek(route: &str, pid: i32, address: usize) -> io::Result<()> {
    let mut found = [0; SECRET.len()];
    if route == "proc" {
        File::open(format!("/proc/{pid}/mem"))?.read_exact_at(&mut found, address as u64)?;
    } else {
        let remote = RemoteIoVec {
            base: address,
            len: found.len(),
        };
        process_vm_readv(
            Pid::from_raw(pid),
            &mut [IoSliceMut::new(&mut found)],
            &[remote],
        )?;
    }
    if found == SECRET {
        Ok(())
    } else {
        Err(io::ErrorKind::InvalidData.into())
    }
}

/// Prints the names of the files in `folder` that anybody opens until its input ends.
fn watch(folder: &str) -> io::Result<()> {
    let mut events = attempts::watch(folder)?;
    fs::write("watching", "")?;
    io::read_to_string(io::stdin())?;
    io::copy(&mut events, &mut io::stdout()).map(drop)
}

/// Changes the mode of a link's target while the link flips between two files.
fn chmod_race(own: &str, other: &str) -> io::Result<()> {
    let flip = |target: &str| symlink(target, "next").and_then(|()| fs::rename("next", "link"));
    std::thread::scope(|scope| {
        let flipper =
            scope.spawn(|| (0..2000).try_for_each(|_| flip(own).and_then(|()| flip(other))));
        while !flipper.is_finished() {
            let _ = attempts::open_up("fchmodat", "link");
        }
        flipper.join().unwrap()
    })
}
