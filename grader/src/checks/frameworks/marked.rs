//! Reads the events that a plugin of ours prints: a mark, and then one [`Event`] as JSON.

use super::{Event, Reader};

const MARK: &str = "@grader-event ";

pub struct Marked;

impl Reader for Marked {
    fn line(&mut self, line: &str) -> Vec<Event> {
        // The program may have left a line unfinished.
        let event = line
            .split_once(MARK)
            .and_then(|(before, json)| Some((before, serde_json::from_str(json).ok()?)));
        match event {
            Some((before, event)) => vec![Event::Printed(before.into()), event],
            None => vec![Event::printed(line)],
        }
    }
}
