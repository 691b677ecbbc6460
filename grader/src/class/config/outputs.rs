//! Where a class's results go. No output may replace an input or another output.

use std::path::{Path, PathBuf};

use serde_saphyr::Spanned;

use super::{Assignment, GradesFormat, Place, file};
use crate::support::error::{Error, Result};

pub struct Outputs {
    pub grades_file: PathBuf,
    pub grades_format: GradesFormat,
    pub gradebook_file: PathBuf,
    /// The gradebook, for Excel.
    pub workbook_file: PathBuf,
    pub staff_page: PathBuf,
    pub student_page: PathBuf,
    /// By default, it depends on where the students came from.
    pub pseudonyms: Option<bool>,
}

impl Outputs {
    /// The students' page is the last.
    pub fn paths(&self) -> [&Path; 5] {
        [
            &self.grades_file,
            &self.gradebook_file,
            &self.workbook_file,
            &self.staff_page,
            &self.student_page,
        ]
        .map(|path| &**path)
    }
}

/// What goes into an assignment's `return_dir`.
pub struct Returned {
    place: String,
    pub folder: PathBuf,
    pub grades: PathBuf,
    pub zip: PathBuf,
    pub pages: PathBuf,
    /// It does not hold the configuration.
    is_apart: bool,
}

impl Returned {
    pub(super) fn new(written: &Spanned<PathBuf>, place: &Place) -> Self {
        let folder = place.resolve(&written.value);
        Self {
            place: place.of(written),
            grades: folder.join("grades.csv"),
            zip: folder.join("feedback.zip"),
            pages: folder.join("feedback"),
            is_apart: !place.folder.starts_with(&folder),
            folder,
        }
    }

    pub fn paths(&self) -> [&Path; 3] {
        [&self.grades, &self.zip, &self.pages].map(|path| &**path)
    }

    pub(super) fn own_paths(&self) -> impl Iterator<Item = &Path> {
        self.paths()
            .into_iter()
            .chain(self.is_apart.then_some(&*self.folder))
    }

    fn check(&self, taken: &[PathBuf], assignments: &[Assignment]) -> Result<()> {
        let is_in_use = |path: &&Path| taken.iter().any(|other| other.starts_with(path));
        let mut sources = assignments.iter().filter_map(|it| it.source.path());
        let problem = if let Some(path) = self.paths().into_iter().find(is_in_use) {
            format!("{} is already used for something else", path.display())
        } else if sources.any(|source| self.folder.starts_with(source)) {
            format!("{} is among the submissions", self.folder.display())
        } else if self.folder.exists() && !self.folder.is_dir() {
            format!("{} is not a folder", self.folder.display())
        } else {
            return Ok(());
        };
        Err(Error::Invalid(format!(
            "{}: {problem}; choose another return_dir",
            self.place
        )))
    }
}

pub(super) fn check(
    grader: &file::Grader,
    assignments: &[Assignment],
    config: &Path,
    place: &Place,
) -> Result<Outputs> {
    let inputs = assignments
        .iter()
        .flat_map(Assignment::inputs)
        .chain([config]);
    let mut taken: Vec<PathBuf> = inputs.map(Into::into).collect();
    for returned in assignments.iter().filter_map(|it| it.returned.as_ref()) {
        returned.check(&taken, assignments)?;
        taken.extend(returned.paths().map(Into::into));
    }
    let mut output = |key: &str, written: &Option<Spanned<PathBuf>>, default: String| {
        let path = place.resolve(
            written
                .as_ref()
                .map_or(Path::new(&default), |written| &written.value),
        );
        let problem = if taken.contains(&path) {
            "is already used for something else"
        } else if path.is_dir() {
            "is a folder"
        } else if !path.parent().is_some_and(Path::is_dir) {
            "is in a folder that does not exist"
        } else {
            taken.push(path.clone());
            return Ok(path);
        };
        let at = written
            .as_ref()
            .map_or(format!("{}:1", place.path.display()), |written| {
                place.of(written)
            });
        Err(Error::Invalid(format!(
            "{at}: {} {problem}; choose another {key}",
            path.display()
        )))
    };
    let grades_file = output(
        "grades_file",
        &grader.grades_file,
        "leaderboard.json".into(),
    )?;
    // The others do not follow grades_file to its folder, which a web server may be serving.
    let stem = grades_file
        .file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned();
    let gradebook_file = output(
        "gradebook_file",
        &grader.gradebook_file,
        format!("{stem}-gradebook.csv"),
    )?;
    let mut workbook_file = gradebook_file.with_extension("xlsx");
    if workbook_file == gradebook_file {
        workbook_file.add_extension("xlsx");
    }
    Ok(Outputs {
        gradebook_file,
        workbook_file,
        staff_page: output(
            "staff_page",
            &grader.staff_page,
            format!("{stem}-staff.html"),
        )?,
        student_page: output(
            "student_page",
            &grader.student_page,
            format!("{stem}-students.html"),
        )?,
        grades_file,
        grades_format: grader.grades_format,
        pseudonyms: grader.pseudonyms,
    })
}
