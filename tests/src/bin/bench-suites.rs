//! What `framework` costs over the framework alone, for 200 cases, and what 20 `call` tests cost beside pytest.

use std::time::Instant;

use e2e::{Host, Setup, World};

const ROUNDS: usize = 5;

struct Suite {
    name: &'static str,
    /// Of its `[[test]]`, beside `run`.
    keys: &'static str,
    run: &'static str,
    /// The test file, and its text before the cases.
    file: (&'static str, &'static str),
    /// `N` is its number.
    case: &'static str,
    /// The student's file, and its text. `FAILS` says for which `n` it crashes.
    work: (&'static str, &'static str),
    /// Run among staff's files, and as the assignment's build.
    builds: [&'static str; 2],
}

const PYTEST: Suite = Suite {
    name: "pytest",
    keys: "framework = 'pytest'",
    run: "python3 -m pytest -q test_f.py",
    file: ("test_f.py", "from f import f\n"),
    case: "def test_N():\n    assert f(N) == N\n",
    work: (
        "f.py",
        "import os\ndef f(n):\n    return os.abort() if FAILS else n\n",
    ),
    builds: ["true", "true"],
};

const SUITES: [Suite; 3] = [
    PYTEST,
    Suite {
        name: "student_modules",
        keys: "framework = 'pytest'\nstudent_modules = ['f']",
        ..PYTEST
    },
    Suite {
        name: "gtest",
        keys: "framework = 'gtest'",
        run: "./t",
        file: (
            "t.cpp",
            "#include <gtest/gtest.h>\nextern \"C\" int f(int);\n",
        ),
        case: "TEST(F, CaseN) { EXPECT_EQ(f(N), N); }\n",
        work: (
            "f.c",
            "int f(int n) { return FAILS ? *(volatile int *)0 : n; }",
        ),
        builds: [
            "g++ -c t.cpp",
            "gcc -g -c f.c && g++ -o t t.o f.o -lgtest -lgtest_main",
        ],
    },
];

fn median(measure: impl Fn() -> f64) -> f64 {
    let mut values: Vec<f64> = (0..ROUNDS).map(|_| measure()).collect();
    values.sort_by(f64::total_cmp);
    values[ROUNDS / 2]
}

fn measure(w: &World, suite: &Suite) {
    let Suite {
        name,
        keys,
        run,
        file,
        case,
        work,
        builds,
    } = suite;
    let cases: String = (0..200)
        .map(|n| case.replace('N', &n.to_string()))
        .collect();
    w.write(
        format!("{name}/supplied/{}", file.0),
        format!("{}{cases}", file.1),
    );
    w.write(
        format!("{name}/assignment.toml"),
        format!(
            "[build]\nrun = '{}'\n[[test]]\n{keys}\nrun = '{run}'",
            builds[1]
        ),
    );
    w.write(
        format!("{name}/reference/{}", work.0),
        work.1.replace("FAILS", "n < 0"),
    );
    w.write(
        format!("{name}/crashing/{}", work.0),
        work.1.replace("FAILS", "n % 40 == 7"),
    );
    let set_up = format!(
        "cd {name} && (cd supplied && {}) && grader record . && mkdir alone && cp supplied/* reference/* alone && cd alone && {}",
        builds[0], builds[1]
    );
    w.sh(&set_up).ok();
    let alone = median(|| {
        let began = Instant::now();
        // A submission is new, so nothing is cached for it.
        w.sh(run)
            .cwd(format!("{name}/alone"))
            .env("PYTHONDONTWRITEBYTECODE", "1")
            .ok();
        began.elapsed().as_secs_f64() * 1e3
    });
    let graded = |folder, score| {
        median(|| {
            let began = Instant::now();
            let results = w
                .call(&[
                    "grader",
                    "run",
                    name,
                    &format!("{name}/{folder}"),
                    "--format",
                    "json",
                ])
                .json();
            assert_eq!(results["score"], score, "{results}");
            began.elapsed().as_secs_f64() * 1e3 - results["tests"][0]["wall_ms"].as_f64().unwrap()
        })
    };
    let (passing, crashing) = (graded("reference", 200.0), graded("crashing", 195.0));
    println!(
        "| `{}` | {name} | {alone:.0} ms | {passing:.0} ms, {:.2} | {crashing:.0} ms, {:.1} |",
        w.host,
        passing / alone,
        crashing / alone
    );
}

/// The same twenty checks, as `call` tests and under plain pytest.
fn measure_calls(w: &World) {
    let twenty = |text: &str| String::from_iter((0..20).map(|n| text.replace('N', &n.to_string())));
    let tests = twenty("[[test]]\nmodule = 'f.py'\ncall = 'f(N)'\nreturns = 'N'\n");
    let cases = twenty("def test_N():\n    assert f(N) == N\n");
    w.write("calls/hw/assignment.toml", tests);
    w.write("calls/alone/test_f.py", format!("from f import f\n{cases}"));
    for folder in ["alone", "work"] {
        w.write(format!("calls/{folder}/f.py"), "def f(n):\n    return n\n");
    }
    let alone = median(|| {
        let began = Instant::now();
        w.sh("python3 -m pytest -q test_f.py")
            .cwd("calls/alone")
            .env("PYTHONDONTWRITEBYTECODE", "1")
            .ok();
        began.elapsed().as_secs_f64() * 1e3
    });
    let graded = median(|| {
        let began = Instant::now();
        let results = w.sh("grader run calls/hw calls/work --format json").json();
        assert_eq!(results["score"], 20.0, "{results}");
        began.elapsed().as_secs_f64() * 1e3
    });
    println!(
        "| `{}` | 20 `call` tests, and pytest | {alone:.0} ms | {graded:.0} ms, {:.2} | |",
        w.host,
        graded / alone
    );
}

fn main() {
    for (index, host) in [Host::Docker, Host::Laptop].into_iter().enumerate() {
        Setup::new().visit(host, |w| {
            if index == 0 {
                println!(
                    "| Host | Framework | Alone | All pass | 5 crash |\n|---|---|--:|--:|--:|"
                );
            }
            SUITES.iter().for_each(|suite| measure(w, suite));
            measure_calls(w);
        });
    }
}
