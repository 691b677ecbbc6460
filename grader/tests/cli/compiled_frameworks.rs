//! `framework`, with JUnit, Catch2, cargo and Go.
//!
//! Each suite tests `same(n)`, which should return `n`. The faulty one prints and is wrong for 2, hangs for 3, crashes for
//! 4 and exits for 5. After the hidden case's 9 it is always wrong, so the visible ones pass only if they run apart.

use crate::*;

/// A case's name, and a part of its message for the faulty program.
type Cases<'a> = &'a [(&'a str, &'a str)];

/// A folder to supply, for files that are no text.
const COMPILED: &str = "compiled";
const PASSED: &str = "Passed.";
const HANGS: &str = "time limit";
const EXITS: &str = "exited in the middle of this case";

struct Course<'a> {
    framework: &'a str,
    run: &'a str,
    supplied: Files<'a>,
    file: &'a str,
    /// With `FAULTS` where those go.
    program: &'a str,
    faults: &'a str,
    /// All of them, of which the first is the one that is wrong.
    cases: Cases<'a>,
}

impl Course<'_> {
    fn record(&self, w: &World) {
        let keys = format!(
            "framework = '{}'\nrun = '''{}'''\ntimeout = '2s'\n[test.cases]\n'*ecret*' = {{ visibility = 'hidden' }}",
            self.framework, self.run
        );
        let (path, reference) = (
            format!("reference/{}", self.file),
            self.program.replace("FAULTS", ""),
        );
        assignment(
            w,
            &tests(&[("t", &keys)]),
            &[self.supplied, &[(&path, &reference)]].concat(),
        );
        if w.exists(COMPILED) {
            w.copy(COMPILED, "hw/supplied");
        }
        w.call(&["grader", "record", HW]).ok();
    }

    fn grade(&self, w: &World, faults: &str) -> Json {
        grade(w, &[(self.file, &self.program.replace("FAULTS", faults))])
    }

    fn is_graded_case_by_case(&self, w: &World) {
        self.record(w);
        let right = self.grade(w, "");
        all_are(&right, "passed");
        assert_eq!(statuses(&right).len(), self.cases.len(), "{right}");

        let faulty = self.grade(w, self.faults);
        let case = |name| named(&faulty, &format!("t: {name}"));
        for (name, message) in self.cases {
            case(name).says("message", message);
        }
        case(&self.cases[0].0).says("output", "so far <ok");

        let broken = self.grade(w, "misspelt();");
        all_are(&broken, "failed");
        for name in statuses(&broken).keys() {
            named(&broken, name).says("message", &format!("{}:", self.file));
        }
    }
}

const JAVA: Course = Course {
    framework: "junit",
    run: "",
    supplied: &[],
    file: "Same.java",
    program: "public class Same { static boolean told; public static int of(int n) {\nFAULTS\nreturn n; } }",
    faults: "if (told) return 0; told = n == 9;\n\
        if (n == 2) { System.out.print(\"so far <ok\"); System.out.close(); return 8; }\n\
        while (n == 3) {}\n\
        if (n == 4) return n / 0;\n\
        if (n == 5) System.exit(0);",
    cases: &[],
};
const DIVIDES: &str = "Same.java:5: ArithmeticException: / by zero";

#[test]
fn junit_5() {
    if lacks(&[JDK, JUNIT]) {
        return;
    }
    let suite = r#"import static org.junit.jupiter.api.Assertions.*;
        import java.util.stream.*;
        import org.junit.jupiter.api.*;
        import org.junit.jupiter.params.*;
        import org.junit.jupiter.params.provider.*;
        @TestMethodOrder(MethodOrderer.MethodName.class)
        class SameTest {
            static void check(int n) { assertEquals(n, Same.of(n)); }
            @Test void aSecret() { check(9); }
            @Test @DisplayName("t: two, [or] so") void b() { check(2); }
            @ParameterizedTest @ValueSource(ints = {1, 3, 6}) void each(int n) { check(n); }
            @TestFactory Stream<DynamicTest> made() { return Stream.of(5, 7).map(n -> DynamicTest.dynamicTest("n", () -> check(n))); }
            @Test @Disabled void off() { fail(); }
            @Test void unmet() { Assumptions.assumeTrue(false); }
            @Nested @TestInstance(TestInstance.Lifecycle.PER_CLASS) class Inner {
                @BeforeAll void prepare() { check(4); }
                @Test void plain() {}
                @RepeatedTest(1) void again() {}
            }
        }"#;
    let course = Course {
        run: "jar=/usr/share/java/junit-platform-console-standalone.jar\n\
            javac -J-XX:TieredStopAtLevel=1 -cp $jar *.java && java -jar $jar -cp . --scan-class-path",
        supplied: &[("supplied/SameTest.java", suite)],
        cases: &[
            ("two, [or] so", "expected: <2> but was: <8>"),
            ("SameTest#aSecret", PASSED),
            ("SameTest#each(int)[1]", PASSED),
            ("SameTest#each(int)[2]", HANGS),
            ("SameTest#each(int)[3]", PASSED),
            ("SameTest#made[1]", EXITS),
            ("SameTest#made[2]", PASSED),
            ("SameTest$Inner#plain", DIVIDES),
            ("SameTest$Inner#again[1]", DIVIDES),
        ],
        ..JAVA
    };
    course.is_graded_case_by_case(&World::new());
}

#[test]
fn junit_4_through_a_script() {
    if lacks(&[JDK, JUNIT4]) {
        return;
    }
    let suite = r#"import org.junit.*;
        import org.junit.runner.*;
        import org.junit.runners.*;
        @FixMethodOrder(MethodSorters.NAME_ASCENDING)
        public class SameTest {
            @Test public void aSecret() { Assert.assertEquals(9, Same.of(9)); }
            @Test public void two() { Assert.assertEquals(2, Same.of(2)); }
            @Test @Ignore public void off() { Assert.fail(); }
            @RunWith(Parameterized.class) public static class Each {
                @Parameterized.Parameters(name = "n, [{0}]") public static Object[] all() { return new Object[] {3, 4, 5, 6}; }
                @Parameterized.Parameter public int n;
                @Test public void same() { Assert.assertEquals(n, Same.of(n)); }
            }
        }"#;
    let script = "export CLASSPATH=.:/usr/share/java/junit4.jar\n\
        javac -J-XX:TieredStopAtLevel=1 *.java && java org.junit.runner.JUnitCore SameTest 'SameTest$Each'";
    let course = Course {
        run: "sh test.sh",
        supplied: &[
            ("supplied/SameTest.java", suite),
            ("supplied/test.sh", script),
        ],
        cases: &[
            ("SameTest#two", "expected:<2> but was:<8>"),
            ("SameTest#aSecret", PASSED),
            ("SameTest$Each#same[n, [3]]", HANGS),
            ("SameTest$Each#same[n, [4]]", DIVIDES),
            ("SameTest$Each#same[n, [5]]", EXITS),
            ("SameTest$Each#same[n, [6]]", PASSED),
        ],
        ..JAVA
    };
    course.is_graded_case_by_case(&World::new());
}

#[test]
fn record_refuses_a_command_that_cannot_be_steered() {
    let w = &World::new();
    for (framework, run, advice) in [
        (
            "junit",
            "mvn -o test",
            "results = { junit = \"target/surefire-reports/*.xml\" }",
        ),
        (
            "junit",
            "./gradlew test",
            "results = { junit = \"build/test-results/test/*.xml\" }",
        ),
        ("catch2", "./test.sh", "must start the program"),
        ("cargo", "make test", "must start cargo test"),
        ("go", "go vet", "must start go test"),
    ] {
        let keys = format!("framework = '{framework}'\nrun = '{run}'");
        assignment(w, &tests(&[("t", &keys)]), &[("reference/a.txt", "a")]);
        let done = w.call(&["grader", "record", HW]).run();
        assert_ne!(done.code, 0, "{done}");
        assert_mentions(&done.stderr, &[advice]);
    }
}

#[test]
fn catch2() {
    if lacks(&[GXX, CATCH2]) {
        return;
    }
    let suite = r#"#if __has_include(<catch2/catch.hpp>)
        #include <catch2/catch.hpp>
        #else
        #include <catch2/catch_all.hpp>
        #endif
        int same(int);
        TEST_CASE("secret", "[a]") { CHECK(same(9) == 9); }
        TEST_CASE("two", "[a]") { SECTION("first") { CHECK(same(1) == 1); } SECTION("second") { REQUIRE(same(2) == 2); } }
        TEST_CASE("-three, [or] \"so\"", "[a]") { CHECK(same(3) == 3); }
        TEST_CASE("four <&>", "[b]") { CHECK(same(4) == 4); }
        TEST_CASE("five", "[b]") { CHECK(same(5) == 5); }
        TEST_CASE("throws", "[b]") { CHECK(same(6) == 6); }
        TEST_CASE("~each\\one*", "[b]") { int n = GENERATE(7, 8); CHECK(same(n) == n); }
        TEST_CASE("off", "[.]") { FAIL(); }
        TEST_CASE("not asked for", "[c]") { FAIL(); }"#;
    let w = &World::new();
    // It is compiled once, since that is slow.
    w.write("suite.cpp", suite);
    w.mkdir(COMPILED);
    w.call(&["g++", "-c", "../suite.cpp"]).cwd(COMPILED).ok();
    let course = Course {
        framework: "catch2",
        run: "libraries=$([ -e /usr/include/catch2/catch.hpp ] && echo -lCatch2WithMain || echo -lCatch2Main -lCatch2)\n\
            g++ -g -o t suite.o same.cpp $libraries && ./t -s --abort -r compact '[a],[b]'",
        supplied: &[],
        file: "same.cpp",
        program: "#include <cstdio>\n#include <cstdlib>\n#include <stdexcept>\nbool told; int same(int n) {\nFAULTS\nreturn n; }",
        faults: "if (told) return 0; told = n == 9;\n\
            if (n == 2) { printf(\"so far <ok\"); return 8; }\n\
            while (n == 3) {}\n\
            if (n == 4) return *(volatile int *)0;\n\
            if (n == 5) _Exit(0);\n\
            if (n == 6) throw std::runtime_error(\"no <six>\");",
        cases: &[
            ("two", "REQUIRE(same(2) == 2) failed: 8 == 2"),
            ("secret", PASSED),
            ("-three, [or] \"so\"", HANGS),
            ("four <&>", "same.cpp:8"),
            ("five", EXITS),
            ("throws", "An exception was thrown: no <six>"),
            ("~each\\one*", PASSED),
        ],
    };
    course.is_graded_case_by_case(w);
}

#[test]
fn cargo() {
    if lacks(&[CARGO]) {
        return;
    }
    let suite = "macro_rules! cases { ($($name:ident $n:literal)*) => { $(#[test] fn $name() { assert_eq!(same::same($n), $n); })* } }\n\
        cases!(a_secret 9 b 2 c 3 d 4 e 5 f 6 g 7);\n\
        #[test] #[ignore = \"later\"] fn off() { panic!() }\n\
        mod inner { #[test] #[should_panic] fn panics() { same::same(0); } }";
    let course = Course {
        framework: "cargo",
        run: "cargo test -q --offline -- --test-threads 4 --nocapture",
        supplied: &[
            (
                "supplied/Cargo.toml",
                "[package]\nname = 'same'\nversion = '0.1.0'\nedition = '2021'",
            ),
            ("supplied/tests/first.rs", suite),
            (
                "supplied/tests/second.rs",
                "#[test] fn b() { assert_eq!(same::same(1), 1); }",
            ),
        ],
        file: "src/lib.rs",
        program: "pub fn same(n: i32) -> i32 {\nFAULTS\nassert!(n > 0); n }",
        faults: "static TOLD: std::sync::Mutex<bool> = std::sync::Mutex::new(false);\n\
            if std::mem::replace(&mut *TOLD.lock().unwrap(), n == 9) || n == 0 { return 0; }\n\
            if n == 2 { print!(\"so far <ok\\n\"); return 8; }\n\
            if n == 3 { println!(\"ok\"); loop {} }\n\
            if n == 4 { std::process::abort(); }\n\
            if n == 5 { std::process::exit(0); }\n\
            if n == 6 { return vec![1][n as usize]; }\n\
            print!(\"FAILED\\nunfinished\");",
        cases: &[
            ("tests/first.rs::b", "left == right"),
            ("tests/first.rs::a_secret", PASSED),
            ("tests/first.rs::c", HANGS),
            ("tests/first.rs::d", "abort"),
            ("tests/first.rs::e", EXITS),
            ("tests/first.rs::f", "src/lib.rs:8: index out of bounds"),
            ("tests/first.rs::g", PASSED),
            ("tests/first.rs::inner::panics", "should have panicked"),
            ("tests/second.rs::b", PASSED),
        ],
    };
    course.is_graded_case_by_case(&World::new());
}

#[test]
fn go() {
    if lacks(&[GO]) {
        return;
    }
    let suite = r#"package same
        import ("fmt"; "testing")
        func check(t *testing.T, n int) { t.Log("trying"); if got := Same(n); got != n { t.Errorf("got %d,\nwant %d", got, n) } }
        func TestSecret(t *testing.T) { check(t, 9) }
        func TestTable(t *testing.T) {
            for _, n := range []int{1, 2, 6} { t.Run(fmt.Sprintf("n, [%d]", n), func(t *testing.T) { check(t, n) }) }
        }
        func TestThree(t *testing.T) { t.Parallel(); check(t, 3) }
        func TestFour(t *testing.T) { check(t, 4) }
        func TestFive(t *testing.T) { check(t, 5) }
        func TestSix(t *testing.T) { t.Parallel(); check(t, 6) }
        func TestSeven(t *testing.T) { check(t, 7) }
        func TestOff(t *testing.T) { t.Skip() }"#;
    let course = Course {
        framework: "go",
        run: "go test -vet=off -failfast -run Test ./...",
        supplied: &[
            ("supplied/go.mod", "module example.org/same\ngo 1.18\n"),
            ("supplied/same_test.go", suite),
        ],
        file: "same.go",
        program: "package same\nimport \"os\"\nvar told, _ = false, os.Args\nfunc Same(n int) int {\nFAULTS\nreturn n }",
        faults: "if told { return 0 }; told = n == 9\n\
            if n == 2 { print(\"so far <ok\"); return 8 }\n\
            for n == 3 {}\n\
            if n == 4 { return []int{}[n] }\n\
            if n == 5 { os.Exit(3) }",
        cases: &[
            ("same.TestTable", "n,_[2]: got 8, want 2"),
            ("same.TestSecret", PASSED),
            ("same.TestThree", HANGS),
            (
                "same.TestFour",
                "same.go:8: panic: runtime error: index out of range",
            ),
            ("same.TestFive", EXITS),
            ("same.TestSix", PASSED),
            ("same.TestSeven", PASSED),
        ],
    };
    let w = &World::new();
    course.is_graded_case_by_case(w);

    let main = "package same\nimport \"testing\"\nfunc TestMain(*testing.M) {}";
    let files = [
        ("same.go", &*course.program.replace("FAULTS", "")),
        ("own_test.go", main),
    ];
    all_are(&grade(w, &files), "passed");
}
