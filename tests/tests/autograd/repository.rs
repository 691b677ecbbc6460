//! What a worker does before it takes a job: it fetches the grader repository and runs the init stage.

use std::net::TcpStream;

use e2e::{Host, Running, TEACHER, World, on, wait_until};

use crate::test_host::{COURSE, LOCAL_BROKER, Worker, commit, git, worker_configuration};
use crate::{ROOT, assert_says, job_folders};

const DOCKER: &[Host] = &[Host::Docker];
const GRADE: &str = r#"grade_command: ["true"]"#;
/// No broker runs in these tests, so a worker that is ready says this.
const READY: &str = "trying again";

fn start<'a>(w: &'a World, repository: &str, commit: &str, passphrase: &str) -> Worker<'a> {
    Worker::with(
        w,
        ROOT,
        &worker_configuration(LOCAL_BROKER, repository, commit, passphrase),
        |call| call,
    )
}

#[track_caller]
fn comes_up(mut worker: Worker) -> String {
    worker.wait_for(READY);
    worker.stop()
}

#[test]
fn commit_is_a_hash_a_branch_or_a_tag() {
    on(DOCKER, |w| {
        let version = |name: &str| {
            w.write(format!("{COURSE}/version"), name);
            commit(w, &[GRADE])
        };
        let synced = |wanted: &str| {
            comes_up(start(w, COURSE, wanted, ""));
            w.read(format!("{ROOT}/_grader/version"))
        };
        let first = version("first");
        version("tagged");
        git(w, "tag --annotate --message=Release 1.10");
        version("branched");
        git(w, "branch fall/exam");
        version("newest");
        for (wanted, expected) in [
            (&first[..], "first"),
            ("1.10", "tagged"),
            (&first[..10], "first"),
            ("refs/tags/1.10", "tagged"),
            ("origin/fall/exam", "branched"),
            ("refs/remotes/origin/master", "newest"),
            ("fall/exam", "branched"),
            ("origin/HEAD", "newest"),
        ] {
            assert_eq!(synced(wanted), expected, "{wanted}");
        }

        version("pushed later");
        git(w, "tag --force 1.10");
        git(w, "branch --delete fall/exam");
        w.write(format!("{ROOT}/_grader/version"), "edited in place");
        assert_eq!(synced("1.10"), "pushed later");
        assert_says(
            &start(w, COURSE, "origin/fall/exam", "").exits(2),
            "no commit, branch or tag",
        );
        assert_says(
            &start(w, "/srv/gone", "master", "").exits(1),
            "cannot fetch",
        );
    });
}

#[test]
fn the_init_stage_runs_in_the_repository_and_must_succeed() {
    on(DOCKER, |w| {
        let note = r#"[sh, -c, "pwd >init; printenv AUTOGRAD_ROOT AUTOGRAD_GRADER_ROOT AUTOGRAD_JOB_DIR >>init; true"]"#;
        // /usr is read-only here, as a mounted secret is.
        commit(
            w,
            &[
                GRADE,
                &format!("init_commands: [[chmod, u+r, /usr], {note}]"),
            ],
        );
        assert_says(
            &comes_up(start(w, COURSE, "master", "")),
            "warning: `chmod` in init_commands failed",
        );
        assert_eq!(
            w.read(format!("{ROOT}/_grader/init")),
            format!("{ROOT}/_grader\n{ROOT}\n{ROOT}/_grader\n")
        );

        commit(w, &[GRADE, "init_commands: [[install-compiler]]"]);
        assert_says(
            &start(w, COURSE, "master", "").exits(1),
            "`install-compiler` in init_commands could not start",
        );

        commit(w, &[GRADE, "init_commands: [[sleep, 600]]"]);
        let worker = start(w, COURSE, "master", "");
        wait_until("init runs", || {
            w.processes()
                .iter()
                .any(|process| process.command == "sleep 600")
        });
        worker.stop();
        assert!(w.processes().is_empty());
    });
}

#[test]
fn a_worker_that_cannot_grade_does_not_start() {
    on(&[Host::Bare], |w| {
        commit(w, &[GRADE]);
        assert!(!start(w, COURSE, "master", "").exits(1).contains(READY));
    });
    on(DOCKER, |w| {
        w.write(
            format!("{COURSE}/grade.sh"),
            "su -c ./student -s /bin/bash autograd-user\n",
        );
        commit(w, &["grade_command: [sh, grade.sh]"]);
        assert_says(&start(w, COURSE, "master", "").exits(2), "sandbox: false");
    });
}

fn make_key(w: &World, name: &str, passphrase: &str) -> String {
    w.call(&[
        "ssh-keygen",
        "-q",
        "-t",
        "ed25519",
        "-a",
        "1",
        "-N",
        passphrase,
        "-f",
        name,
    ])
    .ok();
    w.read(format!("{name}.pub"))
}

fn start_sshd(w: &World, host_key: &str) -> Running {
    let settings = format!(
        "ListenAddress 127.0.0.1:2222\nHostKey /srv/work/{host_key}\nAuthorizedKeysFile /srv/work/authorized\n\
         StrictModes no\nPidFile none\n"
    );
    w.mkdir("/run/sshd");
    let mut sshd = w
        .call_as_root(&[
            "/usr/sbin/sshd",
            "-D",
            "-e",
            "-f",
            &w.write("sshd_config", settings),
        ])
        .spawn();
    wait_until("sshd listens", || {
        !sshd.is_alive() || TcpStream::connect("127.0.0.1:2222").is_ok()
    });
    assert!(sshd.is_alive(), "{}", sshd.wait());
    sshd
}

#[test]
fn the_deploy_key_opens_the_repository_and_the_host_key_is_checked() {
    on(DOCKER, |w| {
        let hash = commit(w, &[GRADE]);
        w.call(&["chown", "-R", TEACHER.name, COURSE]).ok();
        let passphrase = r#"it's "$open" now"#;
        w.write(
            "authorized",
            make_key(w, "plain", "") + &make_key(w, "locked", passphrase),
        );
        let [_, _, second_host] =
            ["stranger", "first-host", "second-host"].map(|name| make_key(w, name, ""));
        let sshd = start_sshd(w, "first-host");

        let url = format!("ssh://{}@127.0.0.1:2222{COURSE}", TEACHER.name);
        // As a key arrives from a secret store: readable by all, with CRLF and no last line break.
        let with_key = |name: &str, passphrase: &str| {
            w.write(
                format!("{ROOT}/_ssh/ssh-privatekey"),
                w.read(name).trim().replace('\n', "\r\n"),
            );
            start(w, &url, "origin/master", passphrase)
        };
        assert_says(&with_key("stranger", "").exits(1), "Permission denied");
        assert_says(&with_key("locked", "wrong").exits(1), "Permission denied");
        assert!(!w.exists(format!("{ROOT}/_grader/configuration.yml")));
        assert_says(&comes_up(with_key("plain", "")), &hash);
        assert!(!comes_up(with_key("locked", passphrase)).contains(passphrase));
        assert!(job_folders(w, ROOT).is_empty());

        sshd.signal(nix::sys::signal::Signal::SIGTERM);
        sshd.wait();
        let _sshd = start_sshd(w, "second-host");
        assert_says(
            &with_key("plain", "").exits(1),
            "Host key verification failed",
        );
        w.write(format!("{ROOT}/_ssh/known_hosts"), "");
        assert_says(
            &with_key("plain", "").exits(1),
            "Host key verification failed",
        );
        w.write(
            format!("{ROOT}/_ssh/known_hosts"),
            format!("[127.0.0.1]:2222 {second_host}"),
        );
        assert!(!comes_up(with_key("plain", "")).contains("trusting"));
    });
}
