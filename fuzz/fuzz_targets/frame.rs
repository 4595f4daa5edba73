//! No line makes frame entry panic, and a request that passes its schema always has its types.
#![no_main]

use ccmsg_protocol::{Inbound, Topic};

libfuzzer_sys::fuzz_target!(|line: &[u8]| {
    let Ok(inbound) = Inbound::parse(line) else { return };
    if let Some((name, topic)) = inbound.text("topic").and_then(|name| Some((name, Topic::parse(name)?))) {
        assert_eq!(topic.to_string(), name);
    }
    if inbound.validate().is_ok() {
        inbound.into_request().unwrap();
    }
});
