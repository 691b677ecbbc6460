use e2e::on;

use crate::*;

#[test]
fn the_callers_virtual_environment_is_used_on_every_host() {
    on(Host::WORKING, |w| {
        let home = w.sh("printf %s ~").ok().stdout;
        // With the second umask, its files are closed to the uid of root's runs.
        for (folder, umask) in [
            (format!("{home}/env"), "022"),
            (format!("{HW}/.venv"), "077"),
        ] {
            let keys = format!(
                "run = '''cat {folder}/notes {home}/notes {home}/links/notes {HW}/assignment.toml 2>/dev/null; touch {folder}/lib/new 2>/dev/null
                 python3 -c 'import course' '''\nstdout = '7'"
            );
            assignment(w, &tests(&[("t", &keys)]), &[]);
            w.sh(&format!(
                "umask {umask} && mkdir -p ~/links && ln -sf /usr/bin/python3 ~/links &&
                 ~/links/python3 -m venv --without-pip {folder} && cd {folder} &&
                 echo secret | tee notes ~/notes ~/links/notes &&
                 cd lib/python3*/site-packages && echo 'print(7, end=str())' > course.py"
            ))
            .ok();
            w.mkdir(HAND_IN);
            let command =
                format!("PATH={folder}/bin:$PATH grader run {HW} {HAND_IN} --format json");
            all_are(&w.sh(&command).json(), "passed");
            assert!(!w.exists(format!("{folder}/lib/new")));
        }
    });
}
