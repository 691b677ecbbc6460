//! It starts with nothing of the caller's.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;

use e2e::{Call, Host, PUPIL, json, on, on_emulated};

use crate::fixtures::*;

fn fields(text: &str, separator: char) -> BTreeMap<String, String> {
    text.lines()
        .filter_map(|line| line.split_once(separator))
        .map(|(name, value)| (name.into(), value.trim().into()))
        .collect()
}

fn status(call: Call) -> BTreeMap<String, String> {
    fields(&output(call.arg("/proc/self/status")), ':')
}

#[test]
fn it_has_no_capability_and_can_gain_none() {
    on(Host::WORKING, |w| {
        let status = status(w.runner(&[], &["cat"]));
        for set in ["CapInh", "CapPrm", "CapEff", "CapAmb"] {
            assert_eq!(status[set], "0000000000000000", "{set}");
        }
        assert_eq!([&status["NoNewPrivs"], &status["Seccomp"]], ["1", "2"]);
    });
    on_emulated(Host::WORKING, |w| {
        let id = w.chmod(
            w.chown(w.copy("/usr/bin/id", "/opt/setuid/id"), PUPIL.id),
            0o4755,
        );
        w.denied(&[], &format!("[ $({id} -u) = {} ]", PUPIL.id));
    });
}

#[test]
fn under_root_it_gets_an_unused_uid_at_random_and_no_groups() {
    on(Host::ROOT, |w| {
        let mut seen = BTreeSet::new();
        for _ in 0..4 {
            let run = paused(w, &[], "", "");
            let shell = w
                .processes()
                .into_iter()
                .find(|process| process.command.starts_with("sh -c"))
                .unwrap();
            for (name, accounts) in [("Uid", "/etc/passwd"), ("Gid", "/etc/group")] {
                let ids: BTreeSet<String> = shell
                    .status(name)
                    .unwrap()
                    .split_whitespace()
                    .map(String::from)
                    .collect();
                assert_eq!(ids.len(), 1, "{ids:?}");
                assert!(
                    !w.read(accounts)
                        .contains(&format!(":{}:", ids.first().unwrap())),
                    "{ids:?}"
                );
            }
            assert_eq!(shell.status("Groups").unwrap_or_default(), "");
            seen.insert(shell.status("Uid"));
            resume(run);
        }
        assert!(seen.len() > 2, "{seen:?}");
    });
}

#[test]
fn user_takes_a_name_or_numbers() {
    on(Host::ROOT, |w| {
        for (user, ids) in [
            (PUPIL.name, "1701\n1701\n"),
            ("1701", "1701\n1701\n"),
            ("4321:8765", "4321\n8765\n"),
        ] {
            assert_eq!(
                output(w.runner_sh(&["--user", user], "id -u; id -G; touch made")),
                ids
            );
            assert_eq!(owner(w, "made"), (0, 0));
        }
        assert_eq!(
            output(w.runner_sh(&["--user", PUPIL.name], "echo $USER $LOGNAME $(id -un)")),
            "pupil pupil pupil\n"
        );
    });
}

#[test]
fn user_is_never_root_or_unknown() {
    on(Host::ROOT, |w| {
        refused(
            &w.runner(&["--user", "nobody-here"], &["true"]).json(),
            "nobody-here",
        );
        // The last is -1, which to the kernel means "leave it as it is".
        for user in [
            "root",
            "0",
            "00",
            "0:1701",
            "1701:0",
            "4294967296",
            "4294967295",
            "1701:4294967295",
        ] {
            let done = w.runner(&["--user", user], &["touch", "ran"]).run();
            assert!(done.code == 125 && !w.exists("ran"), "{done}");
        }
    });
    on(Host::USER, |w| {
        refused(
            &w.runner(&["--user", PUPIL.name], &["true"]).json(),
            "--user",
        )
    });
}

#[test]
fn it_has_a_name_and_a_home() {
    on(Host::WORKING, |w| {
        output(w.runner_sh(
            &[],
            "[ -n \"$USER\" ] && [ $USER != root ] && [ $USER = $LOGNAME ] && cd && touch f",
        ));
        if w.host.has_mounts() || !w.host.is_root() {
            output(w.runner_sh(&[], "[ $(whoami) = $USER ]"));
        }
    });
}

#[test]
fn no_signal_is_blocked_or_ignored_whatever_the_caller_did() {
    on(Host::WORKING, |w| {
        let masks = |status: BTreeMap<String, String>| {
            ["SigBlk", "SigIgn"].map(|name| u64::from_str_radix(&status[name], 16).unwrap())
        };
        let control = w.call(&["probe", "deaf", "cat", "/proc/self/status"]).ok();
        assert!(
            masks(fields(&control.stdout, ':'))
                .iter()
                .all(|&mask| mask != 0)
        );
        assert_eq!(
            masks(status(w.call(&["probe", "deaf", "runner", "--", "cat"]))),
            [0, 0]
        );
        assert_eq!(masks(status(w.runner(&[], &["cat"]))), [0, 0]);
        w.call(&["probe", "deaf", "runner", "--", "sh", "-c", "exit 3"])
            .json()
            .has(json!({"exit_code": 3}))
            .exits(3);
    });
}

#[test]
fn it_has_no_descriptor_but_the_first_three() {
    on(Host::WORKING, |w| {
        let key = File::open(w.write(ANSWERS, SECRET)).unwrap();
        for number in [20, 900] {
            // Copies made this way stay open across exec.
            nix::fcntl::fcntl(&key, nix::fcntl::F_DUPFD(number)).unwrap();
        }
        let script = "ls -1 /proc/$$/fd; true";
        assert!(w.sh(script).ok().stdout.contains("900"));
        for options in [&[][..], &["--tty"], &["--memory", "1G", "--cpu", "1m"]] {
            assert_eq!(output(w.runner_sh(options, script)), "0\n1\n2\n");
        }
    });
}

#[test]
fn the_callers_terminal_is_out_of_reach() {
    on(Host::WORKING, |w| {
        let terminal = nix::pty::openpty(None, None).unwrap();
        let name = w.chown(nix::unistd::ttyname(&terminal.slave).unwrap(), w.uid);
        let mut screen = File::from(terminal.master);
        let script =
            format!("echo by-tty > /dev/tty; echo by-name > {name}; echo by-input >&0; true");
        let at_terminal = |words: &[&str]| {
            w.call(&[&["setsid", "-c"], words].concat())
                .stdin(terminal.slave.try_clone().unwrap())
        };
        output(at_terminal(&["runner", "--", "sh", "-c", &script]));
        output(at_terminal(&["runner", "--tty", "--", "sh", "-c", &script]));
        at_terminal(&["sh", "-c", &format!("{script}; echo end >&0")]).ok();
        let mut shown = String::new();
        e2e::wait_until("the control is on the screen", || {
            shown += &available(&mut screen);
            shown.contains("end")
        });
        assert_eq!(
            shown.split_whitespace().collect::<Vec<_>>(),
            ["by-tty", "by-name", "by-input", "end"]
        );
    });
}

#[test]
fn needless_calls_get_an_errno() {
    let everywhere = [
        "unshare",
        "clone",
        "setns",
        "mount",
        "umount",
        "tiocsti",
        "tiocsti-wide",
        "tioclinux",
    ];
    let where_offered = [
        "clone3",
        "open_tree",
        "mount_setattr",
        "bpf",
        "keyctl",
        "add_key",
        "request_key",
        "io_uring",
        "module",
        "unshare-x32",
    ];
    on(Host::WORKING, |w| {
        for call in everywhere
            .into_iter()
            .chain(where_offered)
            .chain(["unknown"])
        {
            w.runner(&[], &["probe", "reach", call])
                .json()
                .has(json!({"status": "exited", "exit_code": 1}));
            if everywhere.contains(&call) && !w.native {
                w.call_as_root(&["probe", "reach", call]).ok();
            }
        }
    });
}

#[test]
fn the_environment_is_an_allow_list() {
    let passed = [
        "LD_LIBRARY_PATH",
        "LANG",
        "LANGUAGE",
        "LC_ALL",
        "LC_NUMERIC",
        "TZ",
        "TERM",
        "JAVA_HOME",
        "OMP_NUM_THREADS",
        "SLURM_PROCID",
        "SLURM_JOB_ID",
        "CUDA_VISIBLE_DEVICES",
        "ROCR_VISIBLE_DEVICES",
        "AUTOGRAD_JOB_DIR",
    ];
    let kept_back = [
        "GH_PAT",
        "GITHUB_TOKEN",
        "AWS_SECRET_ACCESS_KEY",
        "SSH_AUTH_SOCK",
        "SLURM_JWT",
        "PYTHONPATH",
        "BASH_ENV",
        "PATH_TOKEN",
        "OMPI_KEY",
        "USER",
        "LOGNAME",
    ];
    on(Host::WORKING, |w| {
        passed.iter().for_each(|name| w.export(name, "1"));
        kept_back.iter().for_each(|name| w.export(name, "SECRET"));
        let text = output(w.runner(&[], &["env"]));
        assert!(!text.contains("SECRET"), "{text}");
        let environment = fields(&text, '=');
        assert!(
            passed
                .iter()
                .all(|&name| environment.get(name).is_some_and(|value| value == "1")),
            "{text}"
        );
        assert!(
            ["HOME", "TMPDIR", "USER", "LOGNAME"]
                .iter()
                .all(|&name| environment.contains_key(name)),
            "{text}"
        );
        assert!(
            environment["PATH"] == w.path && environment["HOME"] != w.home,
            "{text}"
        );
    });
}

#[test]
fn env_passes_on_or_sets() {
    on(EITHER_CALLER, |w| {
        let options = [
            "MINE",
            "ABSENT",
            "SET=a=b c",
            "EMPTY=",
            "TWICE=1",
            "TWICE=2",
            "LANG=C",
            "HOME=/srv/work",
        ]
        .map(|v| ["--env", v]);
        let text = output(w.runner(options.as_flattened(), &["env"]).env("MINE", "m"));
        let environment = fields(&text, '=');
        let values = ["MINE", "SET", "EMPTY", "TWICE", "LANG", "HOME"]
            .map(|name| environment[name].as_str());
        assert_eq!(values, ["m", "a=b c", "", "2", "C", "/srv/work"]);
        assert!(
            !environment.contains_key("ABSENT") && environment.len() == text.lines().count(),
            "{text}"
        );
        w.script("bin/tool", "#!/bin/sh\necho found");
        assert_eq!(
            output(w.runner(&["--env", "PATH=/srv/work/bin"], &["tool"])),
            "found\n"
        );
    });
}
