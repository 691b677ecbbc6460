//! Which program a command really starts, behind `timeout`, `env`, `srun` and their like.

use std::sync::LazyLock;

use regex::Regex;

use super::{Call, Script, Word};

const LAUNCHERS: [&str; 4] = ["srun", "sbatch", "mpirun", "mpiexec"];
/// How many variables and wrappers are looked through in one command.
const MOST_STEPS: usize = 64;

/// A program that starts another. The options are separated by spaces.
struct Wrapper {
    name: &'static str,
    /// Those whose value is the next word. A name that is listed twice takes two.
    valued: &'static str,
    /// Those that take no value.
    switches: &'static str,
    /// How many other words come before the program.
    operands: usize,
}

const fn wrapper(
    name: &'static str,
    operands: usize,
    valued: &'static str,
    switches: &'static str,
) -> Wrapper {
    Wrapper {
        name,
        valued,
        switches,
        operands,
    }
}

const MPI_VALUED: &str = "-n -np --np --n -c -N -ppn -npernode --npernode -H -host --host -hosts -f -hostfile --hostfile \
    -machinefile --machinefile -x -wdir --wdir -wd -path --path --prefix --map-by -map-by --bind-to -bind-to --rank-by \
    --output-filename -configfile --app -launcher -iface -mca -mca --mca --mca -env -env -genv -genv";
const MPI_SWITCHES: &str =
    "-q -l --oversubscribe -oversubscribe --allow-run-as-root --use-hwthread-cpus --tag-output";

const WRAPPERS: [Wrapper; 15] = [
    wrapper("command", 0, "", "-p"),
    wrapper(
        "env",
        0,
        "-u --unset -C --chdir",
        "- -i --ignore-environment",
    ),
    wrapper("exec", 0, "-a", "-c -l"),
    wrapper("nice", 0, "-n --adjustment", ""),
    wrapper("nohup", 0, "", ""),
    wrapper(
        "numactl",
        0,
        "-N -m -C -i -p --cpunodebind --membind --physcpubind --interleave --preferred",
        "-l --localalloc",
    ),
    wrapper("setsid", 0, "", "-w -f -c --wait"),
    wrapper("stdbuf", 0, "-i -o -e", ""),
    wrapper("taskset", 1, "", "-a -c --cpu-list"),
    wrapper("time", 0, "-f --format -o --output", "-p -v -a -q"),
    wrapper(
        "timeout",
        1,
        "-s --signal -k --kill-after",
        "-v --foreground --preserve-status",
    ),
    wrapper("xargs", 0, "-a -d -E -I -L -n -P -s", "-0 -r -t -x"),
    wrapper("mpirun", 0, MPI_VALUED, MPI_SWITCHES),
    wrapper("mpiexec", 0, MPI_VALUED, MPI_SWITCHES),
    wrapper(
        "srun",
        0,
        "-A --account -c --cpus-per-task -C --constraint -D --chdir -e --error -G --gpus --gres -i --input -J --job-name \
         -L --licenses -m --distribution -M --clusters -n --ntasks -N --nodes -o --output -p --partition -q --qos -t --time \
         -w --nodelist -x --exclude --comment --cpu-bind --epilog --prolog --task-epilog --task-prolog --export --hint --mem \
         --mem-per-cpu --mpi --reservation --wckey",
        "-l --label -u --unbuffered -Q --quiet -v -O --overcommit -s --oversubscribe -K --exact --exclusive --overlap --pty",
    ),
];

/// What a command starts.
#[derive(Debug, PartialEq)]
pub enum Target {
    /// The program, and then its arguments.
    Known(Vec<Word>),
    Unknown,
}

/// The cluster launcher that `word` names. Debian has `mpirun.openmpi` and `mpiexec.hydra` as well.
pub fn launcher(word: &str) -> Option<&'static str> {
    LAUNCHERS
        .into_iter()
        .find(|name| *name == program_name(word))
}

fn program_name(word: &str) -> &str {
    let name = word.rsplit('/').next().unwrap_or(word);
    if name.starts_with("mpi") {
        name.split('.').next().unwrap_or(name)
    } else {
        name
    }
}

impl Script {
    /// What `call` starts: one answer for each value that the script gives to the variables in the way.
    ///
    /// `expected` is a program that is no option's value, so that it is recognised after an unknown option too.
    pub fn targets(&self, call: &Call, expected: &str) -> Vec<Target> {
        let (mut found, mut waiting) = (Vec::new(), vec![call.words.clone()]);
        for _ in 0..MOST_STEPS {
            let Some(words) = waiting.pop() else {
                return found;
            };
            match step(&words, expected) {
                Step::Here => found.push(Target::Known(words)),
                Step::At(next) => waiting.push(words[next..].to_vec()),
                Step::Variable(at) => {
                    let before = waiting.len();
                    waiting.extend(
                        self.values(&words[at])
                            .into_iter()
                            .map(|value| [&words[..at], &value, &words[at + 1..]].concat()),
                    );
                    found.extend((waiting.len() == before).then_some(Target::Unknown));
                }
                Step::Unknown => found.push(Target::Unknown),
            }
        }
        vec![Target::Unknown]
    }

    /// The words that a lone variable, such as `$LAUNCH` or `${JOB:+srun}`, can stand for. None, if that is not known.
    fn values(&self, word: &Word) -> Vec<Vec<Word>> {
        static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^\$(?:(\w+)|\{(\w+)(?:\[[@*]\])?(?::?([-+])([^{}]*))?\})$")
                .expect("the pattern is valid")
        });
        let Some(parts) = VARIABLE.captures(&word.text) else {
            return Vec::new();
        };
        let part = |index| parts.get(index).map(|found| found.as_str());
        let assigned = self
            .assignments
            .iter()
            .filter(|(name, _)| Some(name.as_str()) == part(1).or(part(2)));
        let assigned = assigned.map(|(_, value)| value.text.as_str());
        let texts: Vec<&str> = match part(3) {
            Some("+") => [""].into_iter().chain(part(4)).collect(),
            _ => assigned.chain(part(4)).collect(),
        };
        texts.into_iter().map(split).collect()
    }
}

/// The words of a variable's value, which may be an array.
fn split(value: &str) -> Vec<Word> {
    let listed = value
        .strip_prefix('(')
        .and_then(|array| array.strip_suffix(')'))
        .unwrap_or(value);
    listed
        .split_whitespace()
        .map(|text| Word {
            text: text.into(),
            is_literal: !text.contains(['$', '`']),
        })
        .collect()
}

enum Step {
    /// The first word is the program.
    Here,
    /// The first word is a wrapper, whose command starts here.
    At(usize),
    /// It depends on what this word expands to.
    Variable(usize),
    Unknown,
}

fn step(words: &[Word], expected: &str) -> Step {
    let Some(first) = words.first() else {
        return Step::Unknown;
    };
    if !first.is_literal {
        return Step::Variable(0);
    }
    // One in the current directory may be the student's.
    let is_installed = !first.text.contains('/') || first.text.starts_with('/');
    let Some(wrapper) = WRAPPERS
        .iter()
        .find(|it| is_installed && it.name == program_name(&first.text))
    else {
        return Step::Here;
    };
    let (mut at, mut operands) = (1, wrapper.operands);
    while let Some(word) = words.get(at) {
        let text = word.text.as_str();
        let listed = |options: &str| {
            options
                .split_whitespace()
                .filter(|option| *option == text)
                .count()
        };
        if text.starts_with('-') {
            let is_short_with_value =
                !text.starts_with("--") && text.len() > 2 && text.contains(char::is_numeric);
            let is_whole = text == "--"
                || text.contains('=')
                || is_short_with_value
                || listed(wrapper.switches) > 0;
            let next = words.get(at + 1).map_or("", |next| &next.text);
            at += match listed(wrapper.valued) {
                0 if is_whole || next.starts_with('-') || program_name(next) == expected => 1,
                0 if next.starts_with(char::is_numeric) && operands == 0 => 2,
                0 => return Step::Unknown,
                values => 1 + values,
            };
        } else if operands > 0 {
            (at, operands) = (at + 1, operands - 1);
        } else if wrapper.name == "env"
            && text
                .split_once('=')
                .is_some_and(|(name, _)| !name.contains('$'))
        {
            at += 1;
        } else {
            return if word.is_literal {
                Step::At(at)
            } else {
                Step::Variable(at)
            };
        }
    }
    Step::Here
}
