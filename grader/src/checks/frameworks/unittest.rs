//! unittest, with any runner, through a module that Python loads as it starts.

use super::marked::Marked;
use super::pytest::steer_python;
use super::{Framework, Reader, Steering};
use crate::support::error::Result;

pub struct Unittest;

impl Framework for Unittest {
    fn steer(&self, steering: &mut Steering) -> Result<()> {
        steering.set("GRADER_UNITTEST", "1");
        steer_python(
            steering,
            "sitecustomize.py",
            include_str!("python/grader_unittest.py"),
        )
    }

    fn reader(&self) -> Box<dyn Reader> {
        Box::new(Marked::default())
    }
}
