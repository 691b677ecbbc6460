//! `each`: one test for each file that matches a pattern.

use std::path::{Path, PathBuf};

use super::place::Place;
use super::schema::{Env, LeaderboardKeys, TestKeys};
use super::{Finder, test};
use crate::model::assignment::{Amount, Job};
use crate::model::test::Framework;
use crate::support::error::Result;
use crate::support::files::is_clutter;
use crate::support::pattern::Pattern;
use crate::support::shell::{self, Quoting};

const PATH: &str = "{path}";
const BASE: &str = "{base}";
const MOST_FILES: usize = 10_000;

pub(super) fn load(
    pattern: &str,
    keys: &TestKeys,
    place: &Place,
    finder: &mut Finder,
) -> Result<Vec<Job>> {
    let pattern = Pattern::new(pattern).map_err(|problem| place.error("each", problem, ""))?;
    let paths = matches(&pattern, &finder.dir, place)?;
    let share = |points: Amount| Amount(points.0 / paths.len() as f64);
    let mut shared = keys.clone();
    shared.points = Some(share(keys.points.unwrap_or(Amount(paths.len() as f64))));
    shared.memcheck_points = keys.memcheck_points.map(share);
    let mut commands = [&keys.run, &keys.serve, &keys.call].into_iter().flatten();
    if commands.any(|command| holes(command).any(|(_, hole)| hole == PATH)) {
        shared
            .common
            .supplied
            .get_or_insert_default()
            .push(PATH.into());
    }
    let one = |path: &String| {
        let file = File::new(path);
        let mut keys = shared.clone();
        file.fill_keys(&mut keys);
        keys.name = Some(match &shared.name {
            Some(name) if holes(name).next().is_some() => file.fill(name),
            Some(name) => {
                let inner = Path::new(path).strip_prefix(pattern.folder());
                format!("{name}: {}", inner.unwrap_or(Path::new(path)).display())
            }
            None => path.clone(),
        });
        test::load(keys, place, finder)
    };
    paths.iter().map(one).collect()
}

/// The files of the assignment in `dir` that match, in natural order.
fn matches(pattern: &Pattern, dir: &Path, place: &Place) -> Result<Vec<String>> {
    let refusal = |problem: String, fix| place.error("each", problem, fix);
    let top = dir.join(pattern.folder());
    // As in a shell, a wildcard does not find a name that starts with a dot.
    let wants_dots = pattern.text.starts_with('.') || pattern.text.contains("/.");
    let is_wanted = |name: &str| {
        !is_clutter(name) && !name.ends_with('~') && (wants_dots || !name.starts_with('.'))
    };
    let walk = walkdir::WalkDir::new(&top)
        .follow_links(true)
        .min_depth(1)
        .max_depth(pattern.depth().unwrap_or(usize::MAX))
        .into_iter()
        .filter_entry(|entry| is_wanted(&entry.file_name().to_string_lossy()));
    let mut paths = Vec::new();
    for entry in walk.take_while(|_| top.is_dir()) {
        let relative = |path: &Path| {
            path.strip_prefix(dir)
                .unwrap_or(path)
                .to_string_lossy()
                .into_owned()
        };
        let path = match entry {
            Ok(entry) if entry.file_type().is_file() => relative(entry.path()),
            Ok(_) => continue,
            // A broken link that the pattern does not mean is no reason to stop.
            Err(cause)
                if cause
                    .path()
                    .is_some_and(|it| !it.is_dir() && !pattern.matches(&relative(it))) =>
            {
                continue;
            }
            Err(cause) => return Err(refusal(format!("cannot list the files: {cause}"), "")),
        };
        if !pattern.matches(&path) {
            continue;
        } else if path.contains(|c: char| c.is_control() || c == char::REPLACEMENT_CHARACTER) {
            return Err(refusal(
                format!("the name {path:?} is not plain text"),
                "rename the file",
            ));
        } else if paths.len() == MOST_FILES {
            return Err(refusal(format!("more than {MOST_FILES} files match"), ""));
        }
        paths.push(path);
    }
    if paths.is_empty() {
        let fix =
            "the pattern starts at the assignment's folder; `*` stops at `/`, and `**` does not";
        return Err(refusal(format!("no file matches `{}`", pattern.text), fix));
    }
    alphanumeric_sort::sort_str_slice(&mut paths);
    Ok(paths)
}

/// Each placeholder of `text`, and where it starts. `${path}` is the shell's.
fn holes(text: &str) -> impl Iterator<Item = (usize, &'static str)> {
    let starts = text
        .match_indices('{')
        .map(|(at, _)| at)
        .filter(|at| !text[..*at].ends_with('$'));
    starts.filter_map(|at| {
        Some((
            at,
            [PATH, BASE]
                .into_iter()
                .find(|hole| text[at..].starts_with(hole))?,
        ))
    })
}

/// `text`, with each placeholder replaced by what `value` gives for it and its place.
fn replace(text: &str, mut value: impl FnMut(usize, &str) -> String) -> String {
    let (mut filled, mut from) = (String::new(), 0);
    for (at, hole) in holes(text) {
        filled += &text[from..at];
        filled += &value(at, hole);
        from = at + hole.len();
    }
    filled + &text[from..]
}

struct File<'a> {
    path: &'a str,
    base: &'a str,
}

impl<'a> File<'a> {
    fn new(path: &'a str) -> Self {
        let extension = Path::new(path).extension().map_or(0, |it| it.len() + 1);
        Self {
            path,
            base: &path[..path.len() - extension],
        }
    }

    fn value(&self, hole: &str) -> &str {
        if hole == PATH { self.path } else { self.base }
    }

    fn fill(&self, text: &str) -> String {
        replace(text, |_, hole| self.value(hole).into())
    }

    /// The shell gets each name as it is, whatever quotes staff have put around the placeholder.
    fn fill_command(&self, command: &str) -> String {
        if !shell::is_script(command) || holes(command).next().is_none() {
            return self.fill(command);
        }
        let quoting = Quoting::of(&replace(command, |_, hole| "x".repeat(hole.len())));
        replace(command, |at, hole| quoting.protect(self.value(hole), at))
    }

    /// A placeholder stands in a string, between quotes of either kind.
    fn fill_python(&self, source: &str) -> String {
        replace(source, |_, hole| {
            let name = self.value(hole).replace('\\', r"\\");
            name.replace('\'', r"\'").replace('"', "\\\"")
        })
    }

    fn fill_keys(&self, keys: &mut TestKeys) {
        let commands = [
            &mut keys.run,
            &mut keys.serve,
            &mut keys.checker,
            &mut keys.interactor,
        ];
        for command in commands.into_iter().flatten() {
            *command = self.fill_command(command);
        }

        for source in [&mut keys.call, &mut keys.returns].into_iter().flatten() {
            *source = self.fill_python(source);
        }

        let common = &mut keys.common;
        let single = [
            &mut keys.module,
            &mut keys.stdin,
            &mut keys.stdout,
            &mut keys.stderr,
            &mut common.hint,
            &mut common.failure,
        ];
        let lists = [
            &mut keys.typed,
            &mut keys.record,
            &mut common.supplied,
            &mut common.needs,
        ];
        let mut texts: Vec<&mut String> = single
            .into_iter()
            .flatten()
            .chain(lists.into_iter().flatten().flatten())
            .collect();
        match &mut common.options.env {
            Some(Env::Table(table)) => texts.extend(table.values_mut()),
            Some(Env::List(list)) => texts.extend(list),
            None => {}
        }
        if let Some(Framework::Junit(pattern)) = &mut keys.results {
            texts.push(pattern);
        }
        if let Some(LeaderboardKeys::Name(name) | LeaderboardKeys::Table { name, .. }) =
            &mut keys.leaderboard
        {
            texts.push(name);
        }
        texts.into_iter().for_each(|text| *text = self.fill(text));

        let filled = |path: &PathBuf| PathBuf::from(self.fill(&path.to_string_lossy()));
        let files = [
            &mut keys.returns_file,
            &mut keys.stdin_file,
            &mut keys.stdout_file,
            &mut keys.stderr_file,
        ];
        let opened = [&mut common.options.ro, &mut common.options.rw];
        for path in files
            .into_iter()
            .flatten()
            .chain(opened.into_iter().flatten().flatten())
        {
            *path = filled(path);
        }
        if let Some(files) = &mut keys.output_files {
            *files = files
                .iter()
                .map(|(made, expected)| (filled(made), filled(expected)))
                .collect();
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::process::program::Program;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, ..crate::seeded() })]

        #[test]
        fn the_shell_gets_any_name_as_it_is(name in r#"([a-c '"$`\\*;#!()é]|\{base\}){1,8}"#) {
            let path = format!("d/{name}.in");
            let command = "path=own; printf '%s\\n' {path} \"{path}\" '{path}' $'{path}' \"$(printf %s {path})\" {base}.in # {path}\n\
                cat <<A\n{path}\nA\ncat <<'B'\n{path}\nB\necho ${path}";
            let filled = File::new(&path).fill_command(command);
            let printed = Program::new("bash").args(["-c", &filled]).output().unwrap().stdout;
            prop_assert_eq!(String::from_utf8(printed).unwrap(), format!("{path}\n").repeat(8) + "own\n", "{}", filled);
        }
    }
}
