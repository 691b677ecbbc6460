//! `submissions_dir:`, with one folder or archive for each student.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use super::{Listing, Origin, Student};
use crate::submission::tar_stem;
use crate::support::error::{Context, Result};

pub fn read(folder: &Path) -> Result<Listing> {
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
    let mut origins = BTreeMap::new();
    let (mut notes, mut tars) = (Vec::new(), BTreeMap::<String, Vec<_>>::new());
    for entry in entries.or_invalid(format_args!("cannot list {}", folder.display()))? {
        let (path, file_name) = (
            entry.path(),
            entry.file_name().to_string_lossy().into_owned(),
        );
        if file_name.starts_with('.')
            || matches!(file_name.as_str(), "__MACOSX" | "Thumbs.db" | "desktop.ini")
        {
            continue;
        }
        let kind = entry.file_type().or_fault(path.display())?;
        let is_zip = !kind.is_dir()
            && path
                .extension()
                .is_some_and(|extension| extension.eq_ignore_ascii_case("zip"));
        let name = if is_zip {
            &file_name[..file_name.len() - ".zip".len()]
        } else {
            &file_name
        };
        let origin = if kind.is_symlink() {
            // In a folder that students can write to, it could lead to the reference solution.
            Origin::Missing(format!(
                "{file_name} is a symbolic link, which is not followed."
            ))
        } else if path.to_str().is_none() {
            Origin::Missing(format!("The name {file_name} is not UTF-8; rename it."))
        } else if kind.is_dir() || is_zip && kind.is_file() {
            Origin::Files(path)
        } else if let Some(name) = tar_stem(&file_name)
            .or(refused_stem(&file_name))
            .filter(|_| kind.is_file())
        {
            tars.entry(name.into()).or_default().push(path);
            continue;
        } else {
            notes.push(format!(
                "{file_name} is neither a folder nor an archive, and is left out"
            ));
            continue;
        };

        origins
            .entry(name.to_owned())
            .and_modify(|first| *first = twice(name))
            .or_insert(origin);
    }
    for (name, paths) in tars {
        let origin = match &paths[..] {
            [path] => Origin::Files(path.clone()),
            _ => twice(&name),
        };
        // A folder of the same name is most likely this archive, unpacked by staff.
        origins.entry(name).or_insert(origin);
    }
    notes.sort();
    let students = origins
        .into_iter()
        .map(|(name, origin)| Student {
            name,
            id: String::new(),
            origin,
        })
        .collect();
    Ok(Listing {
        students,
        notes,
        download: None,
    })
}

fn twice(name: &str) -> Origin {
    Origin::Missing(format!(
        "There is more than one submission named {name}; keep one."
    ))
}

/// Such an archive cannot be read, and its student is to be told so.
fn refused_stem(name: &str) -> Option<&str> {
    let (stem, extension) = name.rsplit_once('.')?;
    ["7z", "rar"]
        .contains(&&*extension.to_lowercase())
        .then_some(stem)
}
