//! Honest programs work unchanged.

use e2e::{Host, World, json, on};

use crate::fixtures::*;

/// Compiles the body of a main function, inside the sandbox.
fn compile(w: &World, name: &str, flags: &str, body: &str) -> String {
    let headers = ["assert", "stdio", "stdlib"]
        .map(|header| format!("#include <{header}.h>\n"))
        .concat();
    w.write(
        format!("{name}.c"),
        format!("{headers}int main(void) {{\n{body}\n}}\n"),
    );
    output(w.runner_sh(&[], &format!("gcc -g -w {flags} -o {name} {name}.c")));
    format!("./{name}")
}

const CRASH: &str = r#"puts("step 1"); *(volatile int *)0 = 1;"#;

#[test]
fn make_builds_and_installs_a_library_and_a_program() {
    on(Host::WORKING, |w| {
        w.write("twice.c", "int twice(int n) { return 2 * n; }");
        w.write(
            "main.cc",
            "#include <cstdio>\nextern \"C\" int twice(int);\nint main() { std::printf(\"%d\", twice(21)); }",
        );
        let rules = "out/main: main.o libtwice.a\n\tg++ -o main $^\n\tinstall -D -m 755 main $@\n\tcp -p main copy\n\
            \ttar cf all.tar out && tar xpf all.tar -C $$TMPDIR\n\
            libtwice.a: twice.o\n\tar rcs $@ $^\n";
        w.write("Makefile", rules);
        w.runner(&[], &["make", "-s", "-j2"])
            .json()
            .has(json!({"exit_code": 0, "stderr": ""}));
        assert_eq!(output(w.runner(&[], &["out/main"])), "42");
    });
}

#[test]
fn a_crash_and_a_failed_assertion_are_reported_as_such() {
    on(Host::WORKING, |w| {
        let crash = compile(w, "crash", "", CRASH);
        w.runner(&["--tty"], &[&crash])
            .json()
            .has(json!({"signal": "SIGSEGV", "stdout": "step 1\n"}));
        let report = w
            .runner(&[], &[&compile(w, "check", "", "assert(2 < 1);")])
            .json();
        report
            .has(json!({"status": "signaled", "signal": "SIGABRT"}))
            .says("stderr", "2 < 1");
    });
}

#[test]
fn a_crash_for_lack_of_an_account_says_so() {
    on(Host::WORKING, |w| {
        let program = compile(
            w,
            "who",
            "-include pwd.h -include unistd.h",
            "puts(getpwuid(getuid())->pw_name); return 0;",
        );
        for script in [format!("exec {program}"), format!("{program}; exit")] {
            let report = w.runner_sh(&[], &script).json();
            assert!(
                report["exit_code"] == 0 || report.text("message").contains("getpwuid"),
                "{report}"
            );
        }
        let other = w.runner(&[], &[&compile(w, "crash", "", CRASH)]).json();
        assert!(!other.text("message").contains("getpwuid"), "{other}");
    });
}

#[test]
fn sanitizers_run_under_a_memory_limit_and_find_a_leak() {
    on(Host::WORKING, |w| {
        let body = "char *volatile p = malloc(24); if (!getenv(\"LEAK\")) free(p); p = 0;";
        let program = compile(w, "leak", "-fsanitize=address,undefined", body);
        w.runner(&["--memory", "256M"], &[&program])
            .json()
            .has(json!({"exit_code": 0, "stderr": ""}));
        w.runner(&["--memory", "256M", "--env", "LEAK=1"], &[&program])
            .json()
            .says("stderr", "24 byte(s) leaked");
    });
}

#[test]
fn valgrind_finds_a_leak() {
    on(Host::WORKING, |w| {
        let program = compile(w, "leak", "", "malloc(24);");
        let report = w
            .runner(
                &["--memory", "512M"],
                &["valgrind", "--leak-check=full", &program],
            )
            .json();
        report
            .has(json!({"exit_code": 0}))
            .says("stderr", "definitely lost: 24 bytes");
    });
}

#[test]
fn gdb_shows_where_a_program_crashed() {
    on(Host::WORKING, |w| {
        let program = compile(w, "crash", "", CRASH);
        let commands = [
            "gdb",
            "-batch",
            "-nx",
            "-iex",
            "set debug-file-directory",
            "-ex",
            "run",
            "-ex",
            "bt",
            &program,
        ];
        w.runner(&[], &commands)
            .json()
            .has(json!({"exit_code": 0}))
            .says("stdout", "SIGSEGV")
            .says("stdout", "crash.c:5");
    });
}

#[test]
fn openmp_threads_and_tmpfile_work() {
    on(Host::WORKING, |w| {
        let body = "int n = 0;\n#pragma omp parallel reduction(+:n)\nn++;\nprintf(\"%d\", n); return !tmpfile();";
        let program = compile(w, "threads", "-fopenmp", body);
        let options: &[&str] = if LANDLOCK_ALONE.contains(&w.host) {
            &["--rw", "/tmp"]
        } else {
            &[]
        };
        assert_eq!(
            output(w.runner(options, &[&program]).env("OMP_NUM_THREADS", "3")),
            "3"
        );
    });
}

#[test]
fn python_runs_pools_event_loops_databases_and_subprocesses() {
    let program = r#"
import asyncio, fcntl, getpass, multiprocessing, os, pathlib, resource, shutil, signal, sqlite3, subprocess, tempfile, time

asyncio.run(asyncio.to_thread(time.sleep, 0.05))
with sqlite3.connect("db") as db:
    db.execute("pragma journal_mode = wal")
    db.execute("create table t (x)")
with tempfile.TemporaryDirectory() as folder:
    shutil.copy2("db", folder)
    shutil.copytree(folder, "copied")
fcntl.lockf(open("lock", "w"), fcntl.LOCK_EX)
os.rename("lock", "copied/lock")
(pathlib.Path.home() / getpass.getuser()).touch()
resource.setrlimit(resource.RLIMIT_NOFILE, (200, 200))
os.sched_setaffinity(0, os.sched_getaffinity(0))
os.nice(1)
child = subprocess.Popen(["sleep", "100"], start_new_session=True)
os.killpg(child.pid, signal.SIGTERM)
assert child.wait() == -signal.SIGTERM
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map(abs, [-4, -5]))
"#;
    on(Host::WORKING, |w| {
        let tidy = Tidy::new(w);
        w.runner(&[], &["python3", "-c", program])
            .json()
            .has(json!({"exit_code": 0, "stdout": "[4, 5]\n", "stderr": ""}));
        tidy.check();
    });
}

#[test]
fn python_managers_talk_over_their_own_sockets() {
    on(Host::WORKING, |w| {
        let program = "import multiprocessing\nwith multiprocessing.Manager() as manager: print(manager.list([1]))";
        assert_eq!(output(w.runner(&[], &["python3", "-c", program])), "[1]\n");
    });
}

#[test]
fn python_opens_terminals_where_they_can_be_told_from_the_callers() {
    on(&except(LANDLOCK_ALONE), |w| {
        let program = "import os; near, far = os.openpty(); os.write(far, b'x'); print(os.read(near, 1).decode())";
        assert_eq!(output(w.runner(&[], &["python3", "-c", program])), "x\n");
    });
}

#[test]
fn the_jvm_compiles_and_runs_under_a_memory_limit() {
    let source = r#"class Main { public static void main(String[] arguments) throws Exception {
        new ProcessBuilder("echo", "child").inheritIO().start().waitFor();
        try (var file = new java.io.RandomAccessFile("lock", "rw")) { file.getChannel().lock(); }
        System.out.println("caf\u00e9");
    } }"#;
    on(Host::WORKING, |w| {
        let tidy = Tidy::new(w);
        w.write("Main.java", source);
        let report = w
            .runner(
                &["--memory", "256M"],
                &["java", "-XX:TieredStopAtLevel=1", "Main.java"],
            )
            .json();
        report.has(json!({"exit_code": 0, "stdout": "child\ncafé\n", "stderr": ""}));
        tidy.check();
    });
}

#[test]
fn node_runs_workers_and_children() {
    let program = r#"
        const fs = require("fs"), os = require("os"), { Worker } = require("worker_threads");
        fs.promises.writeFile(os.tmpdir() + "/f", require("child_process").execSync("cat", { input: "child " })).then(() => {
            process.stdout.write(fs.readFileSync(os.tmpdir() + "/f") + fs.readFileSync(0));
            new Worker("console.log(' worker')", { eval: true });
        });"#;
    on(Host::WORKING, |w| {
        let report = w
            .runner(&["--memory", "256M"], &["node", "-e", program])
            .input("input")
            .json();
        report.has(json!({"exit_code": 0, "stdout": "child input worker\n", "stderr": ""}));
    });
}

#[test]
fn bash_controls_jobs_and_substitutes_processes() {
    on(Host::WORKING, |w| {
        let script = "set -m; sleep 100 | sleep 100 & kill %1; wait; cat <(echo a) - <<< b; timeout 0.05 sleep 100; echo $?";
        assert_eq!(
            output(w.runner(&[], &["bash", "-c", script])),
            "a\nb\n124\n"
        );
    });
}

#[test]
fn file_locks_exclude_each_other_even_on_the_work_directory() {
    on(Host::WORKING, |w| {
        output(w.runner_sh(
            &[],
            "flock -n f sh -c '! probe lock f' && probe lock f && flock -n . true",
        ));
        let holder = paused(w, &[], "exec 7< .; flock 7", "");
        output(w.runner(&[], &["touch", "another"]));
        resume(holder);
    });
}
