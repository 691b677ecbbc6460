//! Brings `_grader` to the configured commit.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::worker_config::Repository;
use super::{Root, log};
use crate::process::git::Git;
use crate::support::error::{Context, Error, Result};
use crate::support::files::read_staff_text;

/// Returns the commit's hash. Files that git does not track, such as those that the init stage built, stay.
pub fn sync(root: &Root, repository: &Repository) -> Result<String> {
    fs::create_dir_all(root.repository()).or_fault("cannot make _grader")?;
    let private = root.scratch()?;
    let mut git = Git::new(root.repository());
    if is_ssh(&repository.repo_url) {
        git = with_ssh(git, root, repository, private.path())?;
    }
    git.run(["init", "--quiet"])?;
    // Given for this run alone, since the address may hold a token.
    let git = git
        .config(
            "remote.configured.url",
            local_or_remote(root, &repository.repo_url),
        )
        .config(
            "remote.configured.fetch",
            "+refs/heads/*:refs/remotes/origin/*",
        );
    let fetch = |refs: &[&str]| {
        git.run(
            ["fetch", "--quiet", "--force", "--prune", "configured"]
                .iter()
                .chain(refs),
        )
    };
    fetch(&[
        "refs/heads/*:refs/remotes/origin/*",
        "refs/tags/*:refs/tags/*",
    ])
    .or_fault("cannot fetch grader_repo.repo_url; check the address and the deploy key")?;

    let wanted = repository.commit.trim();
    let spellings = if wanted.rsplit('/').next() == Some("HEAD") {
        fetch(&["HEAD"])?;
        vec!["FETCH_HEAD".into()]
    } else {
        // A bare name means the remote's branch, never a stale local one.
        let branch = wanted.trim_start_matches("refs/heads/");
        vec![
            format!("refs/tags/{wanted}"),
            format!("refs/remotes/origin/{branch}"),
            wanted.into(),
        ]
    };
    let resolve = |name: &String| {
        git.run([
            "rev-parse",
            "--verify",
            "--end-of-options",
            &format!("{name}^{{commit}}"),
        ])
    };
    let hash = spellings
        .iter()
        .find_map(|name| resolve(name).ok())
        .ok_or_else(|| {
            Error::Invalid(format!(
                "{}: the grader repository has no commit, branch or tag {wanted:?}; \
             commit takes a hash, origin/BRANCH or a tag",
                root.worker_config().display()
            ))
        })?;
    git.run(["checkout", "--quiet", "--force", "--detach", &hash])?;
    Ok(hash)
}

/// By git's own rule: `ssh://`, or a colon before any slash.
fn is_ssh(url: &str) -> bool {
    match url.split_once(':') {
        Some((scheme, rest)) if rest.starts_with("//") => scheme.contains("ssh"),
        Some((host, _)) => !host.contains('/'),
        None => false,
    }
}

fn local_or_remote(root: &Root, url: &str) -> std::ffi::OsString {
    if url.contains(':') {
        url.into()
    } else {
        root.path().join(url).into()
    }
}

/// Paths reach ssh through variables, so that the shell which git starts it with reads none of them.
fn with_ssh(git: Git, root: &Root, repository: &Repository, private: &Path) -> Result<Git> {
    let pinned = root.ssh().join("known_hosts");
    let (known_hosts, checking) = if pinned.exists() {
        (pinned, "yes")
    } else {
        log(format_args!(
            "warning: trusting the first host key seen; to pin it, provide {}",
            pinned.display()
        ));
        (root.path().join("_known_hosts"), "accept-new")
    };
    let mut ssh = format!(
        r#"ssh -o StrictHostKeyChecking={checking} -o "UserKnownHostsFile=\"$KNOWN_HOSTS\"" -o UpdateHostKeys=no \
            -o PreferredAuthentications=publickey -o NumberOfPasswordPrompts=1 -o ConnectTimeout=60"#
    );
    let write = |name: &str, text: &str| {
        let path = private.join(name);
        let written = fs::write(&path, text)
            .and_then(|()| fs::set_permissions(&path, Permissions::from_mode(0o700)));
        written
            .map(|()| path)
            .or_fault("cannot prepare the deploy key")
    };
    let mut git = git.env("KNOWN_HOSTS", known_hosts);
    if let Some(key) = repository.private_key() {
        // A mounted secret is often readable by all, or lacks its last line break. ssh refuses both.
        let key = read_staff_text(&root.path().join(key))?;
        git = git.env("DEPLOY_KEY", write("key", &format!("{}\n", key.trim()))?);
        ssh += r#" -o IdentitiesOnly=yes -i "$DEPLOY_KEY""#;
    }
    let passphrase = repository
        .credentials
        .as_ref()
        .and_then(|given| given.passphrase.as_deref());
    Ok(git
        .env("GIT_SSH_COMMAND", ssh)
        .env(
            "SSH_ASKPASS",
            write("askpass", "#!/bin/sh\nprintf '%s\\n' \"$PASSPHRASE\"\n")?,
        )
        .env("SSH_ASKPASS_REQUIRE", "force")
        .env("PASSPHRASE", passphrase.unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use super::is_ssh;

    #[test]
    fn only_ssh_addresses_need_the_key() {
        for url in [
            "git@example.com:a/b.git",
            "ssh://git@example.com:22/b",
            "example.com:/b",
        ] {
            assert!(is_ssh(url), "{url}");
        }
        for url in ["https://u:t@example.com/b", "file:///b", "/srv/a:b", "../b"] {
            assert!(!is_ssh(url), "{url}");
        }
    }
}
