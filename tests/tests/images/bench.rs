//! A scratch folder, and the images and containers that a test makes there.

use std::cell::RefCell;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use e2e::{repository, wait_until};

pub struct Bench {
    /// Unique to this test in this run. Its images and containers have names that start with it.
    pub name: String,
    pub folder: PathBuf,
    dist: PathBuf,
    images: RefCell<Vec<String>>,
}

pub fn base_image() -> String {
    std::env::var("E2E_BASE_IMAGE").expect("run these tests with scripts/suites/images")
}

impl Bench {
    /// The folder is laid out like the repository after a build.
    pub fn new(test: &str) -> Self {
        let name = format!("e2e-images-{}-{test}", std::process::id());
        let bench = Self {
            folder: std::env::temp_dir().join(&name),
            name,
            dist: e2e::dist(),
            images: RefCell::default(),
        };
        fs::create_dir(&bench.folder).unwrap();
        fs::set_permissions(&bench.folder, fs::Permissions::from_mode(0o700)).unwrap();
        bench.sh(r#"cp -r "$REPO/images" "$REPO/run_autograder" . && cp -r "$DIST" dist"#);
        bench
    }

    /// Runs a script in the folder, and returns its stdout and its stderr.
    #[track_caller]
    pub fn sh(&self, script: &str) -> (String, String) {
        let path = format!(
            "{}/dist:{}",
            self.folder.display(),
            std::env::var("PATH").unwrap()
        );
        let mut command = Command::new("sh");
        command
            .args(["-ec", script])
            .current_dir(&self.folder)
            .env("PATH", path)
            .env("DIST", &self.dist)
            .env("REPO", repository());
        let done = command.output().unwrap();
        let [stdout, stderr] =
            [done.stdout, done.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        assert!(
            done.status.success(),
            "{script}\nended with {}:\n{stdout}\n{stderr}",
            done.status
        );
        (stdout, stderr)
    }

    pub fn write(&self, path: &str, text: &str) {
        let path = self.folder.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.folder.join(path)).unwrap()
    }

    /// A name for an image, which is removed when the test ends.
    pub fn tag(&self, what: &str) -> String {
        let tag = format!("{}-{what}", self.name);
        self.images.borrow_mut().push(tag.clone());
        tag
    }

    /// Starts a container that logs what is sent to it, and returns its address.
    pub fn listen(&self) -> String {
        let (name, image) = (&self.name, base_image());
        self.sh(&format!(
            r#"docker run -d --name {name} {image} python3 -c "$(cat "$REPO/tests/tests/images/listener.py")""#
        ));
        wait_until("the listener is up", || self.heard().contains("listening"));
        self.sh(&format!("docker exec {name} hostname -I"))
            .0
            .split_whitespace()
            .next()
            .unwrap()
            .into()
    }

    pub fn heard(&self) -> String {
        self.sh(&format!("docker logs {}", self.name)).0
    }
}

impl Drop for Bench {
    fn drop(&mut self) {
        let _ = Command::new("docker")
            .args(["rm", "--force", &self.name])
            .output();
        let _ = Command::new("docker")
            .args(["rmi", "--force"])
            .args(self.images.borrow().iter().rev())
            .output();
        let _ = fs::remove_dir_all(&self.folder);
    }
}
