use proptest::prelude::*;

use super::*;

fn calls(text: &str) -> Vec<String> {
    read(text)
        .calls
        .iter()
        .map(|call| call.texts().join("|"))
        .collect()
}

#[test]
fn commands_are_found_wherever_they_stand_and_nowhere_else() {
    for (text, expected) in [
        ("A='1 2' x \"a b\" c\\ d", &["x|a b|c d"][..]),
        ("a && b 2>&1 c | d", &["a", "b|c", "d"]),
        ("if a; then n=$(b `c`); fi", &["a", "b|`c`", "c"]),
        ("a <<'E'\nb\nE\n# c\necho 'd; e'", &["a", "echo|d; e"]),
        ("a \\\n  b", &["a|b"]),
    ] {
        assert_eq!(calls(text), expected, "{text}");
    }
}

#[test]
fn wrappers_and_variables_are_looked_through() {
    let programs = |text: &str| {
        let script = read(text);
        let name = |target| match target {
            Target::Known(words) => words[0].text.clone(),
            Target::Unknown => "?".into(),
        };
        script
            .targets(script.calls.last().unwrap(), "x")
            .into_iter()
            .map(name)
            .collect::<Vec<_>>()
            .join(" ")
    };
    for (text, expected) in [
        ("timeout -s KILL $T nice -n 5 env -i A=1 x y", "x"),
        ("timeout 60 make x", "make"),
        ("srun -J x -n4 --mem=1G --exclusive y x", "y"),
        ("srun --unheard-of 2 --nor-this x", "x"),
        ("srun --unheard-of y x", "?"),
        ("mpirun.openmpi --mca btl x -np $N y", "y"),
        ("L=\"srun -n $N\"; L=; $L x", "x x"),
        ("L=(srun -l); \"${L[@]}\" x", "x"),
        ("$L x", "?"),
        ("L='$L $L'; $L x", "?"),
        ("./timeout 1 x", "./timeout"),
    ] {
        assert_eq!(programs(text), expected, "{text}");
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_quoted_word_is_read_back_and_is_never_a_command(word in "[a-z$()`'\"<;|#é\\\\ \n-]{0,20}") {
        let script = read(&format!("x {}", quoted(&word)));
        prop_assert_eq!(script.calls.iter().map(Call::texts).collect::<Vec<_>>(), [["x", &word]]);
    }

    #[test]
    fn any_text_can_be_read(text in "[a-z$(){}`'\"<;|#=é\\\\ \n-]{0,40}") {
        let script = read(&text);
        prop_assert!(script.calls.iter().all(|call| !script.targets(call, "x").is_empty()));
    }
}
