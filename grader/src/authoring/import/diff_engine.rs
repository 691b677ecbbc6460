//! A course repository for the Gradescope diff engine: `diffs.sh`, `grade.sh` and the folders beside them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::draft::{Draft, Toml};
use super::{listing, name_of, read_text, shell};
use crate::support::error::Result;

const ENGINE: &str = "grade-diffs.py";
const COPY_FOLDER: &str = "copy_files_from_dir_if_it_exists";
/// The commands with which every `grade.sh` fetches the engine and shuffles files.
const PLUMBING: [&str; 24] = [
    "if", "then", "elif", "else", "fi", "for", "do", "done", "function", "{", "}", "echo", "exit",
    "set", "cd", "pushd", "popd", "git", "ls", "mkdir", "mv", "rm", "rmdir", "/bin/rm",
];

static ANNOTATION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^[ \t]*#[ \t]*@test(.*)").unwrap());

pub struct Course {
    folder: PathBuf,
    /// The annotated scripts.
    scripts: Vec<PathBuf>,
}

pub fn find(source: &Path) -> Option<Course> {
    let is_annotated = |file: &PathBuf| {
        file.extension().is_some_and(|ending| ending == "sh")
            && (file.ends_with("diffs.sh")
                || read_text(file).is_ok_and(|text| ANNOTATION.is_match(&text)))
    };
    let (folder, files) = if source.is_dir() {
        (source, listing(source))
    } else {
        (source.parent()?, vec![source.into()])
    };
    let scripts: Vec<_> = files.into_iter().filter(is_annotated).collect();
    (!scripts.is_empty()).then(|| Course {
        folder: folder.into(),
        scripts,
    })
}

pub fn read(course: &Course) -> Result<Draft> {
    let folder = &course.folder;
    let mut draft = Draft::new(folder);
    let recipe = if folder.join("grade.sh").exists() {
        Recipe::parse(&read_text(&folder.join("grade.sh"))?, &mut draft)
    } else {
        draft.note(
            "There is no grade.sh, so the whole submission is taken. Add [build] if it needs one.",
        );
        Recipe::default()
    };

    let mut toml = Toml::default();
    toml.set("name", name_of(folder)).table("[submission]");
    if !recipe.expected_files.is_empty() {
        toml.set("required", recipe.expected_files.clone());
        toml.comment("As before, a missing file only warns.")
            .set("continue", true);
    }
    toml.comment("As before, the student's files are copied last.")
        .set("replaces_supplied", true);
    if !recipe.build.is_empty() {
        toml.table("[build]").set("run", recipe.build.join("\n"));
        toml.comment("As before, the tests run even if this fails.")
            .set("continue", true);
    }
    add_scripts(course, &recipe, &mut toml, &mut draft)?;

    let usual = ["EXECUTION-FILES", "BUILD-FILES"].map(String::from);
    let supplied = if recipe.folders.is_empty() {
        &usual[..]
    } else {
        &recipe.folders
    };
    for source in supplied
        .iter()
        .map(|name| folder.join(name))
        .filter(|source| source.is_dir())
    {
        draft.copy(&source, "supplied")?;
    }
    add_solutions(folder, &mut toml, &mut draft)?;
    add_packages(folder, &mut toml, &mut draft)?;
    draft.note(
        "A command that crashes or runs out of time now fails all its parts. The engine gave points for what it had \
         printed by then.",
    );
    draft.assignment("", toml);
    Ok(draft)
}

/// What `grade.sh` does to a submission.
#[derive(Default)]
struct Recipe {
    expected_files: Vec<String>,
    /// Staff's folders, in the order in which they are copied.
    folders: Vec<String>,
    build: Vec<String>,
    /// The names of the scripts that it gives to the engine.
    scripts: Vec<String>,
}

impl Recipe {
    fn parse(text: &str, draft: &mut Draft) -> Self {
        static ASSIGNMENT: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?s)^([A-Za-z_]\w*)=(.*)").unwrap());
        static FUNCTION: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"^(?:function +(\w+)|(\w+) *\(\))").unwrap());
        static USUAL_COPY: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\$\{?[f1]\b|results\.json").unwrap());
        let (mut recipe, mut variables) = (Self::default(), HashMap::new());
        for line in shell::lines(text) {
            let words = line
                .words
                .strip_prefix(&["export".into()])
                .filter(|rest| !rest.is_empty());
            let words = words.unwrap_or(&line.words);
            let (program, command) = (words[0].as_str(), expand(&line.text, &variables));
            let assignment = ASSIGNMENT
                .captures(program)
                .filter(|_| words.len() == 1 || line.text.contains(['`', '(']));
            if let Some(assignment) = assignment {
                variables.insert(assignment[1].to_owned(), expand(&assignment[2], &variables));
                if words.len() < line.words.len()
                    && !["EXPECTED_FILES", "MAKE_TARGET"].contains(&&assignment[1])
                {
                    draft.note(format!(
                        "grade.sh:{}: `{}`: set it with env, if tests need it.",
                        line.number, line.text
                    ));
                }
            } else if let Some(engine) = words.iter().position(|word| word.ends_with(ENGINE)) {
                let arguments = words[engine + 1..]
                    .iter()
                    .map(|word| expand(word, &variables));
                recipe
                    .scripts
                    .extend(arguments.map(|path| name_of(Path::new(&path))));
            } else if FUNCTION.is_match(&line.text) || PLUMBING.contains(&program) {
                continue;
            } else if program == COPY_FOLDER {
                let folder = expand(words.last().unwrap(), &variables);
                recipe
                    .folders
                    .extend(folder.strip_prefix("../").map(String::from));
            } else if ["cp", "rsync"].contains(&program) && USUAL_COPY.is_match(&line.text) {
                continue;
            } else if let Some(folder) = copied_folder(words) {
                recipe.folders.push(folder.into());
            } else if recipe.scripts.is_empty()
                && is_self_contained(&command)
                && is_build_tool(program)
            {
                recipe.build.push(command.trim().into());
            } else if command.trim() != "make clean"
                && !program.ends_with("combine-results-json.py")
            {
                draft.note(format!(
                    "grade.sh:{}: `{}` was left out.",
                    line.number, line.text
                ));
            }
        }
        let files = variables.remove("EXPECTED_FILES").unwrap_or_default();
        if files.contains(['$', '`']) {
            draft.note("grade.sh computes EXPECTED_FILES, so the whole submission is taken: list them as required.");
        } else {
            recipe.expected_files = files.split_whitespace().map(String::from).collect();
        }
        recipe
    }
}

/// Puts in the variables whose values are known.
fn expand(text: &str, variables: &HashMap<String, String>) -> String {
    static VARIABLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$(?:\{(\w+)\}|(\w+))").unwrap());
    // A script that doubles a variable on each line must not exhaust memory.
    let mut room = 1usize << 16;
    let value = |found: &Captures| {
        let value = variables
            .get(found.get(1).or(found.get(2)).unwrap().as_str())
            .filter(|value| value.len() <= room);
        room -= value.map_or(0, String::len);
        value.cloned().unwrap_or_else(|| found[0].into())
    };
    VARIABLE.replace_all(text, value).into_owned()
}

/// The `FOLDER` of `cp ../FOLDER/* .`
fn copied_folder(words: &[String]) -> Option<&str> {
    match words {
        [cp, .., from, to] if cp == "cp" && to == "." => {
            from.strip_prefix("../")?.strip_suffix("/*")
        }
        _ => None,
    }
}

fn is_self_contained(command: &str) -> bool {
    !command.contains(['$', '`']) && !command.contains("../") && !command.contains("/autograder")
}

fn is_build_tool(program: &str) -> bool {
    let tools = [
        "make", "cmake", "gcc", "g++", "cc", "c++", "clang", "clang++", "javac", "ant", "mvn",
        "chmod", "touch",
    ];
    tools.contains(&program) || program.starts_with("./")
}

fn add_scripts(course: &Course, recipe: &Recipe, toml: &mut Toml, draft: &mut Draft) -> Result<()> {
    let is_graded = |script: &PathBuf| recipe.scripts.contains(&name_of(script));
    let any_graded = course.scripts.iter().any(is_graded);
    let (scripts, unused): (Vec<_>, Vec<_>) = course
        .scripts
        .iter()
        .partition(|it| is_graded(it) || !any_graded);
    for script in unused {
        draft.note(format!(
            "{} was left out, because grade.sh does not use it.",
            name_of(script)
        ));
    }
    if scripts.len() > 1 {
        draft.note(
            "Each script now has a directory of its own. Join those that use each other's files.",
        );
    }
    for script in scripts {
        let (name, text) = (name_of(script), read_text(script)?);
        for (line, number) in text.lines().zip(1..) {
            if let Some(annotation) = ANNOTATION.captures(line) {
                if serde_json::from_str::<serde_json::Value>(&annotation[1]).is_err() {
                    draft.note(format!(
                        "{name}:{number}: the engine dropped this test, for not being strict JSON. It now counts, if it can be read."
                    ));
                }
            } else if !line.trim_start().starts_with('#')
                && (line.contains("../") || line.contains("/autograder"))
            {
                draft.note(format!(
                    "{name}:{number}: `{line}` cannot reach outside its directory. Put what it needs in supplied/."
                ));
            }
        }
        draft.copy(script, &name)?;
        toml.table("[[script]]").set("path", name);
        toml.comment("As before, an extra blank line at the end fails. \"trim\" forgives it.")
            .set("compare", "trim_lines");
    }
    Ok(())
}

fn add_solutions(folder: &Path, toml: &mut Toml, draft: &mut Draft) -> Result<()> {
    match folder.join("REFERENCE-SOLUTION") {
        reference if reference.is_dir() => draft.copy(&reference, "reference")?,
        _ => draft
            .note("There is no REFERENCE-SOLUTION, from which the expected results are recorded."),
    }
    let mut samples = Toml::default();
    for sample in listing(folder).into_iter().filter(|sample| sample.is_dir()) {
        if ["SAMPLE-SOLUTION", "STUDENT-SOLUTION"]
            .iter()
            .any(|start| name_of(&sample).starts_with(start))
        {
            let path = format!("samples/{}", name_of(&sample));
            draft.copy(&sample, &path)?;
            samples.comment(&format!("{path:?} = 0"));
        }
    }
    if draft.tree.contains("samples") {
        toml.table("[samples]")
            .comment("Fill in the scores that these got, and `grader check` verifies them.");
        toml.append(&samples);
    }
    Ok(())
}

fn add_packages(folder: &Path, toml: &mut Toml, draft: &mut Draft) -> Result<()> {
    let script = folder.join("apt-get.sh");
    if script.exists() {
        let lines = shell::lines(&read_text(&script)?);
        let packages: Option<Vec<_>> = lines
            .iter()
            .map(|line| shell::apt_packages(&line.words))
            .collect();
        toml.table("[package]");
        match packages {
            Some(packages) => toml.set("apt", packages.concat()),
            None => {
                draft.copy(&script, "apt-get.sh")?;
                toml.set("setup", "apt-get.sh")
            }
        };
    }
    for file in listing(folder)
        .iter()
        .filter(|file| name_of(file).starts_with("requirements"))
    {
        if !read_text(file).is_ok_and(|text| text.trim().is_empty()) {
            draft.note(format!(
                "{} was left out: install its packages in [package] setup.",
                name_of(file)
            ));
        }
    }
    Ok(())
}
