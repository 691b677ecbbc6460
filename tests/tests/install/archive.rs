use e2e::{Host, REPO};

use crate::{assert_has_notices, assert_mentions, install_and_use, with_release};

#[test]
fn installs_for_one_user() {
    with_release(&[Host::Laptop], |w| install_and_use(w, "tar -xzf"));
}

#[test]
fn has_the_notices_the_manual_and_examples_that_run_in_place() {
    with_release(&[Host::Laptop], |w| {
        w.sh("tar -xzf *.tar.gz && mv grader-*-linux top").ok();
        assert_has_notices(w, "top");
        let pages = w.list(REPO).into_iter().filter(|it| it.ends_with(".md"));
        let others = ["docs/install.md", "man/grader.1", "completions/runner.zsh"];
        for file in pages.chain(others.map(String::from)) {
            assert!(w.exists(format!("top/{file}")), "no {file}");
        }
        let line = "dist/grader run examples/class/primes examples/class/submissions/off-by-one";
        assert_mentions(&w.sh(line).cwd("top").ok().stdout, &["Score: 1/4"]);
    });
}
