use e2e::on;

use crate::*;

#[test]
fn all_of_a_command_is_confined_and_runs_as_a_shell_would() {
    on(&[Host::Gradescope], |w| {
        assignment(
            w,
            "[[folder]]\npath = 't'",
            &[
                (
                    "t/cmd1",
                    "true && test $(id -u) != 0 | cat\ntest $(id -u) != 0",
                ),
                ("t/status1", "0"),
                ("t/cmd2", "#!/bin/sh\ntest $(id -u) != 0"),
                ("t/status2", "0"),
                ("t/cmd3", "VAR=x printenv VAR"),
                ("t/out3", "x\n"),
                ("t/cmd4", "tr a b | tr b c"),
                ("t/test4", "a"),
                ("t/out4", "c"),
                ("t/cmd5", "setsid sleep 1234 & echo done"),
                ("t/out5", "done\n"),
                ("t/cmd6", "printf '\\377\\0'"),
            ],
        );
        w.write(format!("{HW}/t/out6"), b"\xff\0");
        all_are(&grade(w, &[]), "passed");
        assert_ne!(
            w.sh("grep -qs 'sleep.123[4]' /proc/[0-9]*/cmdline")
                .run()
                .code,
            0
        );
    });
}
