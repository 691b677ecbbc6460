//! pytest, through a plugin that the environment names.

use super::marked::Marked;
use super::{Framework, Reader, Steering};
use crate::support::error::Result;

pub struct Pytest;

/// What the plugins for pytest and unittest have in common.
pub fn steer_python(steering: &mut Steering, name: &str, plugin: &str) -> Result<()> {
    steering.write("grader_events.py", include_str!("python/grader_events.py"))?;
    steering.write(name, plugin)?;
    steering.write(
        "chosen.json",
        serde_json::json!(steering.chosen).to_string(),
    )?;
    steering.prepend("PYTHONPATH", &steering.folder().to_string_lossy(), ':');
    Ok(())
}

impl Framework for Pytest {
    fn steer(&self, steering: &mut Steering) -> Result<()> {
        steering.prepend("PYTEST_PLUGINS", "grader_pytest", ',');
        steer_python(
            steering,
            "grader_pytest.py",
            include_str!("python/grader_pytest.py"),
        )
    }

    fn reader(&self) -> Box<dyn Reader> {
        Box::new(Marked::default())
    }
}
