//! Sources on this machine, deadlines, and repositories that misbehave.

use e2e::{Value, World, json, on};

use crate::support::*;

#[test]
fn a_roster_from_a_spreadsheet_reads_like_a_clean_one() {
    on(ONE, |w| {
        enrol(w, &[("ann", &verdict(2, "1")), ("bo", &verdict(1, "1"))]);
        let rows = "\u{feff}Autumn term;;\r\n;;\r\nStudent ID;Name ;REPOSITORY\r\n007;Núñez, Ann;../repos/ann\r\n;;\r\n8;../bo; /srv/repos/bo \r\n";
        w.write("roster.csv", rows);
        class(w).ok();
        assert_eq!(names(w), ["Núñez, Ann", "../bo"]);
        says(
            &w.read("leaderboard-gradebook.csv"),
            "\"Núñez, Ann\",007,hw,2,2,",
        );
    });
}

#[test]
fn folders_and_zips_are_graded_as_handed_in() {
    on(USUAL, |w| {
        enrol(w, &[]);
        for name in ["folder", "twice", "../wrapped/hw1"] {
            w.write(format!("/srv/in/{name}/go.sh"), verdict(2, "1"));
        }
        w.write("/srv/wrapped/__MACOSX/hw1/._go.sh", "");
        w.sh("python3 -m zipfile -c /srv/in/zipped.ZIP hw1 __MACOSX && cp /srv/in/zipped.ZIP /srv/in/twice.zip")
            .cwd("/srv/wrapped")
            .ok();
        w.write("/srv/in/broken.zip", "PK\x03\x04 and no more");
        w.write("/srv/in/index.html", "");
        w.write("/srv/in/.DS_Store", "");
        w.symlink("/srv/in/folder", "/srv/in/link");
        configure(w, "", "submissions_dir: /srv/in", &[SCRIPT]);
        says(
            &class(w).ok().stdout,
            "index.html is neither a folder nor an archive",
        );
        assert_eq!(names(w), ["folder", "zipped", "broken", "link", "twice"]);
        grades(w).has(json!({"hw": [{"status": "graded"}, {"status": "graded"}, {"status": "error"}, {"status": "error"}, {"status": "error"}]}));

        w.write("/srv/in/folder/go.sh", verdict(1, "1"));
        assert_eq!(graded(&class(w).ok()), ["folder"]);
    });
}

pub fn accepted(logins: &[&str], url: &str, commits: u32) -> Value {
    let students: Vec<_> = logins
        .iter()
        .map(|login| json!({"id": 1, "login": login}))
        .collect();
    json!({"id": 1, "commit_count": commits, "grade": null, "students": students,
        "repository": {"full_name": "course/hw-x", "html_url": url, "default_branch": "main"}})
}

fn export(w: &World) {
    let list = json!([
        accepted(&["ann"], "/srv/repos/ann", 3),
        // They began after the export was made.
        accepted(&["bo", "cy"], "/srv/repos/bo", 0)
    ]);
    for (id, slug, list) in [(7, "hw", list), (8, "other", json!([]))] {
        let folder = format!("export/classroom-1/assignment-{id}");
        w.write(
            format!("{folder}/assignment.json"),
            json!({"id": id, "slug": slug, "title": "T"}).to_string(),
        );
        w.write(
            format!("{folder}/accepted-assignments.json"),
            list.to_string(),
        );
    }
    w.write(
        "export/classroom-1/assignment-7/grades.csv",
        "assignment_name,github_username,roster_identifier,student_repository_url\n\
         T,ann,A1,/srv/repos/ann\nT,bo,B2,/srv/repos/bo\nT,cy,C3,/srv/repos/bo\n",
    );
}

#[test]
fn an_export_is_read_from_any_level() {
    on(ONE, |w| {
        enrol(w, &[("ann", &verdict(2, "1")), ("bo", &verdict(1, "1"))]);
        export(w);
        let one = "export/classroom-1/assignment-7";
        let files = [
            format!("{one}/accepted-assignments.json"),
            format!("{one}/grades.csv"),
        ];
        for path in [
            "export",
            "export, id: 7",
            "export/classroom-1, slug: hw",
            one,
            &files[0],
            &files[1],
        ] {
            configure(w, "", &format!("classroom_export: {path}"), &[SCRIPT]);
            class(w).ok();
            assert_eq!(names(w), ["ann", "bo, cy"], "{path}");
            says(
                &w.read("leaderboard-gradebook.csv"),
                "\"bo, cy\",\"B2, C3\",hw,1,2,",
            );
        }
        configure(w, "", "classroom_export: export, slug: missing", &[SCRIPT]);
        let done = class(w).run();
        assert!(
            done.code == 2 && done.stderr.contains("id 7 (hw), id 8 (other)"),
            "{done}"
        );
    });
}

#[test]
fn a_deadline_picks_the_commit() {
    on(ONE, |w| {
        let push =
            |name, passed, date| commit_at(w, name, &[("go.sh", &verdict(passed, ""))], date);
        enrol(w, &[("ann", &verdict(0, ""))]);
        let on_time = push("ann", 1, "2020-03-01T23:59:59-08:00");
        push("ann", 2, "2020-03-02T00:00:00-08:00");
        push("late", 2, "2020-04-01T00:00:00Z");
        roster(w, &["ann", "late"]);
        class(w).ok();
        entry(w, "late").has(json!({"status": "graded"}));

        configure(w, "", &format!("{ROSTER}, deadline: 2020-03-01"), &[SCRIPT]);
        let run = || class(w).env("TZ", "PST8").ok();
        run();
        entry(w, "ann").has(json!({"commit_hash": on_time[..7], "data": {"passed": 1}}));
        entry(w, "late")
            .has(json!({"status": "error", "data": null}))
            .says("error", "before the deadline");

        push("ann", 0, "2020-05-01T00:00:00Z");
        assert_eq!(graded(&run()), [""; 0]);
        push("ann", 2, "2020-03-01T12:00:00Z");
        says(
            &run().stdout,
            "is dated before the deadline, but was pushed after",
        );
    });
}

#[test]
fn fetching_runs_nothing_of_a_students() {
    on(USUAL, |w| {
        let marks = w.mkdir("/srv/marks");
        let evil = w.script("/srv/evil", format!("#!/bin/sh\ntouch {marks}/ran\ncat\n"));
        enrol(w, &[]);
        let modules = format!("[submodule \"s\"]\npath = s\nurl = ext::{evil}\n");
        let attributes = "* filter=staff\ngo.sh export-ignore\n";
        commit_at(
            w,
            "ann",
            &[
                ("go.sh", &verdict(2, "")),
                (".gitattributes", attributes),
                (".gitmodules", &modules),
            ],
            "2020-01-01T00:00:00Z",
        );
        for key in [
            "core.fsmonitor",
            "uploadpack.packObjectsHook",
            "core.pager",
            "core.sshCommand",
        ] {
            w.call(&["git", "-C", "/srv/repos/ann", "config", key, &evil])
                .ok();
        }
        for hook in ["post-checkout", "reference-transaction"] {
            w.symlink(&evil, format!("/srv/repos/ann/.git/hooks/{hook}"));
        }
        w.write(
            format!("{}/.gitconfig", w.home),
            format!("[filter \"staff\"]\nsmudge = {evil}\n[protocol]\nallow = always\n"),
        );
        w.write(
            "roster.csv",
            format!(
                "name,repository\nann,/srv/repos/ann\nbo,ext::{evil}\ncy,--upload-pack={evil}\n"
            ),
        );
        class(w).ok();
        grades(w).has(json!({"hw": [{"name": "ann", "status": "graded"}, {"status": "error"}, {"status": "error"}]}));
        assert_eq!(w.list(&marks), [""; 0]);

        w.sh("git clone -q /srv/repos/ann /tmp/control").ok();
        assert_eq!(w.list(&marks), ["ran"]);
    });
}

#[test]
fn a_missing_git_is_our_fault() {
    on(ONE, |w| {
        enrol(w, &[("ann", &verdict(2, ""))]);
        let done = class(w).env("PATH", e2e::DIST).run();
        assert!(
            done.code == 1
                && done.stderr.contains("cannot run git")
                && !w.exists("leaderboard.json"),
            "{done}"
        );
    });
}

#[test]
fn bare_and_empty_repositories_are_understood() {
    on(ONE, |w| {
        enrol(w, &[("source", &verdict(2, ""))]);
        w.sh("git init -q --bare -b master /srv/repos/ann.git").ok();
        roster(w, &["ann"]);
        class(w).ok();
        entry(w, "ann").says("error", "no commits");
        w.sh("git -C /srv/repos/source push -q /srv/repos/ann.git main")
            .ok();
        says(&class(w).ok().stdout, "ann: 0 (error) -> 2/2");
        assert_eq!(graded(&class(w).ok()), [""; 0]);
    });
}
