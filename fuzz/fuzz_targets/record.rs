//! No line makes the record reader or the fold panic, and what serde_json accepts reads the same.
#![no_main]

use ccmsg_watchers::{
    digest::Digest,
    fold::Fold,
    record::{Json, Record},
};
use serde_json::Value;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut fold = Fold::default();
    for line in bytes.split(|byte| *byte == b'\n') {
        let record = Record::parse(line);
        if let Some(record) = &record {
            fold.apply(record);
            record.entries();
        }
        if let Ok(value) = serde_json::from_slice::<Value>(line) {
            assert!(record.is_some());
            let read = Json::parse(line).unwrap();
            assert_eq!(read.text().as_deref(), value.as_str());
            assert_eq!(read.items().len(), value.as_array().map_or(0, Vec::len));
        }
    }
    fold.context.history();
});
