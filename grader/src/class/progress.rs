//! A bar on a terminal, and plain lines anywhere else.

use std::io::{IsTerminal, Write};

use indicatif::{ProgressBar, ProgressStyle};

use crate::support::text::one_line;

pub struct Progress {
    bar: ProgressBar,
    is_drawn: bool,
}

impl Progress {
    pub fn new() -> Self {
        let style =
            ProgressStyle::with_template("{prefix:8} {bar:30} {pos}/{len} {elapsed} {wide_msg}");
        let bar = ProgressBar::new(0).with_style(style.expect("the template is valid"));
        Self {
            is_drawn: std::io::stderr().is_terminal() && !bar.is_hidden(),
            bar,
        }
    }

    pub fn begin(&self, stage: &'static str, steps: usize) {
        self.bar.reset();
        self.bar.set_length(steps as u64);
        self.bar.set_prefix(stage);
        self.bar.set_message("");
        if self.is_drawn {
            self.bar
                .enable_steady_tick(std::time::Duration::from_millis(500));
        } else if steps > 0 {
            self.say(format!("{stage}: {steps} to do"));
        }
    }

    /// A step that a log need not show.
    pub fn advance(&self) {
        self.bar.inc(1);
    }

    pub fn finish_step(&self, outcome: &str) {
        self.bar.inc(1);
        if self.is_drawn {
            self.bar.set_message(one_line(outcome));
        } else {
            self.say(format!(
                "[{}/{}] {outcome}",
                self.bar.position(),
                self.bar.length().unwrap_or_default()
            ));
        }
    }

    pub fn say(&self, text: impl AsRef<str>) {
        let line = one_line(text.as_ref()) + "\n";
        // A log that cannot be written is no reason to stop grading.
        let _ = self
            .bar
            .suspend(|| std::io::stderr().write_all(line.as_bytes()));
    }

    pub fn clear(&self) {
        self.bar.finish_and_clear();
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.clear();
    }
}
