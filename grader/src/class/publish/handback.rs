//! `return_dir`: the grades and the feedback, as the platform's uploads take them, and a page for each student.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::io::{self, Read, Seek, Write};
use std::path::Path;

use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::feedback::{self, Shown};
use super::gradebook::cell;
use super::replace;
use super::standing::{Entry, Standing};
use crate::class::config::Returned;
use crate::class::digest::readable_name;
use crate::class::fetch::Class;
use crate::class::sources::download::{Download, Gradebook, Platform};
use crate::class::state::Problem;
use crate::render::{Format, Style, render};
use crate::support::error::{Context, Result};
use crate::support::text;

/// Ends each page, so that only our own are ever removed.
const PAGE_MARK: &str = "<!-- Written by grader class. -->\n";

/// For the summary.
#[derive(Default)]
pub struct Instructions {
    /// What to upload where, in order.
    pub steps: Vec<String>,
    /// Who gets no grade or no file, and what the platform would skip.
    pub exceptions: Vec<String>,
}

struct Handback<'a> {
    standing: &'a Standing,
    returned: &'a Returned,
    shown: Shown,
    said: Instructions,
}

pub fn write(class: &Class, returned: &Returned, standing: &Standing) -> Result<Instructions> {
    let shown = if class.assignment.release {
        Shown::Released
    } else {
        Shown::Visible
    };
    let mut handback = Handback {
        standing,
        returned,
        shown,
        said: Instructions::default(),
    };
    handback.write_pages()?;
    match &class.listing.download {
        Some(download) if download.platform != Platform::Gradescope => {
            handback.write_grades(download)?;
            handback.write_zip(download)?;
        }
        download => {
            let why = if download.is_some() {
                "Gradescope imports no files, so send"
            } else {
                "Send"
            };
            handback.said.steps.push(format!(
                "{why} each student their own page from {}",
                returned.pages.display()
            ));
        }
    }
    let results = standing
        .entries
        .iter()
        .flat_map(|it| &it.parts)
        .filter_map(|it| it.result.as_ref());
    if shown == Shown::Visible && results.flat_map(|it| &it.tests).any(|mark| !mark.visible) {
        let held = "The grades count the hidden tests, but the feedback leaves them out. To show them later, set `release: true` and run again";
        handback.said.steps.push(held.into());
    }
    Ok(handback.said)
}

impl Handback<'_> {
    fn feedback(&self, entry: &Entry, format: Format, is_personal: bool) -> io::Result<String> {
        let results = feedback::results(&self.standing.name, entry, self.shown, is_personal)?;
        Ok(render(
            &results,
            format,
            Style {
                student: true,
                colour: false,
            },
        ))
    }

    fn write_pages(&self) -> Result<()> {
        let folder = &self.returned.pages;
        let doing = format!("cannot write in {}", folder.display());
        fs::create_dir_all(folder).or_fault(&doing)?;
        let mut written = HashSet::new();
        for entry in self
            .standing
            .entries
            .iter()
            .filter(|it| it.score().is_some())
        {
            let path = folder.join(readable_name(&entry.name, &entry.id, &entry.key) + ".html");
            replace(&path, 0o600, |out| {
                write!(
                    out,
                    "{}{PAGE_MARK}",
                    self.feedback(entry, Format::Html, true)?
                )
            })?;
            written.insert(path);
        }
        for path in fs::read_dir(folder)
            .or_fault(&doing)?
            .flatten()
            .map(|it| it.path())
        {
            if !written.contains(&path) && is_our_page(&path) {
                fs::remove_file(path).or_fault(&doing)?;
            }
        }
        Ok(())
    }

    fn write_grades(&mut self, download: &Download) -> Result<()> {
        let (path, platform) = (&self.returned.grades, download.platform);
        let (export, upload) = match platform {
            Platform::Canvas => (
                "the file from Grades > Export",
                "In Canvas, go to Grades > Import, and upload",
            ),
            _ => (
                "its grading worksheet",
                "In Moodle, choose \"Upload grading worksheet\", and upload",
            ),
        };
        let Some(gradebook) = &download.gradebook else {
            let none = format!("No grades.csv is written: for that, name {export} in `gradebook`");
            self.said.exceptions.push(none);
            return Ok(());
        };
        // A blank cell would erase a grade, so whoever has none has no row.
        let rows = match gradebook.maximum {
            Ok(maximum) => self.grades(gradebook, maximum),
            Err(why) => {
                self.said
                    .exceptions
                    .push(format!("Nobody gets a grade, because {why}"));
                Vec::new()
            }
        };
        replace(path, 0o600, |out| {
            let mut csv = csv::Writer::from_writer(out);
            // Canvas finds the column by the number in its heading, whatever stands before that.
            csv.write_record(gradebook.headings.iter().map(|heading| cell(heading)))?;
            rows.iter().try_for_each(|row| csv.write_record(row))?;
            csv.flush()
        })?;
        if let Some(maximum) = gradebook.maximum.ok().filter(|_| !rows.is_empty()) {
            self.said.steps.push(format!(
                "{upload} {} ({}). They go into the column `{}`, scaled to a maximum of {}",
                path.display(),
                text::count(rows.len(), "grade"),
                gradebook.column(),
                text::points(maximum)
            ));
        }
        Ok(())
    }

    fn grades(&mut self, gradebook: &Gradebook, maximum: f64) -> Vec<Vec<String>> {
        let entries: HashMap<_, _> = self
            .standing
            .entries
            .iter()
            .map(|it| (&it.id, it))
            .collect();
        let mut say = |entry: &Entry, what: &str| {
            self.said
                .exceptions
                .push(format!("{} {what}", entry.label()))
        };
        let is_moodle = gradebook.platform == Platform::Moodle;
        let (mut rows, mut replaced) = (Vec::new(), Vec::new());
        for (row, entry) in gradebook
            .rows
            .iter()
            .filter_map(|row| Some((row, *entries.get(&row.id)?)))
        {
            let is_absent = entry
                .parts
                .iter()
                .all(|part| matches!(part.problem, Some(Problem::Absent)));
            match (
                row.closed,
                entry.current_score(),
                entry.max_score().filter(|it| *it > 0.0),
            ) {
                (_, None, _) if is_absent => {}
                (Some(why), ..) => say(entry, &format!("{why}, and is left out")),
                (_, None, _) => say(entry, "has no grade, and is left out"),
                (_, _, None) => say(
                    entry,
                    "is left out, because no result says what the tests are worth",
                ),
                (_, Some(score), Some(of)) => {
                    let [grade, most] = text::score(score / of * maximum, maximum);
                    if is_moodle && score > of {
                        say(
                            entry,
                            &format!("has {grade}, which Moodle skips since its maximum is {most}"),
                        );
                    } else if score > of {
                        let own = text::out_of(score, of);
                        say(
                            entry,
                            &format!(
                                "has {own}, which becomes {grade}, above the maximum of {most}"
                            ),
                        );
                    } else if is_moodle && score == 0.0 {
                        say(
                            entry,
                            "has 0, which some versions of Moodle skip; check it there",
                        );
                    }
                    if row.grade.is_some_and(|old| grade.parse() != Ok(old)) {
                        replaced.push(entry.label());
                    }
                    // Moodle's `-`, for a date that is not set, is no formula.
                    let cells = row
                        .cells
                        .iter()
                        .map(|it| if it == "-" { it.clone() } else { cell(it) });
                    rows.push(cells.chain([grade]).collect());
                }
            }
        }
        for entry in self
            .standing
            .entries
            .iter()
            .filter(|it| gradebook.row(&it.id).is_none())
        {
            say(entry, "is not in the gradebook, and is left out");
        }
        if !replaced.is_empty() {
            self.said.exceptions.push(format!(
                "The upload replaces {} that the column `{}` already has, for {}",
                text::count(replaced.len(), "other grade"),
                gradebook.column(),
                text::list(&replaced)
            ));
        }
        rows
    }

    fn write_zip(&mut self, download: &Download) -> Result<()> {
        let (format, upload) = match download.platform {
            // Canvas shows it under the name of the student's own file.
            Platform::Canvas => (
                Format::Text,
                "On the assignment's page in Canvas, choose \"Re-Upload Submissions\", and upload",
            ),
            _ => (
                Format::Html,
                "In Moodle, choose \"Upload multiple feedback files in a zip\", and upload",
            ),
        };
        let mut files: BTreeMap<&String, Vec<&Entry>> = BTreeMap::new();
        for entry in self
            .standing
            .entries
            .iter()
            .filter(|it| it.current_score().is_some())
        {
            match download.feedback_names.get(&entry.id) {
                Some(name) => files.entry(name).or_default().push(entry),
                None => self.said.exceptions.push(format!(
                    "{} cannot get a file through {}; send them their page from {}",
                    entry.label(),
                    download.platform,
                    self.returned.pages.display()
                )),
            }
        }
        let mut readers = HashMap::<_, usize>::new();
        download
            .feedback_names
            .values()
            .for_each(|name| *readers.entry(name).or_default() += 1);
        replace(&self.returned.zip, 0o600, |out| {
            let mut zip = ZipWriter::new(tempfile::tempfile()?);
            for (name, members) in &files {
                let is_alike = members
                    .iter()
                    .all(|it| it.adjustment == members[0].adjustment);
                let feedback = self.feedback(
                    members[0],
                    format,
                    is_alike && members.len() == readers[name],
                )?;
                zip.start_file(name, SimpleFileOptions::default())?;
                zip.write_all(feedback.as_bytes())?;
            }
            let mut zip = zip.finish()?;
            zip.rewind()
                .and_then(|()| io::copy(&mut zip, out))
                .map(drop)
        })?;
        if !files.is_empty() {
            let count = text::count(files.len(), "file");
            self.said.steps.push(format!(
                "{upload} {} ({count})",
                self.returned.zip.display()
            ));
        }
        Ok(())
    }
}

fn is_our_page(path: &Path) -> bool {
    let end = || {
        let (mut file, mut end) = (fs::File::open(path)?, String::new());
        file.seek(io::SeekFrom::End(-(PAGE_MARK.len() as i64)))?;
        file.read_to_string(&mut end).map(|_| end)
    };
    path.is_file() && end().is_ok_and(|end| end == PAGE_MARK)
}
