//! Finds each listed student among those of the last run, so that their results stay theirs.

use std::collections::{HashMap, HashSet};

use super::sources::Student;
use super::state::Enrolled;

/// In the order of `students`. A newcomer's name becomes their key only if `may_use` it.
pub fn enrol(
    students: &[Student],
    earlier: Vec<Enrolled>,
    may_use: impl Fn(&str) -> bool,
) -> Vec<Enrolled> {
    let mut keys: HashSet<String> = earlier.iter().map(|it| it.key().into()).collect();
    let mut earlier: Vec<_> = earlier.into_iter().map(Some).collect();
    let mut found: Vec<Option<Enrolled>> = students.iter().map(|_| None).collect();
    // By name and id; then by id, for a changed name; then by name, for an id that was added or removed.
    for (by_name, by_id) in [(true, true), (false, true), (true, false)] {
        let pick = |is_used, text: &String| if is_used { text.clone() } else { String::new() };
        let mut alike: HashMap<_, (Vec<usize>, Vec<usize>)> = HashMap::new();
        for (at, new) in students
            .iter()
            .enumerate()
            .filter(|(at, _)| found[*at].is_none())
        {
            alike
                .entry([pick(by_name, &new.name), pick(by_id, &new.id)])
                .or_default()
                .0
                .push(at);
        }
        for (at, old) in earlier
            .iter()
            .enumerate()
            .filter_map(|(at, old)| Some((at, old.as_ref()?)))
        {
            alike
                .entry([pick(by_name, &old.name), pick(by_id, &old.id)])
                .or_default()
                .1
                .push(at);
        }
        for ([_, id], (new, old)) in alike {
            if let ([new], [old]) = (&new[..], &old[..]) {
                let lacks_an_id =
                    |old: &mut Enrolled| old.id.is_empty() || students[*new].id.is_empty();
                found[*new] = earlier[*old].take_if(|old| {
                    if by_id {
                        by_name || !id.is_empty()
                    } else {
                        lacks_an_id(old)
                    }
                });
            }
        }
    }

    let mut namesakes = HashMap::<_, usize>::new();
    students
        .iter()
        .for_each(|it| *namesakes.entry(&it.name).or_default() += 1);
    let enrolled = |(Student { name, id, .. }, known): (&Student, Option<Enrolled>)| {
        let key = match &known {
            Some(known) => known.key().into(),
            None => {
                let plain =
                    (id.is_empty() || namesakes[name] == 1 && may_use(name)).then(|| name.clone());
                let numbered = (2..).map(|count| format!("{name} ({id}) {count}"));
                let mut candidates = plain
                    .into_iter()
                    .chain([format!("{name} ({id})")])
                    .chain(numbered);
                candidates
                    .find(|key| keys.insert(key.clone()))
                    .unwrap_or_default()
            }
        };
        Enrolled {
            key: Some(key).filter(|key| key != name),
            name: name.clone(),
            id: id.clone(),
            ..known.unwrap_or_default()
        }
    };
    students.iter().zip(found).map(enrolled).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::class::sources::Origin;

    fn listed<'a>(people: impl IntoIterator<Item = (&'a String, &'a String)>) -> Vec<Student> {
        let student = |(id, name): (&String, &String)| Student {
            name: name.clone(),
            id: id.clone(),
            origin: Origin::Absent,
        };
        people.into_iter().map(student).collect()
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_key_stays_with_its_id(
            before in prop::collection::btree_map("[1-5]", "a|b|a \\(1\\)", 0..5),
            after in prop::collection::btree_map("[1-5]", "a|b|a \\(1\\)", 0..5),
        ) {
            let first = enrol(&listed(&before), Vec::new(), |_| true);
            let owners: HashMap<String, String> = first.iter().map(|it| (it.key().into(), it.id.clone())).collect();
            let second = enrol(&listed(&after), first, |_| true);
            prop_assert_eq!(second.iter().map(Enrolled::key).collect::<HashSet<_>>().len(), after.len());
            for student in &second {
                prop_assert_eq!(owners.get(student.key()), before.contains_key(&student.id).then_some(&student.id));
            }
        }
    }
}
