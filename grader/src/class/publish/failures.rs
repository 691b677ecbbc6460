//! Groups the students who fail a test in the same way.

use std::collections::HashMap;

use super::standing::Entry;
use crate::support::text;

/// Its texts have the marks of their code spans.
pub struct Group {
    pub test: String,
    pub failure: String,
    /// Their places among the entries.
    pub students: Vec<usize>,
}

/// The most common first, and otherwise in the order in which they are met.
pub fn groups<'a>(entries: impl Iterator<Item = &'a Entry>) -> Vec<Group> {
    let (mut groups, mut places) = (Vec::<Group>::new(), HashMap::new());
    for (student, entry) in entries.enumerate() {
        for (part, result) in entry
            .parts
            .iter()
            .filter_map(|part| Some((part, part.result.as_ref()?)))
        {
            let of_tests = result.tests.iter().map(|mark| (&mark.name, &mark.failure));
            let of_script = result.error.iter().map(|error| (&part.task, error));
            for (test, failure) in of_tests
                .chain(of_script)
                .filter(|(_, failure)| !failure.is_empty())
            {
                let place = *places
                    .entry((&part.task, test, failure))
                    .or_insert(groups.len());
                if place == groups.len() {
                    let has_task = entry.parts.len() > 1 && *test != part.task;
                    let marked = |text| result.code_spans.marked(text);
                    groups.push(Group {
                        test: text::one_line(if has_task {
                            format!("{}: {}", part.task, marked(test))
                        } else {
                            marked(test)
                        }),
                        failure: text::brief(marked(failure), 300),
                        students: Vec::new(),
                    });
                }
                if groups[place].students.last() != Some(&student) {
                    groups[place].students.push(student);
                }
            }
        }
    }
    groups.sort_by_key(|group| std::cmp::Reverse(group.students.len()));
    groups
}
