//! Pythons that are not the system's.

use crate::*;

const USES_LIBRARY: &str = "[[test]]\nname = 'library'\nrun = \"python3 -c 'import course; print(course.N, end=str())'\"\nstdout = '7'\n";
const TOOL: &str = "#!/gone/bin/python3\nimport course\nprint(course.N, end='')\n";

/// Makes a virtual environment with the module `course`, and returns the folder of its packages.
fn venv(w: &World, folder: &str) -> String {
    w.call(&["python3", "-m", "venv", "--without-pip", folder])
        .ok();
    let script = "import site; print(site.getsitepackages()[0], end='')";
    let python = w.path(format!("{folder}/bin/python3"));
    let packages = w.call(&[&python, "-c", script]).ok().stdout;
    w.write(format!("{packages}/course.py"), "N = 7\n");
    packages
}

fn program(w: &World, path: &str, text: &str) {
    w.write(path, text);
    w.call(&["chmod", "+x", path]).ok();
}

/// `grader`, with `folder` first on `PATH`.
fn with_path<'a>(w: &'a World, folder: &str, arguments: &str) -> Call<'a> {
    w.mkdir(HAND_IN);
    w.sh(&format!(
        "PATH='{}':$PATH grader {arguments}",
        w.path(folder)
    ))
}

fn graded(w: &World, folder: &str) -> Json {
    with_path(w, folder, "run hw hand-in --format json").json()
}

#[test]
fn a_virtual_environment_is_used_and_no_more_of_it_is_opened() {
    if lacks(&[PYTHON]) {
        return;
    }
    for folder in ["../home/my env", "own", "hw/.venv"] {
        let w = &World::new();
        assignment(w, "", &[("reference/answer", "secret")]);
        let packages = venv(w, folder);
        program(w, &format!("{folder}/bin/tool"), TOOL);
        w.write(format!("{folder}/notes"), "secret");
        w.write(format!("{packages}/editable.pth"), w.path("hw/reference"));
        let (notes, answer) = (
            w.path(format!("{folder}/notes")),
            w.path("hw/reference/answer"),
        );
        let attempts = format!(
            "run = '''cat '{notes}' {answer} 2>/dev/null; touch '{packages}/new' 2>/dev/null; tool'''\nstdout = '7'"
        );
        let build = "[build]\nrun = \"python -c 'import course'\"\n";
        let more = tests(&[("closed", &attempts)]);
        w.write("hw/assignment.toml", format!("{build}{USES_LIBRARY}{more}"));
        all_are(&graded(w, &format!("{folder}/bin")), "passed");
        assert!(!w.exists(format!("{packages}/new")));
    }
}

#[test]
fn a_shim_is_asked_once_and_its_python_keeps_the_users_packages() {
    if lacks(&[PYTHON]) {
        return;
    }
    let w = &World::new();
    let base = w.path("../home/versions/3");
    let user_site = w
        .sh(&format!(
            "mkdir -p {base}/bin {base}/lib && cp -L $(command -v python3) {base}/bin/python3 &&
             ln -s $(python3 -c 'import os; print(os.path.dirname(os.__file__))') {base}/lib &&
             python3 -m site --user-site"
        ))
        .ok()
        .stdout;
    w.write(format!("{}/course.py", user_site.trim()), "N = 7\n");
    program(w, &format!("{base}/bin/tool"), TOOL);
    let shim = format!("#!/bin/sh\necho >> ~/asked\nexec {base}/bin/${{0##*/}} \"$@\"\n");
    for name in ["python3", "tool"] {
        program(w, &format!("../home/shims/{name}"), &shim);
    }
    let prefix = format!(
        "run = \"python3 -c 'import sys; print(sys.prefix, end=str())'\"\nstdout = '{}/home/versions/3'",
        w.root
    );
    let more = tests(&[("prefix", &prefix), ("tool", "run = 'tool'\nstdout = '7'")]);
    assignment(w, &format!("{USES_LIBRARY}{more}"), &[]);
    w.write(".python-version", "2.7");
    let results = graded(w, "../home/shims");
    all_are(&results, "passed");
    assert_eq!(w.read("../home/asked"), "\n");
    assert_mentions(&results["warnings"].to_string(), &[".python-version"]);
}

#[test]
fn record_check_and_class_use_it_too() {
    if lacks(&[PYTHON]) {
        return;
    }
    let w = &World::new();
    let toml = "[[test]]\nrun = 'python3 main.py'\nrecord = ['stdout']\n";
    let main = "import course\nprint(course.N)\n";
    assignment(w, toml, &[("reference/main.py", main)]);
    venv(w, ".venv");
    with_path(w, ".venv/bin", "record hw").ok();
    with_path(w, ".venv/bin", "check hw").ok();
    w.write("students/ada/main.py", main);
    w.write(
        "test.sh",
        "python3 main.py && echo '{\"passed\": 1, \"total\": 1}'\n",
    );
    w.write(
        "grader-config.yaml",
        "assignments:\n  - name: a\n    submissions_dir: students\n    tasks:\n      \
         - { name: tests, assignment: hw }\n      - { name: script, test_script_path: test.sh }\n",
    );
    let done = with_path(w, ".venv/bin", "class").run();
    ends(&done, 0, &["1 passing every test"]);

    venv(w, "hw/.venv");
    w.sh("mv students hw/.venv/lib && sed -i 's|: students|: hw/.venv/lib/students|' grader-config.yaml").ok();
    w.write("hw/.venv/lib/students/ada/more", "");
    let done = with_path(w, "hw/.venv/bin", "class").run();
    ends(&done, 1, &["would open", "lib/students"]);
}

#[test]
fn one_that_holds_a_secret_is_a_fault_only_where_python_is_used() {
    if lacks(&[PYTHON]) {
        return;
    }
    let w = &World::new();
    let packages = venv(w, "env");
    w.write("env/lib/answers", "secret");
    let attempt = || with_path(w, "env/bin", "run hw hand-in --hide env/lib/answers").run();
    assignment(
        w,
        "[[test]]\nrun = 'sh go.sh'",
        &[("supplied/go.sh", "python3 -V")],
    );
    assert_refused(
        attempt(),
        1,
        &["env/bin/python3", "would open", "env/lib/answers"],
    );
    for keys in [
        "run = 'true'",
        "run = 'python3 -V'\nenv = ['PATH=/usr/bin:/bin']",
    ] {
        assignment(w, &tests(&[("t", keys)]), &[]);
        ends(&attempt(), 0, &["tests cannot use"]);
    }

    assignment(w, USES_LIBRARY, &[("reference/main.py", "")]);
    let origin = json!({"url": format!("file://{}", w.path("hw/reference")), "dir_info": {}});
    w.write(
        format!("{packages}/hw-1.dist-info/direct_url.json"),
        origin.to_string(),
    );
    let refused =
        |folder, words| assert_refused(with_path(w, folder, "run hw hand-in").run(), 1, &[words]);
    refused("env/bin", "a copy of");
    venv(w, "../home");
    refused("../home/bin", "installed directly in");
    program(
        w,
        "shims/python3",
        "#!/bin/sh\necho no such version >&2; exit 1",
    );
    refused("shims", "no such version");
}

#[test]
fn staffs_own_path_wins() {
    if lacks(&[PYTHON]) {
        return;
    }
    let w = &World::new();
    let packages = venv(w, "env");
    let keys = format!(
        "run = \"! python3 -c 'import course' && ! cat {packages}/course.py\"\nenv = ['PATH=/usr/bin:/bin']"
    );
    assignment(
        w,
        &format!("{USES_LIBRARY}{}", tests(&[("own", &keys)])),
        &[],
    );
    all_are(&graded(w, "env/bin"), "passed");
}

#[test]
fn asking_runs_nobody_elses_code() {
    if lacks(&[PYTHON]) {
        return;
    }
    let w = &World::new();
    let packages = venv(w, "env");
    let mark = format!("open('{}', 'w')\n", w.path("ran"));
    for file in ["json.py", "hand-in/main.py", "hand-in/sitecustomize.py"] {
        w.write(file, &mark);
    }
    let editable = format!("{}\nimport main\n", w.path(HAND_IN));
    w.write(format!("{packages}/editable.pth"), editable);
    assignment(w, "[[test]]\nrun = 'true'", &[]);
    with_path(w, "env/bin", "run hw hand-in")
        .env("PYTHONPATH", &w.path(HAND_IN))
        .ok();

    // It fails, so that the control runs too.
    assignment(
        w,
        "[[test]]\nrun = 'cat answer'",
        &[("reference/answer", "")],
    );
    program(
        w,
        "hand-in/bin/python3",
        &format!("#!/bin/sh\ntouch {}", w.path("ran")),
    );
    let done = with_path(w, "hand-in/bin", "run hw hand-in").run();
    assert_mentions(&done.to_string(), &["which is being graded"]);
    assert!(!w.exists("ran"));
    w.call(&[&w.path("env/bin/python3"), "-c", ""]).ok();
    assert!(w.exists("ran"));
}

#[test]
fn a_package_installs_with_pip_and_leaves_the_environment_behind() {
    if lacks(&[PYTHON]) {
        return;
    }
    let w = &World::new();
    let package = "[package]\npip = ['numpy>=1.2', \"tomli; python_version < '3.11'\"]\n";
    assignment(w, &format!("{USES_LIBRARY}{package}"), &[]);
    venv(w, "hw/.venv");
    w.sh("mkdir small; cp $(command -v runner) small; cp small/runner small/grader")
        .ok();
    w.sh("grader package gradescope hw -o a.zip --binaries small && python3 -m zipfile -e a.zip source",
    )
    .ok();
    w.sh("grader package prairielearn hw -o question --no-binaries --image mine")
        .ok();
    assert!(!w.exists("source/.venv"));
    let recorder = "#!/bin/sh\nprintf '%s|' $(umask) $PIP_BREAK_SYSTEM_PACKAGES \"$@\" >&2\n";
    program(w, "image/python3", recorder);
    let from_dockerfile = "sed -n 's|^RUN sh /tmp/|sh question/tests/grader-bin/|p' question/tests/grader-bin/Dockerfile | sh";
    for build in ["bash source/setup.sh", from_dockerfile] {
        let done = w
            .sh(&format!("umask 077; PATH=$PWD/image:$PATH; {build}"))
            .ok();
        assert_eq!(
            done.stderr,
            "0022|1|-m|pip|install|--no-cache-dir|numpy>=1.2|tomli; python_version < '3.11'|"
        );
    }
}

#[test]
fn one_that_cannot_start_in_the_sandbox_is_a_fault() {
    if lacks(&[PYTHON]) {
        return;
    }
    let w = &World::new();
    let packages = venv(w, "env");
    program(w, "env/bin/tool", TOOL);
    w.write(format!("{packages}/broken.pth"), "import os; os._exit(1)");
    assignment(w, "[[test]]\nrun = 'tool'", &[]);
    all_are(&graded(w, "env/bin"), "error");
}
