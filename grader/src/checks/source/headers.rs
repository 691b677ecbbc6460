//! Whether an `#include` breaks a rule.

use std::path::{Component, Path};

use super::Inspection;
use super::compiler::{Place, local_file, student_file};

/// GCC's headers that include all the standard ones.
const UMBRELLAS: [&str; 3] = ["bits/stdc++.h", "bits/extc++.h", "bits/stdtr1c++.h"];
/// Each is also a C++ header, with `c` in front in place of `.h`.
const C_HEADERS: &str = "assert ctype errno fenv float inttypes limits locale math setjmp signal stdarg stddef stdint stdio stdlib string time uchar wchar wctype";

/// What follows "includes HEADER, which", if a rule forbids it. `header` has its quotes or brackets.
pub fn objection(header: &str, from: &Place, inspection: &Inspection) -> Option<String> {
    if !header.starts_with(['"', '<']) {
        // A macro, whose header the expanded text shows.
        return None;
    }
    let name = bare(header);
    let is_in = |list: &[String]| {
        list.iter()
            .any(|other| header_name(bare(other)) == header_name(name))
    };
    let beside = Path::new(&from.file)
        .parent()
        .filter(|_| header.starts_with('"'));
    let by_flag = inspection
        .flags
        .iter()
        .filter_map(|flag| flag.strip_prefix("-I"))
        .map(Path::new);
    // Those come after the system's folders, so a banned name is the system's header.
    let last = inspection
        .header_folders
        .iter()
        .map(Path::new)
        .filter(|_| !Path::new("/usr/include").join(name).exists());
    let local = beside
        .into_iter()
        .chain(by_flag)
        .chain(last)
        .find_map(|folder| local_file(&folder.join(name)));
    let banned = &inspection.banned_includes;
    let plain = || Some("is not allowed".into());
    let allowed = inspection.allowed_includes.as_deref();
    match local {
        Some(path) if student_file(&path, inspection).is_some() => None,
        _ if is_in(banned) => plain(),
        Some(_) => None,
        None if allowed.is_some_and(is_in) => None,
        None => {
            let own = header_name(name);
            let brought = banned
                .iter()
                .map(|it| bare(it))
                .find(|it| brings_in(&own, it));
            match (brought, is_umbrella(&own)) {
                (Some(other), true) => Some(format!(
                    "brings in the whole standard library, and with it <{other}>, which is not allowed"
                )),
                (Some(other), false) => Some(format!("is a part of <{other}>, and so not allowed")),
                (None, _) if allowed.is_none() => None,
                (None, true) => {
                    Some("brings in the whole standard library, and so is not allowed".into())
                }
                (None, false) => plain(),
            }
        }
    }
}

fn bare(header: &str) -> &str {
    header.trim_matches(['"', '<', '>'])
}

fn is_umbrella(name: &str) -> bool {
    UMBRELLAS.iter().any(|umbrella| name.ends_with(umbrella))
}

/// Whether GCC's header `name` gives what the standard header `other` does.
fn brings_in(name: &str, other: &str) -> bool {
    if is_umbrella(name) {
        let other = header_name(other);
        let is_c = |stem| C_HEADERS.split(' ').any(|header| header == stem);
        return other
            .strip_suffix(".h")
            .map_or(!other.contains(['.', '/']), is_c);
    }
    let inner = match name.rsplit_once('/') {
        Some((_, "stl_algo.h" | "ranges_algo.h" | "stl_heap.h")) => Some("algorithm"),
        Some((folder, own)) if folder.ends_with("bits") => own
            .strip_prefix("stl_")
            .and_then(|it| it.strip_suffix(".h")),
        Some(("debug" | "experimental" | "ext" | "parallel" | "tr1", own)) => Some(own),
        _ => None,
    };
    inner == Some(other)
}

/// One spelling for `string.h`, `cstring`, `sys/../string.h` and `/usr/include/string.h`.
fn header_name(written: &str) -> String {
    let mut parts = Vec::new();
    for part in Path::new(written).components() {
        match part {
            Component::Normal(name)
                if name == "include" || name.to_string_lossy().contains("-linux-") =>
            {
                parts.clear()
            }
            Component::Normal(name) => parts.push(name.to_string_lossy()),
            Component::ParentDir => _ = parts.pop(),
            _ => {}
        }
    }
    let name = parts.join("/");
    match name
        .strip_prefix('c')
        .filter(|rest| C_HEADERS.split(' ').any(|header| header == *rest))
    {
        Some(rest) => format!("{rest}.h"),
        None => name,
    }
}
