//! Requests survive the command line, and reports survive JSON.

use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use runner::cli::{self, Call};
use runner::{Report, Request, Size, Status, Stream, Time};

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_request_survives_the_command_line(
        micros in 1u64..1 << 40,
        bytes in prop::option::of((0u64..5000, 0u32..40).prop_map(|(number, shift)| number << shift)),
        words in prop::collection::vec("[-=a ]{1,4}", 1..4),
        [tty, passthrough, mpi] in any::<[bool; 3]>(),
    ) {
        let mut request = Request::new(&words);
        (request.timeout, request.memory) = (Time(Some(Duration::from_micros(micros))), Size(bytes));
        (request.tty, request.passthrough, request.mpi) = (tty, passthrough, mpi);
        (request.max_disk, request.stack) = (Size(bytes.map(|it| it + 4096)), tty.then_some(Size(bytes.map(|it| it + 65_536))));
        (request.fair_timeout, request.umask) = (mpi.then_some(request.timeout), tty.then_some(micros as u32 % 0o1000));
        request.hide = words.iter().map(Into::into).collect();
        prop_assert_eq!(cli::parse(&request.to_args()), Ok(Call::Run(request.into())));
    }

    #[test]
    fn a_report_keeps_its_bytes(stdout: Vec<u8>, stderr in "\\PC*") {
        let mut report = Report::new(Status::Exited, "");
        (report.stdout, report.stderr) = (Stream(stdout), Stream(stderr.into()));
        let json = serde_json::to_value(&report)?;
        prop_assert_eq!(&json["stdout"], &*report.stdout.text());
        prop_assert!(json.get("stderr_base64").is_none());
        prop_assert_eq!(serde_json::from_value::<Report>(json)?, report);
    }

    #[test]
    fn no_text_panics_a_parser(text in "[0-9.]{0,20} ?[a-zA-Zéµ]{0,3}") {
        if let Ok(size) = text.parse::<Size>() {
            prop_assert_eq!(size.to_string().parse(), Ok(size));
        }
        if let Ok(time) = text.parse::<Time>() {
            prop_assert_eq!(time.to_string().parse(), Ok(time));
        }
    }
}

fn parse(line: &str) -> Result<Call, String> {
    cli::parse(&line.split(' ').map(Into::into).collect::<Vec<_>>())
}

#[test]
fn an_option_that_is_left_out_has_the_librarys_default() {
    assert_eq!(
        parse("-- a --tty --"),
        Ok(Call::Run(Request::new(["a", "--tty", "--"]).into()))
    );
}

#[test]
fn a_fair_timeout_replaces_the_default_timeout() {
    let mut request = Request::new(["a"]);
    (request.timeout, request.fair_timeout) = (Time(None), Some("90".parse().unwrap()));
    assert_eq!(
        parse("--fair-timeout 90 -- a"),
        Ok(Call::Run(request.into()))
    );
}

#[test]
fn a_value_may_start_with_one_dash_and_the_last_one_counts() {
    let mut request = Request::new(["a"]);
    (request.hide, request.net, request.tty) =
        (vec!["-x".into(), "--y".into()], runner::Net::Host, true);
    assert_eq!(
        parse("--hide -x --hide=--y --net none --net HOST --tty --tty -- a"),
        Ok(Call::Run(request.into()))
    );
}

#[test]
fn usage_errors_are_one_line_that_names_the_cause() {
    let cases = [
        ("--timeout", "--timeout needs a value: --timeout TIME"),
        ("--net", "--net needs a value: --net none|loopback|host"),
        ("--hide --tty -- a", "--hide needs a value: --hide PATH"),
        ("--timeout -- a", "--timeout needs a value: --timeout TIME"),
        ("--tty=1 -- a", "--tty takes no value"),
        (
            "--net wifi -- a",
            "\"wifi\" is not a valid value for --net: expected none, loopback or host",
        ),
        (
            "--hide= -- a",
            "\"\" is not a valid value for --hide: expected a name",
        ),
        (
            "--abnormal-exit -1 -- a",
            "\"-1\" is not a valid value for --abnormal-exit: expected a whole number from 0 to 255",
        ),
        (
            "--timeot 1 -- a",
            "there is no option --timeot; did you mean --timeout?",
        ),
        (
            "-t 1 -- a",
            "there is no option -t: options are spelled out, as in --timeout",
        ),
        (
            "-timeout 1 -- a",
            "there is no option -timeout; did you mean --timeout?",
        ),
        (
            "--tty ./a",
            "\"./a\" is not an option. The command must come after --, as in runner --timeout 2s -- ./student",
        ),
        (
            "docter",
            "\"docter\" is not an option; did you mean runner doctor?",
        ),
        ("doctor --xml", "doctor takes no option but --json"),
        (
            "--tty --",
            "no command to run: put it after --, as in runner -- ./student",
        ),
    ];
    for (line, message) in cases {
        assert_eq!(parse(line), Err(message.into()), "{line}");
    }
}

#[test]
fn units_as_people_type_them() {
    for text in [
        "1.5G",
        "1.5GB",
        "1.5 GiB",
        "1536m",
        "1610612736",
        "1610612736B",
    ] {
        assert_eq!(text.parse(), Ok(Size(Some(3 << 29))), "{text}");
    }
    for text in ["90", "90s", "1.5m", "1.5 min", "90000MS"] {
        assert_eq!(
            text.parse(),
            Ok(Time(Some(Duration::from_secs(90)))),
            "{text}"
        );
    }
    for text in [
        "",
        "-5",
        "soon",
        "1e3",
        "1..2",
        "5x",
        "99999999999999999999",
    ] {
        assert!(
            text.parse::<Size>().is_err() && text.parse::<Time>().is_err(),
            "{text}"
        );
    }
}

/// Set `UPDATE_SCHEMAS=1` to write it anew.
#[cfg(feature = "schemars")]
#[test]
fn the_published_schema_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/report.schema.json");
    let schema = schemars::schema_for!(runner::report::Json);
    if std::env::var_os("UPDATE_SCHEMAS").is_some() {
        std::fs::write(path, serde_json::to_string_pretty(&schema).unwrap() + "\n").unwrap();
    }
    let published: serde_json::Value =
        serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    assert_eq!(published, schema.to_value());
}
