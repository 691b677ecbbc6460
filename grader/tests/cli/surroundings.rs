//! What each build and test starts with is the same, whatever the caller has and whatever ran before.

use crate::*;

fn under(w: &World, shell: &str) -> Json {
    w.mkdir(HAND_IN);
    w.sh(&format!(
        "{shell}; exec grader run {HW} {HAND_IN} --format json"
    ))
    .json()
}

#[test]
fn the_callers_locale_zone_umask_and_stack_have_no_effect() {
    let w = &World::new();
    let list = [
        ("locale", "run = 'printf Zoë | wc -m'\nstdout = \"3\\n\""),
        ("zone", "run = 'date -d @0 +%H'\nstdout = \"00\\n\""),
        (
            "modes",
            "run = 'touch new; stat -c %a new built data d'\nstdout = \"644\\n644\\n644\\n755\\n\"",
        ),
        ("stack", "run = 'ulimit -s'\nstdout = \"8192\\n\""),
        (
            "limits",
            "run = 'test $(ulimit -n) -gt 99 -a $(ulimit -v) = unlimited -a $(ulimit -t) = unlimited'",
        ),
        ("hash", "run = 'echo $PYTHONHASHSEED'\nstdout = \"0\\n\""),
    ];
    let files = [("supplied/data", ""), ("supplied/d/x", "")];
    assignment(w, &(tests(&list) + "[build]\nrun = 'touch built'"), &files);
    all_are(
        under(w, "ulimit -Ss 8192").has(json!({"warnings": null})),
        "passed",
    );
    let odd = under(
        w,
        "export LC_ALL=C LC_CTYPE=C LANG=C TZ=XXX-9; umask 77; ulimit -Ss 20000; ulimit -Sn 99; ulimit -St 50; ulimit -Sv 9000000",
    );
    all_are(&odd, "passed");
    assert_mentions(&odd["warnings"].to_string(), &["TZ=XXX-9", "stack = "]);

    assignment(
        w,
        &tests(&[(
            "t",
            "run = 'date -d @0 +%H'\nstdout = \"09\\n\"\nenv = ['TZ']\nstack = '9M'",
        )]),
        &[],
    );
    all_are(
        under(w, "export TZ=XXX-9; ulimit -Ss 20000").has(json!({"warnings": null})),
        "passed",
    );
}

#[test]
fn a_locale_or_zone_that_is_not_installed_gets_a_warning() {
    let w = &World::new();
    assignment(
        w,
        &tests(&[(
            "t",
            "run = 'true'\nenv = ['LANG=xx_XX.UTF-8', 'TZ=Europe/Berln']",
        )]),
        &[],
    );
    assert_mentions(
        &grade(w, &[])["warnings"].to_string(),
        &["have LANG=xx_XX", "have TZ=Europe/Berln"],
    );
}

#[test]
fn old_records_keep_the_callers_locale_until_they_are_made_again() {
    let w = &World::new();
    let toml = tests(&[(
        "t",
        "run = 'printf Zoë | wc -m; date -d @0 +%H'\nrecord = ['stdout']",
    )]);
    assignment(w, &toml, &[("reference/x", "")]);
    w.call(&["grader", "record", HW]).ok();
    assert_eq!(w.read("hw/expected/t/stdout"), "3\n00\n");
    w.write("hw/expected/t/stdout", "4\n09\n");
    all_are(&under(w, "export TZ=XXX-9"), "failed");
    w.sh("sed -i /fixed_surroundings/d hw/expected/index.toml")
        .ok();
    all_are(&under(w, "export TZ=XXX-9"), "passed");
}

#[test]
fn tests_run_where_their_build_ran_among_what_it_left() {
    if lacks(&[PYTHON]) {
        return;
    }
    let w = &World::new();
    let look = "test $(cat where) = $PWD && cmp big copy && test $(stat -c %a.%Y d) = 750.1000 -a ! -e new -a -p pipe";
    // A write through a mapping, under another name, that leaves the size and the times as they were.
    let harm = "import mmap, os\ntimes = os.stat('big')\nos.link('big', 'd/other')\n\
                with open('d/other', 'r+b') as file: mmap.mmap(file.fileno(), 0)[0] = 7\n\
                os.remove('d/other')\nos.utime('big', ns=(times.st_atime_ns, times.st_mtime_ns))\n\
                open('new', 'w')\nos.chmod('d', 0)";
    let test = format!("[[test]]\nrun = '{look} && python3 harm.py && sleep 0.1'\n");
    let build = "pwd > where; head -c 1M /dev/zero | tee big > copy; mkdir -m 750 d; touch -d @1000 d; mkfifo pipe";
    assignment(
        w,
        &format!("jobs = 3\n[build]\nrun = '{build}'\n{}", test.repeat(8)),
        &[],
    );
    all_are(&grade(w, &[("harm.py", harm)]), "passed");
}

#[test]
fn java_is_told_the_memory_limit_in_silence() {
    if lacks(&[JDK]) {
        return;
    }
    let w = &World::new();
    let source = "class M { public static void main(String[] a) { System.out.print(Runtime.getRuntime().maxMemory() < 200 << 20); } }";
    let list = [
        (
            "told",
            "run = 'java M 2>&1'\nmemory = '256M'\nstdout = 'true'",
        ),
        (
            "own choice",
            "run = 'java -Xmx240m M'\nmemory = '256M'\nstdout = 'false'",
        ),
        (
            "others",
            "run = 'echo $NODE_OPTIONS $GOMEMLIMIT'\nmemory = '256M'\nstdout = \"--max-old-space-size=176 176MiB\\n\"",
        ),
    ];
    assignment(
        w,
        &(tests(&list) + "[build]\nrun = 'javac M.java'\nmemory = '512M'"),
        &[],
    );
    all_are(&grade(w, &[("M.java", source)]), "passed");
}
