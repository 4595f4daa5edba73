//! Putting a transcript back together from pages and frames.

use super::{Peer, Value, json};

pub fn text_of(page: &Value) -> String {
    page["lines"].as_array().unwrap().iter().flat_map(|line| [line.as_str().unwrap(), "\n"]).collect()
}

impl Peer {
    /// The whole transcript, read backwards from its end.
    pub fn page_back(&mut self, sid: &str, max_bytes: u64) -> String {
        let mut pages = vec![self.ok("transcript_read", json!({"sid": sid, "max_bytes": max_bytes}))];
        while let Some(before) = pages.last().unwrap()["start"].as_u64().filter(|start| *start > 0) {
            pages.push(
                self.ok("transcript_read", json!({"sid": sid, "max_bytes": max_bytes, "before": before})),
            );
            assert_eq!(pages.last().unwrap()["end"], before);
        }
        pages.iter().rev().map(text_of).collect()
    }

    /// What a transcript topic sends between two offsets, each frame starting where the last ended.
    #[track_caller]
    pub fn appended(&mut self, topic: &str, mut offset: u64, end: u64) -> String {
        let mut text = String::new();
        while offset < end {
            let frame = self.frame(topic);
            assert_eq!(frame["data"]["start"], offset, "{:.300}", frame.to_string());
            text += &text_of(&frame["data"]);
            offset = frame["data"]["end"].as_u64().unwrap();
        }
        text
    }
}
