//! What only a real container shows: `runner` as process 1, `docker run --user`, and folders of the machine.
//! `scripts/suites/docker` runs these beside the promise tests.

mod container;

use std::fs;
use std::os::unix::fs::MetadataExt;

use container::{Scratch, docker, host};
use e2e::{Json, json, wait_until};

/// The two seccomp profiles: Docker's default, and that one as on Linux 4.14.
const KERNELS: [&[&str]; 2] = [&[], &["--linux-4.14"]];
const TTY: &str = "--docker=--tty";

#[test]
fn the_hosts_lack_what_they_claim_to() {
    let ask = "import ctypes, os, struct
libc = ctypes.CDLL(None, use_errno=True)
def works(*call): return libc.syscall(*call) >= 0 or os.strerror(ctypes.get_errno())
acl = struct.pack('I' + 3 * 'HHi', 2, 1, 7, -1, 4, 5, -1, 32, 5, -1)
print(works(444, 0, 0, 1), works(272, 0x10000000), works(188, b'/srv', b'system.posix_acl_access', acl, len(acl), 0), sep=', ')";
    let landlock_namespaces_acls = |options| host(options, &["python3", "-c", ask]).ok().stdout;
    assert_eq!(
        landlock_namespaces_acls(&[]),
        "True, Operation not permitted, True\n"
    );
    assert_eq!(
        landlock_namespaces_acls(&["--linux-4.14", "--no-acls"]),
        "Function not implemented, Operation not permitted, Operation not supported\n"
    );
}

#[test]
fn process_one_keeps_its_terminal() {
    let script = "for way in ': </dev/tty' ': >/dev/console' ': >/dev/pts/0' 'test -t 0' 'test -t 1' 'test -t 2'; do
            if (eval \"$way\") 2>&-; then echo \"$way\"; fi
        done";
    let control = host(&[TTY], &["sh", "-c", script]).ok();
    assert!(control.stdout.lines().count() >= 5, "{control}");
    for kernel in KERNELS {
        let options = [kernel, &[TTY, "--docker=--workdir=/srv"]].concat();
        host(&options, &["runner", "--", "sh", "-c", script])
            .json()
            .has(json!({"status": "exited", "stdout": ""}));
    }
}

#[test]
fn process_one_reaps_orphans_and_outlives_signals() {
    // More orphans than the limit allows at once: they would count against it if nobody reaped them.
    let script = "kill -TERM 1; kill -KILL $PPID; for n in $(seq 60); do (true &); sleep 0.01; done
        (setsid sleep 1000 &); echo done; kill -SEGV $$";
    for kernel in KERNELS {
        let options = [kernel, &[TTY, "--docker=--workdir=/srv"]].concat();
        let report = host(
            &options,
            &["runner", "--max-processes", "40", "--", "sh", "-c", script],
        )
        .json();
        report
            .exits(139)
            .has(json!({"status": "signaled", "signal": "SIGSEGV", "stdout": "done\n"}));
    }
}

#[test]
fn process_one_reports_when_docker_stops_it() {
    for kernel in KERNELS {
        let scratch = Scratch::new();
        let id_file = scratch.path.join("id");
        let (volume, id_option) = (
            scratch.volume("work", "/srv"),
            format!("--docker=--cidfile={}", id_file.display()),
        );
        let options = [
            kernel,
            &[TTY, "--docker=--workdir=/srv", &volume, &id_option],
        ]
        .concat();
        let script = "trap '' TERM; echo so far; touch started; sleep 1000";
        let running = host(&options, &["runner", "--", "sh", "-c", script]).spawn();
        wait_until("the student runs", || {
            scratch.path.join("work/started").exists()
        });
        docker(&["stop", "-t", "60", &fs::read_to_string(id_file).unwrap()]);
        running
            .wait()
            .json()
            .exits(143)
            .has(json!({"status": "cancelled", "stdout": "so far\n"}));
    }
}

#[test]
fn the_doctor_approves_as_process_one() {
    for kernel in KERNELS {
        host(&[kernel, &[TTY]].concat(), &["runner", "doctor", "--json"])
            .json()
            .exits(0)
            .has(json!({"ok": true}));
    }
}

/// PrairieLearn's layout: `/grade` is a folder of the machine, and here the work directory is a mount of its own.
#[test]
fn a_mounted_work_directory_goes_back_to_its_owner() {
    for kernel in KERNELS {
        let scratch = Scratch::new();
        let volumes = [
            scratch.volume("grade", "/grade"),
            scratch.volume("work", "/grade/student"),
        ];
        let script = "mkdir /grade/tests && echo 42 > /grade/tests/answers && echo old > old && chown -R 4321:4321 .
            runner --report /grade/report.json -- sh -c 'echo new > old; mkdir made; touch made/file; cat ../tests/answers'
            cat /grade/report.json";
        let options = [
            kernel,
            &[
                &volumes[0],
                &volumes[1],
                "--docker=--workdir=/grade/student",
            ],
        ]
        .concat();
        let report = host(&options, &["sh", "-c", script]).json();
        report
            .has(json!({"exit_code": 1, "stdout": ""}))
            .says("stderr", "Permission denied");

        let work = scratch.path.join("work");
        assert_eq!(fs::read_to_string(work.join("old")).unwrap(), "new\n");
        for name in ["", "old", "made", "made/file"] {
            let file = fs::metadata(work.join(name)).unwrap();
            assert_eq!((file.uid(), file.gid()), (4321, 4321), "{name}");
        }
    }
}

/// Runs `script` under `--user` with a uid that has no account, and so no home but `/`.
fn as_stranger(kernel: &[&str], script: &str) -> Json {
    let options = [
        kernel,
        &[
            "--docker=--user=4321:4321",
            "--docker=--tmpfs=/grade:exec,mode=755,uid=4321,gid=4321",
        ],
    ]
    .concat();
    let layout =
        "mkdir /grade/tests /grade/student && echo 42 > /grade/tests/answers && cd /grade/student";
    host(&options, &["sh", "-c", &format!("{layout} && {script}")]).json()
}

#[test]
fn a_user_without_an_account_is_confined_by_landlock() {
    let honest = "echo 'int main(void) { return 0; }' > a.c && gcc a.c && ./a.out && id -u";
    let script =
        format!("cat ../tests/answers >&2 && runner -- sh -c \"{honest}; cat ../tests/answers\"");
    let report = as_stranger(&[], &script);
    report
        .has(json!({"exit_code": 1, "stdout": "4321\n"}))
        .says("stderr", "Permission denied");
    assert_eq!(report.done().stderr, "42\n");
    as_stranger(&[], "runner doctor --json")
        .exits(0)
        .has(json!({"ok": true}));
}

#[test]
fn a_user_on_an_old_kernel_is_refused() {
    let report = as_stranger(&["--linux-4.14"], "runner -- cat ../tests/answers");
    report
        .exits(125)
        .has(json!({"status": "sandbox_error", "stdout": ""}))
        .says("message", "Landlock");
}
