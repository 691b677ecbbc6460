//! `grader import`: what it writes must score as the old tool did.

mod autograding_json;
mod courses;
mod diff_engine;
mod gradescope_utils;
mod tritongrader;

use crate::*;

#[track_caller]
fn grade(w: &World, files: Files) -> Json {
    let results = crate::grade(w, files);
    results.exits(0);
    results
}
