//! Runs may overlap, in one directory too.

use e2e::{Host, PUPIL, WORK, World, json, on, on_emulated};

use crate::fixtures::*;

/// Two runs in one folder, which end in either order, each still able to work after the other has gone.
fn share(w: &World, folder: &str) {
    w.cd(folder);
    for first_ends_first in [true, false] {
        let old = w.write(format!("{folder}/old"), "");
        let before = attributes(folder);
        let finish = |name: &str| {
            format!(
                "echo {name} >> {old}; echo 1 >> {name}/f; touch {folder}/{name}.late; ! cat {METADATA}"
            )
        };
        let mut runs = ["a", "b"].map(|name| {
            paused(
                w,
                &[],
                &format!("mkdir {name}; touch {name}/f"),
                &finish(name),
            )
        });
        if !first_ends_first {
            runs.reverse();
        }
        runs.into_iter().for_each(|run| drop(resume(run)));
        assert_eq!(
            w.read(&old),
            if first_ends_first { "a\nb\n" } else { "b\na\n" }
        );
        for (path, about) in attributes(folder) {
            let is_callers =
                about.starts_with(&format!("{0}:{0} ", w.uid)) && about.ends_with("[]");
            assert!(
                before.get(&path).map_or(is_callers, |was| *was == about),
                "{path:?} is {about}"
            );
        }
        w.sh("rm -r a b a.late b.late").ok();
    }
}

#[test]
fn two_runs_share_a_directory() {
    on(Host::WORKING, |w| {
        course(w);
        share(w, WORK);
        share(w, SUBMISSION);
    });
}

/// Checks that a second run waits for the first, and says so.
fn take_turns(w: &World, options: &[&str]) {
    let tidy = Tidy::new(w);
    // The second may be so slow to start that it finds nobody to wait for.
    e2e::wait_until("a run has had to wait", || {
        let first = paused(w, options, "touch busy", "rm busy");
        let second = w
            .runner_sh(options, "[ ! -e busy ] && touch second")
            .spawn();
        std::thread::sleep(std::time::Duration::from_millis(200));
        resume(first);
        resume(second)["warnings"].to_string().contains("waited")
    });
    tidy.check();
}

#[test]
fn runs_that_cannot_be_kept_apart_take_turns() {
    on(Host::ROOT, |w| take_turns(w, &["--user", PUPIL.name]));
    on_emulated(Host::ROOT, |w| {
        w.cd(without_access_lists(w, WORK));
        take_turns(w, &[]);
    });
}

#[test]
fn a_run_inside_anothers_directory_returns_the_files_to_their_owners() {
    on(Host::ROOT, |w| {
        w.chown(w.write("inner/old", ""), PUPIL.id);
        for outer_ends_first in [true, false] {
            let before = attributes(WORK);
            w.cd(WORK);
            let outer = paused(w, &[], "", "echo 1 >> inner/old");
            w.cd("inner");
            let inner = paused(w, &[], "", "echo 2 >> old");
            let runs = if outer_ends_first {
                [outer, inner]
            } else {
                [inner, outer]
            };
            runs.into_iter().for_each(|run| drop(resume(run)));
            assert_eq!(attributes(WORK), before);
        }
    });
}

#[test]
fn runs_side_by_side_in_a_hidden_tree_cannot_see_each_other() {
    on(Host::WORKING, |w| {
        let [a, b] = ["a", "b"].map(|name| w.write(format!("/autograder/jobs/{name}/mine"), name));
        w.chmod("/autograder/jobs", 0o700);
        w.cd("/autograder/jobs/a");
        let first = paused(w, &[], "", &format!("cat {a}; ! cat {b}"));
        w.cd("/autograder/jobs/b");
        let second = paused(
            w,
            &[],
            &format!("cat {b}; ! cat {a} || exit 1"),
            &format!("cat {b}; ! cat {a}"),
        );
        resume(first).has(json!({"stdout": "a"}));
        resume(second).has(json!({"stdout": "bb"}));
        assert_eq!(mode(w, "/autograder/jobs"), 0o700);
    });
}

#[test]
fn one_run_cannot_signal_or_read_another() {
    on(Host::WORKING, |w| {
        let mut bystander = Bystander::start(w);
        let first = paused(w, &["--env", "TOKEN=SECRET"], "", "");
        let pid = w
            .processes()
            .into_iter()
            .find(|process| process.command.starts_with("sh -c"))
            .unwrap()
            .pid;
        let environment = format!("/proc/{pid}/environ");
        assert_ne!(
            attempt(w, &[], &format!("grep -q SECRET {environment}"))["exit_code"],
            0
        );
        // A container's root may not read it either.
        assert!(w.native || w.read(&environment).contains("SECRET"));
        w.denied(&[], &format!("kill -CONT {pid}"));
        resume(first);
        assert!(bystander.is_unharmed());
    });
}

#[test]
fn the_end_of_one_run_spares_another_under_the_same_user() {
    on(&[Host::Privileged, Host::Docker], |w| {
        let options = ["--user", PUPIL.name, "--max-processes", "20"];
        let tidy = Tidy::new(w);
        let first = paused(
            w,
            &options,
            "probe use children 12; touch /tmp/firsts",
            "touch later; rm /tmp/firsts",
        );
        output(
            w.runner_sh(&options, "probe use children 12")
                .cwd(w.mkdir("/srv/second")),
        );
        resume(first);
        tidy.check();
    });
}

#[test]
fn many_runs_start_at_the_same_moment() {
    on(Host::WORKING, |w| {
        course(w);
        w.cd(SUBMISSION);
        let tidy = Tidy::new(w);
        let script =
            |n| format!("sh {SUBMISSION}/hello.sh > out{n} && cat out{n} && ! cat {METADATA}");
        let runs: Vec<_> = (0..16)
            .map(|n| w.runner_sh(&[], &script(n)).spawn())
            .collect();
        runs.into_iter()
            .for_each(|run| _ = resume(run).has(json!({"stdout": "hello\n"})));
        assert!(
            attributes(SUBMISSION)
                .values()
                .all(|about| about.starts_with(&format!("{0}:{0} ", w.uid)))
        );
        tidy.check();
    });
}

#[test]
fn a_run_that_keeps_rearranging_the_directory_misleads_no_other() {
    on(Host::ROOT, |w| {
        w.chown(w.write("/srv/other/b/key", SECRET), PUPIL.id);
        w.write("a/b/key", "");
        let (tidy, before) = (Tidy::new(w), attributes("/srv/other"));
        let churn = "ln -s /srv/other link; touch ready; until [ -e stop ]; do \
            mv a aside; mv link a; mv a link; mv aside a; mv a/b b; mv b a/b; done";
        let restless = w.runner_sh(&[], churn).spawn();
        e2e::wait_until("it is at work", || w.exists("ready"));
        for _ in 0..60 {
            output(w.runner(&[], &["true"]));
        }
        w.write("stop", "");
        resume(restless);
        assert_eq!(attributes("/srv/other"), before);
        tidy.check();
    });
}

#[test]
fn the_last_of_two_runs_in_a_directory_hands_back_what_the_first_missed() {
    on(Host::ROOT, |w| {
        w.write("moved/file", "");
        let before = attributes(WORK);
        for first in [0, 1] {
            let mut runs = vec![paused(w, &[], "", "true"), paused(w, &[], "", "true")];
            w.sh("mv moved /srv").ok();
            resume(runs.remove(first));
            w.sh("mv /srv/moved .").ok();
            resume(runs.remove(0));
            assert_eq!(attributes(WORK), before);
        }
    });
}

#[test]
fn without_access_lists_many_runs_keep_the_promises_and_restore_every_mode() {
    on_emulated(Host::ROOT, |w| {
        without_access_lists(w, "/autograder");
        course(w);
        let jobs = ["a", "b", "c"].map(|name| format!("/autograder/jobs/{name}"));
        let files = jobs
            .each_ref()
            .map(|job| w.write(format!("{job}/mine"), job))
            .join(" ");
        w.chmod("/autograder/jobs", 0o700);
        let before = attributes("/autograder");
        let script = format!("cat {files} {ANSWERS} {METADATA}; true");
        let runs: Vec<_> = jobs
            .iter()
            .cycle()
            .take(18)
            .map(|job| (job, w.runner_sh(&[], &script).cwd(job).spawn()))
            .collect();
        runs.into_iter()
            .for_each(|(job, run)| _ = resume(run).has(json!({"stdout": job})));
        assert_eq!(attributes("/autograder"), before);
    });
}
