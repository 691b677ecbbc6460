//! Reads the events that a plugin of ours prints: a mark, and then one [`Event`] as JSON.

use super::{Event, Reader};

pub struct Marked(pub String);

impl Default for Marked {
    fn default() -> Self {
        Self("@grader-event ".into())
    }
}

impl Reader for Marked {
    fn line(&mut self, line: &str) -> Vec<Event> {
        // The program may have left a line unfinished.
        let event = line
            .split_once(&self.0)
            .and_then(|(before, json)| Some((before, serde_json::from_str(json).ok()?)));
        match event {
            Some((before, event)) => vec![Event::Printed(before.into()), event],
            None => vec![Event::printed(line)],
        }
    }
}
