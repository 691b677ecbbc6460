//! `grader class` on a real SLURM whose arrays hold three jobs. These tests run inside `scripts/hosts/slurm`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

use e2e::{Call, Json, Running, json, wait_until};
use nix::sys::signal::Signal;

/// Where the test host shows `examples/class`.
const EXAMPLE: &str = "/opt/test-host/share/class";
const TOKEN: &str = "github_pat_of_the_tests";
/// Passes if the student's program prints `right`, and takes its second line for its time.
const TEST_SCRIPT: &str = r#"#!/bin/bash
env | grep -E '^SLURM_(CPUS_PER_TASK|MEM_PER_NODE|JOB_PARTITION|ARRAY_JOB_ID)=|^SET_UP=|github_pat'
report=$(srun runner -- ./student)
echo "$report"
[[ $report =~ \"stdout\":\"right..([0-9]+) ]] && passed=1
echo "{\"passed\": ${passed:-0}, \"total\": 1, \"times\": [${BASH_REMATCH[1]}]}"
"#;

/// A class in a folder named after its test. So are its jobs.
struct Class {
    path: PathBuf,
    name: String,
}

impl Class {
    fn new(students: &[(&str, &str)]) -> Self {
        assert!(
            Path::new(EXAMPLE).exists(),
            "run these tests with scripts/suites/class"
        );
        let name = thread::current().name().unwrap().to_owned();
        let class = Self {
            path: env::home_dir().unwrap().join(format!("100% {name}")),
            name,
        };
        for (student, code) in students {
            class.write(
                &format!("in/{student}/student"),
                &format!("#!/bin/bash\n{code}\n"),
            );
        }
        class.write("test.sh", TEST_SCRIPT);
        class.configure(&[("cpu", "")]);
        class
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path.join(name).parent().unwrap()).unwrap();
        fs::write(self.path.join(name), text).unwrap();
    }

    /// Each task's name, and its SLURM parameters in YAML's flow style.
    fn configure(&self, tasks: &[(&str, &str)]) {
        let gate = self.path.join("gate");
        fs::create_dir_all(&gate).unwrap();
        let task = |(task, parameters): &(&str, &str)| {
            format!(
                "{{name: {task}, test_script_path: test.sh, rw: gate, env: {{GATE: '{}'}}, \
                 slurm_backend: {{config: {{slurm_job_name: {}, {parameters}}}}}}}",
                gate.display(),
                self.name
            )
        };
        let tasks = tasks.iter().map(task).collect::<Vec<_>>().join(", ");
        self.write(
            "grader-config.yaml",
            &format!("assignments: [{{name: hw, submissions_dir: in, tasks: [{tasks}]}}]"),
        );
    }

    fn sh(&self, script: &str) -> Call {
        let mut shell = Command::new("bash");
        shell.args(["-c", script]);
        Call::new(shell).cwd(&self.path)
    }

    fn grade(&self) -> Call {
        self.sh("exec grader class").env("GH_PAT", TOKEN)
    }

    /// At a site with a limit on queued jobs. Other tests' jobs do not count, and are not seen.
    fn grade_within(&self, most_jobs: u32, reason: &str) -> Call {
        self.write("bin/sbatch", include_str!("sbatch"));
        self.write(
            "bin/squeue",
            &format!(
                "#!/bin/bash\nexec /usr/bin/squeue -n {} \"$@\"\n",
                self.name
            ),
        );
        self.sh("chmod +x bin/*; PATH=$PWD/bin:$PATH exec grader class 2> >(tee log >&2)")
            .env("MOST_JOBS", most_jobs.to_string())
            .env("REASON", reason)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path.join(name)).unwrap_or_default()
    }

    fn grades(&self) -> Json {
        Json::parse(&fs::read_to_string(self.path.join("leaderboard.json")).unwrap())
    }

    fn jobs(&self, states: &str) -> Vec<String> {
        let listed = self
            .sh(&format!("squeue -hr -t {states} -n {} -o %i", self.name))
            .ok();
        listed.stdout.lines().map(Into::into).collect()
    }

    /// Starts grading, and returns once the job of the student who [`WAITS`] is the only one left.
    fn start_stuck(&self) -> Running {
        let running = self.grade().spawn();
        wait_until("one job is left", || {
            self.path.join("gate/reached").exists() && self.jobs("PD,R,CG").len() == 1
        });
        running
    }
}

const QUICK: &str = "echo right; echo 1";
const WAITS: &str =
    r#"touch "$GATE/reached"; until [ -e "$GATE/open" ]; do sleep 0.05; done; echo right; echo 2"#;

#[test]
fn a_class_is_graded_through_srun_and_runner() {
    let spy = r#"echo right; echo 50; env; cat "$GATE"/../grader-config.yaml "$GATE"/../in/a/student; sbatch --wrap true"#;
    let class = Class::new(&[
        ("a", "echo right; echo 30 # MARKER"),
        ("b", QUICK),
        ("c", "echo wrong"),
        ("d", "kill -SEGV $$"),
        ("e", spy),
    ]);
    let parameters = "slurm_partition: short, timeout_min: 9, mem_gb: 1.5, nodes: 1, tasks_per_node: 1, cpus_per_task: 1, gpus_per_node: 0";
    class.configure(&[("cpu", parameters)]);
    let done = class.grade().ok();
    assert_eq!(
        done.stderr.matches("submitted SLURM job").count(),
        2,
        "{done}"
    );
    let passed = |name, time| json!({"name": name, "status": "graded", "avg_runtime": time, "data": {"passed": 1}});
    let failed = json!({"status": "graded", "data": {"passed": 0}});
    class
        .grades()
        .has(json!({"hw": [passed("b", 1), passed("a", 30), passed("e", 50), failed, failed]}));

    let seen = class.grades()["hw"][2]["stdout"]
        .as_str()
        .unwrap()
        .to_owned();
    assert!(
        seen.contains("SLURM_MEM_PER_NODE=1536") && seen.contains("SLURM_STEP_ID"),
        "{seen}"
    );
    for secret in [TOKEN, "MARKER", "submissions_dir", "Submitted batch job"] {
        assert!(!seen.contains(secret), "{secret} in {seen}");
    }
    assert!(!class.grade().ok().stderr.contains("submitted"));
}

#[test]
fn tasks_share_no_settings_and_a_rejected_one_fails_alone() {
    let class = Class::new(&[("a", QUICK)]);
    let big = "cpus_per_task: 2, mem_gb: 2, slurm_setup: [module load absent, export SET_UP=yes]";
    class.configure(&[
        ("big", big),
        ("rejected", "slurm_partition: nowhere"),
        ("plain", ""),
    ]);
    let done = class.grade().run();
    assert!(
        done.code == 1 && done.stdout.contains("invalid partition"),
        "{done}"
    );
    assert!(
        done.stderr
            .contains("a setup command failed: module load absent"),
        "{done}"
    );
    let grades = class.grades();
    let stdout = |task: &str| grades["hw"][0]["by_task"][task]["stdout"].as_str().unwrap();
    for setting in [
        "SLURM_CPUS_PER_TASK=2",
        "SLURM_MEM_PER_NODE=2048",
        "SET_UP=yes",
    ] {
        assert!(
            stdout("big").contains(setting) && !stdout("plain").contains(setting),
            "{setting}: {grades}"
        );
    }
    grades.has(json!({"hw": [{"by_task": {"plain": {"status": "graded"}, "rejected": {"status": "error"}}}]}));
}

#[test]
fn a_cancelled_job_is_an_error_for_its_student_alone_and_is_tried_again() {
    let class = Class::new(&[("a", QUICK), ("b", WAITS)]);
    let running = class.start_stuck();
    class.sh(&format!("scancel {}", class.jobs("R")[0])).ok();
    let done = running.wait();
    assert!(
        done.code == 1 && done.stdout.contains("CANCELLED"),
        "{done}"
    );
    class
        .grades()
        .has(json!({"hw": [{"name": "a", "status": "graded"}, {"name": "b", "status": "error", "data": null}]}));

    class.write("gate/open", "");
    assert!(class.grade().ok().stderr.contains("for 1 of 1 students"));
    class
        .grades()
        .has(json!({"hw": [{"status": "graded"}, {"status": "graded"}]}));
}

#[test]
fn a_job_that_is_cancelled_in_the_queue_is_noticed() {
    let class = Class::new(&[("a", WAITS), ("b", QUICK), ("c", QUICK)]);
    class.configure(&[("cpu", "slurm_array_parallelism: 1")]);
    let running = class.grade().spawn();
    wait_until("the first job runs", || {
        class.path.join("gate/reached").exists()
    });
    let queued = class.jobs("PD");
    assert_eq!(queued.len(), 2);
    class
        .sh(&format!("scancel {}", queued.iter().min().unwrap()))
        .ok();
    class.write("gate/open", "");
    let done = running.wait();
    assert!(
        done.code == 1 && done.stdout.to_lowercase().contains("cancelled"),
        "{done}"
    );
    class
        .grades()
        .has(json!({"hw": [{"name": "c"}, {"name": "a"}, {"name": "b", "status": "error"}]}));
}

#[test]
fn a_job_at_its_time_limit_is_its_students_error() {
    let class = Class::new(&[("a", QUICK), ("b", WAITS)]);
    class.configure(&[("cpu", "slurm_teardown: ['true']")]);
    let running = class.start_stuck();
    // SLURM's shortest limit is a minute, so this one is moved up. It looks every 30 s.
    class
        .sh(&format!(
            "scontrol update JobId={} TimeLimit=0:1 EndTime=now",
            class.jobs("R")[0]
        ))
        .ok();
    let done = running.wait();
    assert!(
        done.code == 0
            && done
                .stdout
                .contains("Submissions that score 0 because they could not be tested (1)"),
        "{done}"
    );
    let error = "SLURM ended the job at its time limit (TIMEOUT).";
    class
        .grades()
        .has(json!({"hw": [{"name": "a", "status": "graded"}, {"name": "b", "error": error}]}));
}

#[test]
fn ctrl_c_cancels_the_jobs_and_keeps_what_is_done() {
    let class = Class::new(&[("a", QUICK), ("b", WAITS)]);
    let running = class.start_stuck();
    running.signal(Signal::SIGINT);
    assert_eq!(running.wait().code, 130);
    wait_until("no job is left", || class.jobs("PD,R,CG").is_empty());
    class.write("gate/open", "");
    assert!(class.grade().ok().stderr.contains("for 1 of 1 students"));
}

#[test]
fn the_jobs_of_a_killed_run_are_adopted() {
    let class = Class::new(&[("a", QUICK), ("b", WAITS)]);
    let running = class.start_stuck();
    running.signal(Signal::SIGKILL);
    running.wait();
    let resumed = class.grade().spawn();
    class.write("gate/open", "");
    let done = resumed.wait();
    assert!(
        done.code == 0 && !done.stderr.contains("submitted"),
        "{done}"
    );
    class
        .grades()
        .has(json!({"hw": [{"avg_runtime": 1}, {"avg_runtime": 2}]}));
}

#[test]
fn tasks_take_turns_under_a_limit_on_queued_jobs() {
    let class = Class::new(&[("a", QUICK), ("b", QUICK)]);
    class.configure(&[("one", ""), ("two", "")]);
    let done = class.grade_within(1, "QOSGrpSubmitJobsLimit").ok();
    assert_eq!(
        done.stderr.matches("for 1 of 2 students").count(),
        4,
        "{done}"
    );
    let both = json!({"data": {"passed": 2}});
    class.grades().has(json!({"hw": [both, both]}));
}

#[test]
fn other_work_that_fills_the_limit_on_queued_jobs_is_waited_for() {
    let class = Class::new(&[("a", QUICK)]);
    let other = class
        .sh(&format!(
            "sbatch --parsable --hold -J {} --wrap true",
            class.name
        ))
        .ok();
    let running = class.grade_within(1, "AssocMaxSubmitJobLimit").spawn();
    wait_until("it waits", || {
        class.read("log").contains("waiting for room")
    });
    class.sh(&format!("scancel {}", other.stdout)).ok();
    assert_eq!(running.wait().code, 0);
    class.grades().has(json!({"hw": [{"status": "graded"}]}));
}

#[test]
fn a_limit_on_queued_jobs_that_nothing_fills_is_a_fault() {
    let class = Class::new(&[("a", QUICK)]);
    let done = class.grade_within(0, "AssocGrpSubmitJobsLimit").run();
    assert!(
        done.code == 1 && done.stdout.contains("AssocGrpSubmitJobsLimit"),
        "{done}"
    );
}

#[test]
fn teardown_commands_follow_the_grading_and_cost_no_result() {
    let class = Class::new(&[("a", r#"touch "$GATE/graded"; echo right; echo 1"#)]);
    class.configure(&[
        (
            "failing",
            "slurm_setup: [WORD=kept], slurm_teardown: ['ls gate >seen', 'echo $WORD >>seen', 'false', 'exit 3']",
        ),
        ("cancelled", "slurm_teardown: ['scancel $SLURM_JOB_ID', sleep 60]"),
    ]);
    let done = class.grade().ok();
    assert!(
        done.stderr.contains("a teardown command failed: false"),
        "{done}"
    );
    assert_eq!(class.read("seen"), "graded\nkept\n");
    class.grades().has(json!({"hw": [{"data": {"passed": 2}}]}));
}

#[test]
fn the_example_works() {
    let class = Class::new(&[]);
    class
        .sh(&format!("cp -r {EXAMPLE}/. . && exec grader class"))
        .ok();
    let full = json!({"data": {"passed": 7}});
    class.grades().has(json!({"primes": [full, full, {"name": "off-by-one"}, {"name": "typo", "status": "error"}]}));
}
