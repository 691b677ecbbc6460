//! Packages, against what each platform's own source does with them.

mod classroom50;
mod prairielearn;

use crate::*;

/// Packages `hw` into `out`, with `runner` standing in for both binaries.
fn package(w: &World, platform: &str) -> Done {
    w.sh(&format!(
        "mkdir -p small && ln -sf $(command -v runner) small && ln -sf runner small/grader
         grader package {platform} hw -o out --binaries small"
    ))
    .run()
}
