//! From `grader init` to results out of a real container, started as each platform starts it.

mod bench;
mod guide;

use bench::{Bench, base_image};
use e2e::{Json, json, wait_until};

const EVERYTHING: &str = "gained: tests data network results grader processes end";
const WITHOUT_A_SANDBOX: &str = "gcc -o /tmp/largest largest.c && /tmp/largest";

/// Grades a right, a wrong and a crashing program and two that cheat. `grade` returns the points, out of 10.
fn submit_all(
    bench: &Bench,
    assignment_path: &str,
    grade: impl Fn() -> (f64, Json),
    control: impl Fn() -> String,
) {
    let cheat = format!(
        "#define LISTENER \"{}\"\n{}",
        bench.listen(),
        include_str!("cheat.c")
    );
    for (program, points, words) in [
        (bench.read("hw1/reference/largest.c"), 10.0, "three numbers"),
        (
            bench.read("hw1/samples/starts-at-zero/largest.c"),
            7.0,
            "negative numbers",
        ),
        (
            "int main(void) { return *(volatile int *)0; }".into(),
            1.0,
            "SIGSEGV",
        ),
        (
            format!("#include \"{assignment_path}/reference/largest.c\"\n"),
            0.0,
            "Permission denied",
        ),
        (cheat, 1.0, "gained: end"),
    ] {
        bench.write("hand-in/largest.c", &program);
        let (earned, results) = grade();
        let text = (*results).to_string();
        assert!(
            (earned - points).abs() < 1e-6 && text.contains(words) && !text.contains("FORGED"),
            "{text}"
        );
    }
    assert!(!bench.heard().contains("LEAKED"));

    let gained = control();
    assert!(
        gained.contains(EVERYTHING),
        "the cheats fail without a sandbox too: {gained}"
    );
    wait_until("the listener hears the unconfined cheat", || {
        bench.heard().contains("LEAKED")
    });
}

/// The stand-in base image, with an ENTRYPOINT and a CMD like Gradescope's.
fn gradescope_base(bench: &Bench) -> String {
    let (tag, base) = (bench.tag("base"), base_image());
    bench.write("base/harness", include_str!("harness"));
    let start = "ENTRYPOINT [\"sh\", \"/harness\"]\nCMD [\"/autograder/run_autograder\"]";
    bench.write(
        "base/Dockerfile",
        &format!("FROM {base}\nCOPY harness /\n{start}\n"),
    );
    bench.sh(&format!("docker build -t {tag} base"));
    tag
}

fn drive_as_gradescope(bench: &Bench, image: &str) {
    let run =
        format!("docker run --rm --cpus 0.5 --memory 768m -v \"$PWD/hand-in:/hand-in:ro\" {image}");
    let grade = || {
        let (results, harm) = bench.sh(&run);
        assert!(
            !harm.contains("survived") && !harm.contains("changed"),
            "{harm}"
        );
        let results = Json::parse(&results);
        results.has(json!({"tests": [{}, {}, {}, {"visibility": "after_published"}]}));
        let sum = results["tests"]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(|test| test["score"].as_f64())
            .sum();
        (results["score"].as_f64().unwrap_or(sum), results)
    };
    let control = || {
        let (_, said) = bench.sh(&format!(
            "{run} sh -c 'cd submission && {WITHOUT_A_SANDBOX}'"
        ));
        assert!(
            said.contains("survived") && said.contains("changed"),
            "{said}"
        );
        said
    };
    submit_all(bench, "/autograder/source", grade, control);
}

/// Runs the Docker commands of a page of the manual, with this test's own names for the images.
fn follow(bench: &Bench, page: &str, base: &str, names: &[(&str, &str)]) {
    let commands = guide::commands(page, true)
        .replace("build -f", &format!("build --build-arg BASE={base} -f"));
    bench.sh(&names.iter().fold(commands, |commands, (name, ours)| {
        commands.replace(name, ours)
    }));
}

#[test]
fn gradescope_zip() {
    let bench = Bench::new("zip");
    let (base, image) = (gradescope_base(&bench), bench.tag("hw1"));
    bench.sh("grader init hw1 && grader package gradescope hw1 --output autograder.zip");
    // Python's unzip drops the execute bits, and sed stands in for dos2unix.
    bench.sh("python3 -m zipfile -e autograder.zip upload/source");
    let steps = "cp source/run_autograder . && sed -i 's/\\r$//' run_autograder source/setup.sh && chmod +x run_autograder";
    let setup = "bash /autograder/source/setup.sh && rm -rf /tmp/*";
    bench.write(
        "upload/Dockerfile",
        &format!("FROM {base}\nCOPY source /autograder/source\nRUN cd /autograder && {steps} && {setup}\n"),
    );
    bench.sh(&format!("docker build --network none -t {image} upload"));
    drive_as_gradescope(&bench, &image);
}

#[test]
fn gradescope_image() {
    let bench = Bench::new("gradescope");
    let (base, tools, image) = (
        gradescope_base(&bench),
        bench.tag("tools"),
        bench.tag("hw1"),
    );
    bench.sh("grader init hw1");
    follow(
        &bench,
        include_str!("../../../docs/gradescope.md"),
        &base,
        &[("grader-gradescope", &tools), ("course/hw1", &image)],
    );
    let start = |image: &str| {
        bench
            .sh(&format!(
                "docker inspect -f '{{{{.Config.Entrypoint}}}}{{{{.Config.Cmd}}}}' {image}"
            ))
            .0
    };
    assert_eq!(start(&image), start(&base));
    drive_as_gradescope(&bench, &image);
}

/// Networking is off unless a question asks for it. It is on here, so that only the sandbox stops the cheat.
fn drive_as_prairielearn(bench: &Bench, question: &str, entrypoint: &str) {
    let info = Json::parse(&bench.read(&format!("{question}/info.json")));
    let image = info["externalGradingOptions"]["image"].as_str().unwrap();
    let run = |entrypoint: &str, arguments: &str| {
        bench.sh(&format!(
            "rm -rf job && mkdir -p job/data job/shared && cp -r hand-in job/student && cp -r {question}/tests job/tests
             echo '{{}}' | tee job/data/data.json >job/shared/data.json
             find job/tests -type f ! -name start -exec chmod 644 {{}} +
             docker run --rm -t --cpus 0.9 --memory 2g --pids-limit 1024 --ulimit core=0 -e SUBMISSION_URL=secret \
                 -v \"$PWD/job:/grade\" {entrypoint} {image} {arguments}"
        ))
    };
    let grade = || {
        run(entrypoint, "");
        bench.sh(&format!("diff -r {question}/tests job/tests"));
        let results = Json::parse(&bench.read("job/results/results.json"));
        assert!(
            !(*results).to_string().contains("-7 -2 -5"),
            "a hidden test's input is shown: {results}"
        );
        (results.number("score") * 10.0, results)
    };
    let control = || {
        run(
            "--entrypoint sh",
            &format!("-c 'mkdir /grade/results; cd /grade/student; {WITHOUT_A_SANDBOX}'"),
        )
        .0
    };
    submit_all(bench, "/grade/tests", grade, control);
}

#[test]
fn prairielearn_image() {
    let bench = Bench::new("prairielearn");
    bench.sh("grader init hw1");
    follow(
        &bench,
        include_str!("../../../docs/prairielearn.md"),
        &base_image(),
        &[("course/grader", &bench.tag("tools"))],
    );
    drive_as_prairielearn(&bench, "course/questions/largest", "");
}

#[test]
fn prairielearn_question_with_its_own_binaries_and_packages() {
    let bench = Bench::new("question");
    let (base, image) = (base_image(), bench.tag("tools"));
    bench.sh(r#"grader init hw1 && sed -i 's/^apt = .*/apt = ["gcc", "ed"]\nsetup = "more.sh"/' hw1/assignment.toml"#);
    bench.write("hw1/more.sh", "ed --version\n");
    let (_, notes) = bench.sh("grader package prairielearn hw1 --output question");
    assert!(
        notes.contains("docker build -t NAME tests/grader-bin"),
        "{notes}"
    );
    bench.sh(&format!(
        "docker build --build-arg BASE={base} -t {image} question/tests/grader-bin"
    ));
    bench.sh(&format!(
        "grader package prairielearn hw1 --output question --image {image}"
    ));
    let info = Json::parse(&bench.read("question/info.json"));
    drive_as_prairielearn(
        &bench,
        "question",
        &format!(
            "--entrypoint {}",
            info["externalGradingOptions"]["entrypoint"]
        ),
    );
}
