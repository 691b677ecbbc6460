//! A question's image. PrairieLearn installs nothing, so either one of its own fits, or staff must build one.

use std::collections::BTreeSet;

use crate::authoring::package::needs::{JDK, Needs, PYTHON, is_among};
use crate::authoring::package::{Bundle, OURS};
use crate::model::assignment::Package;
use crate::support::error::{Error, Result};
use crate::support::text;

/// One of PrairieLearn's own images, as `graders/*/Dockerfile` in its repository makes it.
struct Stock {
    name: &'static str,
    /// What it has, by the names of Debian's packages.
    packages: &'static str,
    /// Whether root has a Python, even if students' code cannot start it.
    root_has_python: bool,
}

/// Its Python is in root's home, and comes first on `PATH` even if another is installed.
const C: Stock = Stock {
    name: "prairielearn/grader-c",
    packages: "gcc g++ clang make gdb valgrind libc6-dev build-essential check pkg-config",
    root_has_python: true,
};
const JAVA: Stock = Stock {
    name: "prairielearn/grader-java",
    packages: "default-jdk default-jdk-headless default-jre default-jre-headless make jq",
    root_has_python: false,
};
/// It is Amazon Linux, where few of Debian's names can be installed.
const PYTHON_IMAGE: Stock = Stock {
    name: "prairielearn/grader-python",
    packages: "python3 python-is-python3 gcc libc6-dev make graphviz python3-bs4 python3-matplotlib python3-networkx \
        python3-nltk python3-numpy python3-openpyxl python3-pandas python3-pil python3-requests python3-scipy \
        python3-seaborn python3-skimage python3-sklearn python3-sympy",
    root_has_python: true,
};
const STOCK: [&Stock; 3] = [&C, &JAVA, &PYTHON_IMAGE];
const PLAIN_BASE: &str = "ubuntu:24.04";

/// What `[package]` asks for, and what else the assignment needs.
struct Wants<'a> {
    package: &'a Package,
    needs: Needs,
}

/// `named` is from the command line, and `earlier` from the question as it was.
pub fn choose(
    bundle: &mut Bundle,
    named: Option<&str>,
    earlier: Option<&str>,
    has_binaries: bool,
) -> Result<String> {
    let wants = Wants {
        package: &bundle.assignment.package,
        needs: Needs::of(bundle.assignment),
    };
    let best = wants.best_stock();
    let is_outgrown = |image: &&str| {
        stock(image).is_some_and(|it| wants.lacking(it).len() > wants.lacking(best).len())
    };
    let kept = earlier.filter(|image| !is_outgrown(image));
    let image = named.or(kept).unwrap_or(best.name);
    if let (None, None, Some(earlier)) = (named, kept, earlier) {
        bundle.notes.push(format!(
            "The image is now {image}, which has more of what the assignment needs than {earlier}."
        ));
    }

    let Some(stock) = stock(image) else {
        if !wants.package.is_empty() || !wants.lacking(best).is_empty() {
            add_dockerfile(bundle, &wants)?;
        }
        return Ok(image.into());
    };
    if !has_binaries {
        return Err(Error::Invalid(format!(
            "{image} has no grader: with --no-binaries, name your own --image"
        )));
    }
    let lacking = wants.lacking(stock);
    if !lacking.is_empty() {
        add_dockerfile(bundle, &wants)?;
        bundle.notes.push(format!(
            "{image} lacks {}, and PrairieLearn installs nothing, so this question cannot be graded yet. In its folder, \
             run `docker build -t NAME tests/{OURS}`, push the image, and package again with --image NAME.",
            text::list(&lacking)
        ));
    }
    let others = wants.needs.other_commands.iter();
    let unknown = Vec::from_iter(others.filter(|name| !wants.package.apt.contains(name)));
    if !unknown.is_empty() {
        bundle.notes.push(format!(
            "The tests start {}, which {image} may not have. Make sure that [package] names what installs each.",
            text::list(&unknown)
        ));
    }
    Ok(image.into())
}

fn stock(image: &str) -> Option<&'static Stock> {
    let name = image
        .trim_start_matches("docker.io/")
        .split([':', '@'])
        .next();
    STOCK.into_iter().find(|it| Some(it.name) == name)
}

impl Wants<'_> {
    /// Debian's packages, less a Python that only judges use.
    fn packages(&self) -> BTreeSet<&str> {
        let asked = self.package.apt.iter().map(String::as_str);
        let asked = asked.filter(|name| *name != PYTHON || !self.needs.judges_with_python);
        let mut all = BTreeSet::from_iter(asked.chain(self.needs.packages.iter().copied()));
        if !self.package.pip.is_empty() || all.iter().any(|name| is_python_library(name)) {
            all.insert(PYTHON);
        }
        all
    }

    /// The Python tools that commands start and `[package]` does not name.
    fn unnamed_python_tools(&self) -> impl Iterator<Item = &'static str> {
        let Package { apt, pip, .. } = self.package;
        let of_apt = apt.iter().filter_map(|name| name.strip_prefix("python3-"));
        let of_pip = pip.iter().map(|it| Package::name_in(it));
        let named = Vec::from_iter(of_apt.chain(of_pip));
        let tools = self.needs.python_tools.iter().copied();
        tools.filter(move |tool| !named.iter().any(|name| name.eq_ignore_ascii_case(tool)))
    }

    fn lacking(&self, image: &Stock) -> Vec<&str> {
        let mut lacking = self.packages();
        lacking.retain(|name| !is_among(name, image.packages));
        if self.needs.judges_with_python && !image.root_has_python {
            lacking.insert(PYTHON);
        }
        let mut lacking = Vec::from_iter(lacking);
        for tool in self.unnamed_python_tools() {
            lacking.push(tool);
        }
        lacking.extend(self.package.pip.iter().map(String::as_str));
        lacking.extend(
            self.package
                .setup
                .as_ref()
                .map(|_| "what [package] setup installs"),
        );
        lacking
    }

    fn best_stock(&self) -> &'static Stock {
        let unmet_hints = |image: &Stock| {
            let hints = self.needs.hints.iter();
            hints.filter(|it| !is_among(it, image.packages)).count()
        };
        let best = STOCK.into_iter().min_by_key(|image| {
            let is_base = image.name == self.base();
            (self.lacking(image).len(), unmet_hints(image), !is_base)
        });
        best.expect("there are images")
    }

    /// The image on which all the rest can be installed.
    fn base(&self) -> &'static str {
        let packages = self.packages();
        let suits_python_image =
            |name: &&str| is_among(name, PYTHON_IMAGE.packages) || is_python_library(name);
        if packages.contains(JDK) {
            JAVA.name
        } else if packages.contains(PYTHON) && !packages.iter().all(suits_python_image) {
            PLAIN_BASE
        } else if packages.contains(PYTHON) {
            PYTHON_IMAGE.name
        } else {
            C.name
        }
    }
}

fn is_python_library(package: &str) -> bool {
    package.starts_with("python3-")
}

/// The image will be public, so its build sees none of the assignment but the set-up script.
fn add_dockerfile(bundle: &mut Bundle, wants: &Wants) -> Result<()> {
    let mut dockerfile = format!("ARG BASE={}\nFROM ${{BASE}}\n", wants.base());
    let mut unnamed = wants.needs.packages.clone();
    unnamed.extend(wants.needs.judges_with_python.then_some(PYTHON));
    unnamed.retain(|name| !wants.package.apt.iter().any(|named| named == name));
    let more = Package {
        apt: unnamed.into_iter().map(String::from).collect(),
        pip: wants.unnamed_python_tools().map(String::from).collect(),
        setup: None,
    };
    // Staff's come first, so that their JDK, for one, makes the default one needless.
    let mut calls = bundle.add_installers(wants.package)?;
    calls.extend(bundle.add_installers(&more)?);
    // pip may need a compiler.
    calls.sort_by_key(|call| call.starts_with("install-python"));
    if !calls.is_empty() {
        dockerfile += "COPY install-* /tmp/\n";
    }
    for call in calls {
        dockerfile += &format!("RUN sh /tmp/{call}\n");
    }
    if let Some(script) = bundle.setup_script()? {
        bundle.tree.script(format!("{OURS}/setup"), script);
        dockerfile += "COPY setup /tmp/\nRUN chmod +x /tmp/setup && DEBIAN_FRONTEND=noninteractive /tmp/setup\n";
    }
    bundle.tree.text(format!("{OURS}/Dockerfile"), dockerfile);
    Ok(())
}
