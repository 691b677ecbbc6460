//! Memory errors and leaks: the test again, under valgrind, with its findings put at the student's own lines.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use runner::{Report, Request, Size, Status};

use super::diagnose::source_line;
use super::ending::{abnormal, own_file};
use super::explain::what_ran;
use super::step::{Trial, blank, stopped};
use super::xml::{self, Element};
use super::{Check, Problem, StudentFiles};
use crate::model::results::{self, TestResult};
use crate::model::test::{Exit, Memcheck, Test};
use crate::process::machine;
use crate::process::sandbox::Stop;
use crate::support::error::{Context, Error, Result};
use crate::support::heavy::heavy_if;
use crate::support::text;
use crate::support::tree::{self, Saved};

const REPORTS: &str = ".grader-valgrind";
const SHOWN_ERRORS: usize = 5;
/// valgrind's own exit code after an error. Unlike its report, the program cannot rewrite that.
const FOUND_ERRORS: i32 = 211;
/// Tools that start no program of the student's, and would only be slowed down.
const TOOLS: &str = "gcc* *-gcc* g++* *-g++* cc c++ clang* as ld* cat cmp cp cut diff grep head ls mkdir mv od printf rm sed seq sort tail tee tr uniq wc";

struct Finding {
    sentence: String,
    trace: String,
}

/// Why the memory test failed.
enum Failure {
    Found(Problem),
    /// valgrind could not check the program, which the machine may have caused.
    Unchecked(Problem),
}

pub struct Prepared<'a> {
    settings: Memcheck,
    trial: Trial<'a>,
    /// The files as they were before the plain run.
    before: Result<Saved, Problem>,
}

pub fn prepare(settings: Memcheck, trial: Trial) -> Result<Prepared> {
    let before = StudentFiles(trial.dir).save(trial.sandbox)?;
    Ok(Prepared {
        settings,
        trial,
        before,
    })
}

impl Prepared<'_> {
    /// Later steps get the files as the plain run left them.
    fn run_again(&mut self, exit_code: Option<i32>) -> Result<Result<(), Failure>, Stop> {
        let after = StudentFiles(self.trial.dir).save(self.trial.sandbox)?;
        let (before, mut after) = match (&mut self.before, after) {
            (Ok(before), Ok(after)) => (before, after),
            (Err(problem), _) => {
                return Ok(Err(Failure::Unchecked(Problem::new(&problem.message))));
            }
            (_, Err(problem)) => return Ok(Err(Failure::Unchecked(problem))),
        };
        before
            .restore()
            .or_fault("cannot put the files back for valgrind")?;
        let verdict = check(self.settings, self.trial, exit_code);
        after
            .restore()
            .or_fault("cannot put the files back after valgrind")?;
        verdict
    }
}

impl Check for Prepared<'_> {
    fn follow_up(
        &mut self,
        test: &Test,
        earlier: &[TestResult],
        exit_code: Option<i32>,
    ) -> Option<TestResult> {
        use results::Status::{Failed, Passed, Skipped};

        let (blank, began) = (blank(test, self.trial.part), Instant::now());
        if earlier.iter().any(|result| result.status != Passed) {
            return Some(blank.with(
                Skipped,
                "Memory is checked only once the test itself passes.",
            ));
        }
        let result = match self.run_again(exit_code) {
            Ok(Ok(())) => blank.with(Passed, "Valgrind found no error or leak."),
            Ok(Err(failure)) => {
                let is_doubtful = matches!(failure, Failure::Unchecked(_));
                let (Failure::Found(problem) | Failure::Unchecked(problem)) = failure;
                let mut output = what_ran(self.trial.step);
                output.append(problem.feedback);
                TestResult {
                    output,
                    is_doubtful,
                    ..blank.with(Failed, problem.message)
                }
            }
            Err(stop) => stopped(blank, &stop),
        };
        Some(TestResult {
            wall_ms: (began.elapsed().as_secs_f64() * 1e4).round() / 10.0,
            ..result
        })
    }
}

/// A time limit, for the run under valgrind.
pub fn slower(time: Duration) -> Duration {
    time.saturating_add(Duration::from_secs(1))
        .saturating_mul(20)
}

/// Without a folder for its `reports`, valgrind prints them for a person to read.
pub fn put_under_valgrind(request: &mut Request, memcheck: Memcheck, reports: Option<&Path>) {
    let leaks = if memcheck.reachable {
        "all"
    } else {
        "definite,possible"
    };
    let skipped: Vec<_> = TOOLS
        .split(' ')
        .flat_map(|tool| [format!("/usr/bin/{tool}"), format!("/bin/{tool}")])
        .collect();
    let mut words: Vec<String> = [
        // The first keeps it from reading a .valgrindrc of the student's.
        "valgrind --command-line-only=yes --quiet --vgdb=no --leak-check=full --track-origins=yes",
        "--num-callers=40 --trace-children=yes",
    ]
    .iter()
    .flat_map(|words| words.split(' '))
    .map(Into::into)
    .collect();
    words.push(format!("--trace-children-skip={}", skipped.join(",")));
    if let Some(reports) = reports {
        let folder = reports.display().to_string().replace('%', "%%");
        words.extend(["--xml=yes".into(), format!("--xml-file={folder}/%p.xml")]);
    }
    words.extend([
        format!("--show-leak-kinds={leaks}"),
        format!("--errors-for-leak-kinds={leaks}"),
    ]);
    let dir = request.workdir.as_deref().expect("a test has a directory");
    if is_student_program(&request.command[0].to_string_lossy(), dir) {
        words.push(format!("--error-exitcode={FOUND_ERRORS}"));
    }
    request
        .command
        .splice(..0, words.into_iter().map(OsString::from));
    (request.timeout.0, request.cpu.0) = (request.timeout.0.map(slower), request.cpu.0.map(slower));
    let most = machine::memory_limit().0.unwrap_or(u64::MAX);
    request.memory = Size(
        request
            .memory
            .0
            .map(|bytes| (bytes * 3 + (512 << 20)).min(most.max(bytes))),
    );
    request.max_file_size = Size(
        request
            .max_file_size
            .0
            .map(|bytes| bytes.max(xml::MAX_BYTES)),
    );
}

/// `exit_code` is that of the plain run.
fn check(
    memcheck: Memcheck,
    trial: Trial,
    exit_code: Option<i32>,
) -> Result<Result<(), Failure>, Stop> {
    let Trial {
        step,
        dir,
        files,
        sandbox,
        ..
    } = trial;
    let Some(command) = &step.command else {
        return Ok(Ok(()));
    };
    let mut request = sandbox.request(command, &step.options, dir)?;
    let reports =
        tree::force_dir(dir, Path::new(REPORTS)).or_fault("cannot make a folder for valgrind")?;
    put_under_valgrind(&mut request, memcheck, Some(&reports));

    let (ending, obstacle) = sandbox.run(request, step.stdin.as_ref(), |report| {
        ending(&report, exit_code).map(|ending| (ending, obstacle(&report)))
    })??;
    let (mut findings, mut programs, mut room) = (Vec::new(), 0, xml::MAX_BYTES);
    let paths: Vec<PathBuf> = match StudentFiles(dir).snapshot()? {
        Ok(all) => all
            .files()
            .filter(|path| path.starts_with(REPORTS))
            .map(Path::to_owned)
            .collect(),
        Err(problem) => return Ok(Err(Failure::Unchecked(problem))),
    };
    for path in paths {
        let Ok(bytes) = tree::read_regular(dir, &path, room) else {
            return Ok(Err(Failure::Found(Problem::new(
                "Valgrind found more to report than can be read.",
            ))));
        };
        room -= bytes.len() as u64;
        heavy_if(bytes.len() as u64, || {
            let document = xml::parse(&bytes).0;
            let program = document
                .all("argv")
                .first()
                .and_then(|argv| argv.text_of("exe"))
                .unwrap_or_default()
                .to_owned();
            let is_own = is_student_program(&program, dir);
            programs += usize::from(is_own);
            // In any other program, such as Python with the student's library, only errors in the student's code count.
            let counts = |error: &&Element| {
                is_own
                    || error
                        .all("obj")
                        .iter()
                        .any(|obj| Path::new(&obj.text).starts_with(dir))
            };
            findings.extend(
                document
                    .all("error")
                    .into_iter()
                    .filter(counts)
                    .take(1000)
                    .map(|error| finding(error, dir, files)),
            );
        });
    }
    if let Some(problem) = obstacle.filter(|_| ending.is_err() || programs == 0) {
        return Ok(Err(Failure::Unchecked(problem)));
    }
    let mut seen = HashSet::new();
    findings.retain(|finding| seen.insert(finding.sentence.clone()));
    let Some(first) = findings.first() else {
        let loads_library = || {
            StudentFiles(dir).snapshot().is_ok_and(|all| {
                all.is_ok_and(|all| {
                    all.files()
                        .any(|it| it.extension().is_some_and(|it| it == "so"))
                })
            })
        };
        return Ok(ending.and_then(|()| match programs > 0 || loads_library() {
            true => Ok(()),
            false => Err(Failure::Unchecked(Problem::new(
                "Valgrind saw no compiled program of yours run, so it could check nothing.",
            ))),
        }));
    };
    let more = if findings.len() > 1 {
        format!(" ({} in all)", text::count(findings.len(), "problem"))
    } else {
        String::new()
    };
    let mut problem = Problem::new(format!("{}{more}.", first.sentence));
    for finding in findings.iter().take(SHOWN_ERRORS) {
        problem.feedback.code(&finding.sentence, &finding.trace, 24);
    }
    Ok(Err(Failure::Found(problem)))
}

fn ending(report: &Report, plain_exit_code: Option<i32>) -> Result<Result<(), Failure>> {
    if report.status == Status::StartFailed {
        return Err(Error::Fault(format!(
            "memcheck_points needs valgrind: install it. {}",
            report.message
        )));
    }
    let mut problem = match abnormal(report, Exit::Any) {
        _ if matches!(report.status, Status::Exited | Status::WaitingForInput)
            && report.exit_code == plain_exit_code =>
        {
            return Ok(Ok(()));
        }
        None if report.exit_code == Some(FOUND_ERRORS) => {
            return Ok(Err(Failure::Found(Problem::new(
                "Valgrind found a memory error or a leak.",
            ))));
        }
        Some(problem) => Problem {
            message: format!("Under valgrind: {}", problem.message),
            ..problem
        },
        None => Problem::new(
            "Under valgrind the program ended with another exit code, so its memory could not be checked.",
        ),
    };
    problem
        .feedback
        .code("Error output", &report.error_output().0, 24);
    Ok(Err(Failure::Unchecked(problem)))
}

/// Why valgrind could not run the program, if that is known. It chooses the words, and never whose fault it is.
fn obstacle(report: &Report) -> Option<Problem> {
    let stderr = &report.error_output().0;
    let says = |words: &[&str]| {
        words
            .iter()
            .any(|it| memchr::memmem::find(stderr, it.as_bytes()).is_some())
    };
    let reason = if says(&["ASan runtime", "Shadow memory range", "Sanitizer"]) {
        "it was built with a sanitizer (-fsanitize)"
    } else if report.signal.as_deref() == Some("SIGILL")
        || report.exit_code == Some(132)
        || says(&["unhandled instruction"])
    {
        "it uses an instruction that valgrind does not know, as -march=native can cause"
    } else if says(&["debuginfo reader", "reading debug info", "unhandled dwarf"]) {
        "valgrind cannot read its debug information; -gdwarf-4 may help"
    } else if stderr.trim_ascii_start().starts_with(b"valgrind:") {
        "valgrind stopped with an error of its own"
    } else {
        return None;
    };
    let mut problem = Problem::new(format!(
        "Valgrind could not check the program, because {reason}."
    ));
    problem.feedback.code("Error output", stderr, 24);
    Some(problem)
}

/// Whether `path` is a compiled program in `dir`, or was one that is gone by now.
fn is_student_program(path: &str, dir: &Path) -> bool {
    let inner = tree::inner_path(Path::new(path).strip_prefix(dir).unwrap_or(Path::new(path)));
    path.contains('/') && inner.is_some_and(|inner| tree::is_elf(dir, &inner).unwrap_or(true))
}

fn finding(error: &Element, dir: &Path, files: &[String]) -> Finding {
    let said = error
        .text_of("what")
        .or(error.child("xwhat").and_then(|what| what.text_of("text")))
        .unwrap_or_default();
    let said = said.split(" in loss record").next().unwrap_or(said);
    let lost = || {
        text::count(
            error
                .child("xwhat")
                .and_then(|it| it.text_of("leakedbytes")?.parse().ok())
                .unwrap_or(0),
            "byte",
        )
    };
    let what = match error.text_of("kind").unwrap_or_default() {
        "InvalidRead" => "The program read memory that it does not own".into(),
        "InvalidWrite" => "The program wrote to memory that it does not own".into(),
        "InvalidFree" => {
            "The program freed memory twice, or memory that was never allocated,".into()
        }
        "MismatchedFree" => "The program mixed up free, delete and delete[]".into(),
        "UninitCondition" | "UninitValue" => "The program used a value that was never set".into(),
        kind if kind.starts_with("Leak_") => {
            format!("The program never freed {}, allocated", lost())
        }
        _ => format!("Valgrind found an error ({})", text::brief(said, 100)),
    };
    let mut trace = format!("{said}\n");
    let mut first_place = None;
    for part in &error.children {
        match part.name.as_str() {
            "auxwhat" => trace += &format!("{}\n", part.text.trim()),
            "stack" => {
                let frames: Vec<_> = part
                    .children
                    .iter()
                    .filter_map(|frame| own_frame(frame, dir, files))
                    .take(4)
                    .collect();
                // A frame without a line is a last resort: it may be the C library's, in a static program.
                first_place = first_place.or(frames
                    .iter()
                    .find(|it| it.0.starts_with("at "))
                    .or(frames.first())
                    .map(|it| it.0.clone()));
                frames
                    .iter()
                    .for_each(|(place, code)| trace += &format!("  {place}{code}\n"));
            }
            _ => {}
        }
    }
    let place = first_place.unwrap_or_else(|| "outside your own code".into());
    Finding {
        sentence: text::brief(format!("{what} {place}"), 300),
        trace: text::excerpt(trace, 24),
    }
}

/// Where a frame of the student's program is, and the text of that line if the file is the student's.
fn own_frame(frame: &Element, dir: &Path, files: &[String]) -> Option<(String, String)> {
    let function = text::brief(frame.text_of("fn").unwrap_or("?"), 60);
    let (Some(file), Some(line)) = (frame.text_of("file"), frame.text_of("line")) else {
        let is_own =
            Path::new(frame.text_of("obj")?).starts_with(dir) && function != "(below main)";
        return is_own.then(|| {
            (
                format!("in {function}"),
                " (compile with -g to see the line)".into(),
            )
        });
    };
    let file = own_file(
        &format!("{}/{file}", frame.text_of("dir").unwrap_or_default()),
        files,
    )?;
    let code = source_line(dir, file, line.parse().ok()?)?;
    Some((
        format!("at {file}:{line}"),
        format!(", in {function}:  {code}"),
    ))
}
