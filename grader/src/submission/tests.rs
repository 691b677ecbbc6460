use super::*;
use crate::support::pattern::Pattern;

/// The names under which files are taken, and where from. No two of them have the same content.
fn taken_by(commands: &str, required: &[&str], model: &[&str], names: &[&str]) -> Vec<String> {
    let entry = |(name, size): (&&str, u64)| Entry {
        size,
        ..Entry::of_file(name.to_string(), PathBuf::new())
    };
    let mut listing = Listing::default();
    listing.entries = names.iter().zip(0..).map(entry).collect();
    let rules = Rules {
        required: required
            .iter()
            .map(|text| Pattern::new(text).unwrap())
            .collect(),
        ..Rules::default()
    };
    let reference = model.iter().zip(0..).map(entry);
    let wanted = Wanted::of_rules(&rules)
        .with_reference(reference.map(|it| (it.name.clone(), it)).collect())
        .with_commands(commands);
    select::select(&listing.sorted(), &wanted)
        .files
        .iter()
        .map(|(name, entry)| format!("{name}<{}", entry.name))
        .collect()
}

fn taken(required: &[&str], model: &[&str], names: &[&str]) -> Vec<String> {
    taken_by("", required, model, names)
}

#[test]
fn a_wrapper_is_entered_only_if_that_makes_the_paths_match() {
    assert_eq!(
        taken(&["a.c"], &[], &["hw/hw/a.c", "README"]),
        ["a.c<hw/hw/a.c"]
    );
    assert_eq!(taken(&["src/a.c"], &[], &["src/a.c"]), ["src/a.c<src/a.c"]);
    assert_eq!(taken(&["a.c", "b.c"], &[], &["hw/a.c"]), ["a.c<hw/a.c"]);
    assert_eq!(
        taken(&["a.c", "b.c"], &[], &["a.c", "starter/a.c", "starter/b.c"]),
        ["a.c<a.c"]
    );
    assert_eq!(taken(&["a.c"], &[], &["one/a.c", "two/a.c"]), [""; 0]);
    assert_eq!(taken(&[], &["a.c"], &["hw/a.c"]), ["a.c<hw/a.c"]);
    assert_eq!(taken(&[], &["src/a.c"], &["src/a.c"]), ["src/a.c<src/a.c"]);
    assert_eq!(taken(&[], &[], &["src/a.c"]), ["src/a.c<src/a.c"]);
    assert_eq!(
        taken(&["**/*.java"], &["pkg/A.java"], &["hw/pkg/A.java"]),
        ["pkg/A.java<hw/pkg/A.java"]
    );
}

#[test]
fn letter_case_is_fixed_unless_that_would_be_a_guess() {
    assert_eq!(taken(&["a.c"], &[], &["A.C"]), ["a.c<A.C"]);
    assert_eq!(taken(&["a.c"], &[], &["A.C", "a.c"]), ["a.c<a.c"]);
    assert_eq!(taken(&["a.c"], &[], &["A.C", "A.c"]), [""; 0]);
    assert_eq!(
        taken(&["main.c", "*.c"], &[], &["Main.c", "Util.c"]),
        ["Util.c<Util.c", "main.c<Main.c"]
    );
    assert_eq!(
        taken(&[], &["Main.java"], &["main.java"]),
        ["Main.java<main.java"]
    );
}

#[test]
fn the_mark_of_a_copy_is_taken_off() {
    for name in [
        "a (1).c",
        "a(12).c",
        "a-2.c",
        "A-1 (2).c",
        "a - Copy (2).c",
        "a copy 2.c",
        "a 2.c",
        "Copy of a.c",
        "a.c.txt",
        "a.c (1)",
        "a-0f8fad5b-d9cb-469f-a165-70867728950e.c",
        "hw (1)/a (1).c",
    ] {
        let renamed = [format!("a.c<{name}")];
        assert_eq!(taken(&["a.c"], &[], &[name]), renamed);
        assert_eq!(taken(&[], &["a.c"], &[name]), renamed);
        assert_eq!(taken_by("gcc a.c", &[], &[], &[name]), renamed);
    }
    assert_eq!(taken(&["*.java"], &[], &["A-1.java"]), ["A.java<A-1.java"]);
    assert_eq!(taken(&["a-1.c"], &[], &["a-1-2.c"]), ["a-1.c<a-1-2.c"]);
    assert_eq!(taken(&[], &[], &["a.c", "a (1).c"]), ["a.c<a.c"]);
    assert_eq!(taken(&["a.c"], &[], &["A.c", "a-1.c"]), ["a.c<A.c"]);
    assert_eq!(taken(&["a.c"], &[], &["a (1).c", "a-2.c"]), [""; 0]);
}

#[test]
fn a_name_that_may_be_meant_stays() {
    let stays = |commands, required: &[&str], model: &[&str], names: &[&str]| {
        let own: Vec<_> = names.iter().map(|it| format!("{it}<{it}")).collect();
        assert_eq!(taken_by(commands, required, model, names), own);
    };
    stays("gcc *.c", &["*.c"], &[], &["part-1.c"]);
    stays("gcc *.c -o part", &[], &[], &["part-1.c", "part-2.c"]);
    stays("gcc 'a (1).c'", &[], &[], &["a (1).c"]);
    stays("", &[], &["a.c"], &["a-2.c", "a.c"]);
    stays("", &[], &["a.c", "a-2.c"], &["a-2.c"]);
    stays("", &[], &["in.txt"], &["in-2.txt"]);
    stays("cd hw && gcc a.c", &[], &[], &["hw/a.c"]);
    stays("cd */ && gcc a.c", &[], &[], &["hw/a.c"]);
    stays("mvn test && java A", &[], &[], &["src/main/java/A.java"]);
}

#[test]
fn accents_are_stored_as_staff_store_them() {
    let (composed, decomposed) = ("é.py", "e\u{301}.py");
    for (staffs, own) in [(composed, decomposed), (decomposed, composed)] {
        let renamed = [format!("{staffs}<{own}")];
        assert_eq!(taken(&[staffs], &[], &[own]), renamed);
        assert_eq!(taken(&[], &[staffs], &[own]), renamed);
        assert_eq!(taken_by(staffs, &[], &[], &[own]), renamed);
    }
    assert_eq!(
        taken(&[], &[], &[decomposed]),
        [format!("{composed}<{decomposed}")]
    );
}
