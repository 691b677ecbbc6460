//! Archives of each kind, alone and among other files.

use crate::submissions::*;
use crate::*;

const WORK: &str = "mkdir hw; echo echo hi >hw/go.sh";

fn world(keys: &str) -> World {
    let w = World::new();
    assignment(&w, &format!("{keys}{RUNS_GO}"), &[]);
    w
}

#[test]
fn each_kind_of_archive_is_unpacked() {
    if lacks(&[PYTHON]) {
        return;
    }
    let w = &world(REQUIRES_GO);
    for name in ["a.tar", "a.tar.gz", "a.tgz", "a.tar.bz2", "a.tar.xz"] {
        let pack = format!("{WORK}; python3 -m tarfile -c {name} hw; rm -r hw; touch report.pdf");
        passes_with(
            grade_made(w, &pack),
            &[&format!("The archive {name} was unpacked."), "folder hw/"],
        );
        let path = format!("{HAND_IN}/{name}");
        passes_with(
            w.call(&["grader", "run", HW, &path, "--format", "json"])
                .json(),
            &["folder hw/"],
        );
    }
    for pack in [
        "python3 -m zipfile -c 'a (1).ZIP' hw",
        "python3 -m zipfile -c a.jar hw",
        "tar czf misnamed.zip ./hw",
        "gzip <hw/go.sh >go.sh.gz",
        "(tar cz hw; head -c 999 /dev/zero) >padded.tgz",
        "tar czf a.tgz hw; python3 -m zipfile -c b.zip a.tgz; rm a.tgz",
        "tar czf a.tgz hw; tar cf same.tar hw",
        // One block of zstd that is stored as it is.
        r"printf '\050\265\057\375\040\010\101\0\0echo hi\n' >go.sh.zst",
    ] {
        passes_with(
            grade_made(w, &format!("{WORK}; {pack}; rm -r hw")),
            &["was unpacked"],
        );
    }
}

#[test]
fn without_a_list_the_reference_or_the_commands_say_what_to_look_for() {
    let w = &world("");
    let pack = format!("{WORK}; tar czf a.tgz hw; rm -r hw; touch README");
    passes_with(grade_made(w, &pack), &["was unpacked"]);
    assignment(
        w,
        "[[test]]\nrun = 'test -e g?.sh'",
        &[("reference/go.sh", "")],
    );
    passes_with(grade_made(w, &pack), &["was unpacked"]);
}

#[test]
fn an_archive_that_is_meant_or_is_a_backup_stays_packed() {
    let w = &World::new();
    let pack = format!("{WORK}; tar czf a.tgz hw; rm -r hw");
    for run in ["tar xf a.tgz; sh hw/go.sh", "tar xf *.tgz; cd hw; sh go.sh"] {
        assignment(w, &format!("[[test]]\nrun = '{run}'"), &[]);
        passes_without_notes(grade_made(w, &pack));
    }
    for keys in ["", REQUIRES_GO] {
        assignment(w, &format!("{keys}{RUNS_GO}"), &[]);
        let old = "echo false >go.sh; tar czf old.tgz go.sh; echo echo hi >go.sh; chmod +x go.sh; echo >broken.zip";
        passes_without_notes(grade_made(w, old));
    }
}

#[test]
fn loose_and_packed_files_are_joined_unless_they_disagree() {
    let w = &world("submission.required = ['go.sh', 'b']\n");
    passes_with(
        grade_made(w, &format!("{WORK}; tar cf a.tar hw; rm -r hw; touch b")),
        &["was unpacked"],
    );
    let both = format!("{WORK}; touch hw/b; tar cf a.tar hw; echo >>hw/go.sh");
    earns_nothing_with(
        grade_made(w, &format!("{both}; tar cf b.tar hw; rm -r hw")),
        &["one go.sh in b.tar and another in a.tar, so the grader cannot choose"],
    );
    earns_nothing_with(
        grade_made(w, &format!("{both}; mv hw/go.sh .; rm -r hw")),
        &["one go.sh in a.tar and another outside it"],
    );
}

#[test]
fn links_and_escapes_in_a_tar_archive_are_left_out() {
    let w = &World::new();
    assignment(
        w,
        "[[test]]\nrun = 'sh go.sh; ls'\nstdout = \"hi\\ngo.sh\\n\"",
        &[],
    );
    let pack = "echo echo hi >go.sh; ln -s ../hw/assignment.toml link; mkfifo pipe; touch ../up; \
        tar cPf a.tar go.sh link pipe ../up; rm go.sh link pipe ../up";
    passes_with(grade_made(w, pack), &["link, pipe, ../up"]);
}

#[test]
fn what_cannot_be_unpacked_is_refused_in_words() {
    if lacks(&[PYTHON]) {
        return;
    }
    let w = &world(REQUIRES_GO);
    let header = |keys: &str, more: &str| {
        format!(
            "python3 -c \"import tarfile; t = tarfile.TarInfo('go.sh'); {keys}; open('a.tar', 'wb').write(t.tobuf(){more})\""
        )
    };
    let nest = "echo echo hi >go.sh; tar cf 0.tar go.sh; rm go.sh; for n in 1 2 3; do tar cf $n.tar $((n-1)).tar; rm $((n-1)).tar; done";
    for (pack, words) in [
        (
            r"printf '7z\274\257\047\034' >a.7z",
            "cannot open a 7z archive",
        ),
        (
            r"printf 'Rar!\032\007' >a.rar; touch b",
            "a.rar was not used. The grader cannot open a RAR archive",
        ),
        (
            &header("t.size = 1 << 40", ""),
            "unpacks to more than 256MB",
        ),
        (&header("t.size = 900", " + b'x'"), "cut short"),
        (
            &header("t.name = 'x' * (2 << 20)", ""),
            "cannot be read as a tar archive",
        ),
        (
            "head -c 17M /dev/zero | gzip -1 >go.sh.gz",
            "unpacks to more than 16MB",
        ),
        (
            "seq 9999 >go.sh; tar cz go.sh | head -c 999 >a.tgz; rm go.sh",
            "cannot be read as a tar archive",
        ),
        (nest, "nested more than 3 deep"),
        (
            "for n in $(seq 17); do tar cf $n.tar -T /dev/null; done",
            "more than 16 archives",
        ),
    ] {
        earns_nothing_with(grade_made(w, pack), &[words]);
    }
}

#[test]
fn a_class_takes_tar_archives() {
    let w = &World::new();
    let verdict = r#"echo '{"passed": 1, "total": 1}'"#;
    w.write("hw/go.sh", verdict);
    w.write("in/cy/go.sh", verdict);
    w.write("in/cy.tgz", "damaged");
    w.sh("tar czf in/ada.tar.gz hw; mkdir in/bo; cp in/ada.tar.gz in/bo/hw.tgz")
        .ok();
    w.write("test.sh", "#!/bin/sh\nsh go.sh\n");
    let task = "tasks: [{name: t, test_script_path: test.sh}]";
    w.write(
        "grader-config.yaml",
        format!("assignments:\n  - name: hw\n    submissions_dir: in\n    {task}\n"),
    );
    w.call(&["grader", "class"]).ok();
    let gradebook = w.read("leaderboard-gradebook.csv");
    assert_mentions(&gradebook, &["ada", "bo", "cy"]);
    assert_eq!(gradebook.matches("graded,").count(), 3, "{gradebook}");
}
