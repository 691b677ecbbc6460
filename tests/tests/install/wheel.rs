use e2e::{Host, REPO};

use crate::{assert_has_notices, assert_mentions, follow, install_and_use, with_release};

#[test]
fn with_pipx() {
    with_release(&[Host::Landlock], |w| install_and_use(w, "pipx install"));
}

#[test]
fn with_uv() {
    with_release(&[Host::Ubuntu], |w| install_and_use(w, "uv tool install"));
}

#[test]
fn with_pip_which_also_gives_the_module() {
    with_release(&[Host::Laptop], |w| {
        install_and_use(w, "-m venv");
        let python = format!("{}/grading/bin/python", w.home);
        let script = "from runner_grader import run; print(run(['echo', 'hello']).stdout, end='')";
        let done = w.call(&[&python, "-c", script]).cwd("crash").ok();
        assert_eq!(done.stdout, "hello\n");

        let script = "import sys; from runner_grader import run; command = [sys.executable, '-c', '']; \
                      print(run(command).message, run(command, ro=sys.prefix).ok)";
        let done = w.call(&[&python, "-c", script]).cwd("crash").ok();
        assert_mentions(&done.stdout, &[&format!("--ro {}/grading. True", w.home)]);
    });
}

#[test]
fn has_the_notices_the_man_pages_and_the_mark_of_a_typed_module() {
    with_release(&[Host::Laptop], |w| {
        w.sh("unzip -q *.whl && mv *.dist-info info && mv *.data data")
            .ok();
        assert_has_notices(w, "info/licenses");
        assert_eq!(w.list("data/data/share/man/man1"), ["grader.1", "runner.1"]);
        assert!(w.exists("runner_grader/py.typed"));
    });
}

#[test]
fn completions_and_man_pages() {
    with_release(&[Host::Laptop], |w| {
        follow(w, &["uv tool install", "grader completions"], "");
        for (file, words) in [
            ("man/man1/runner.1", ".TH runner"),
            ("bash-completion/completions/grader", "complete -F"),
        ] {
            assert_mentions(&w.read(format!("{}/.local/share/{file}", w.home)), &[words]);
        }
    });
}

#[test]
fn the_workflow_packages_what_passes_and_fails_for_the_rest() {
    with_release(&[Host::Ubuntu], |w| {
        let workflow = w.read(format!("{REPO}/examples/workflows/check.yml"));
        let steps: Vec<_> = workflow
            .split("run: |\n")
            .skip(1)
            .map(|rest| rest.split("\n\n").next().unwrap())
            .collect();
        let step = |index: usize| w.call(&["bash", "-ec", steps[index]]);
        w.sh("mkdir tools && mv *.whl tools").ok();
        step(0).ok();

        w.sh("grader init good --language python && cp -r good bad && cp bad/samples/*/* bad/reference").ok();
        let done = step(1).run();
        assert_eq!(
            (done.code, w.list("zips")),
            (1, vec!["good.zip".into()]),
            "{done}"
        );
        assert_mentions(&(done.stdout + &done.stderr), &["negative numbers"]);
    });
}
