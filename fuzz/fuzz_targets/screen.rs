//! No screen makes its readers panic, and none is a dialog that takes keys while the input box shows.
#![no_main]

use ccmsg_control::{ask::dialog::Dialog, pane::Screen};

libfuzzer_sys::fuzz_target!(|input: (&str, u8)| {
    let (captured, cursor_column) = input;
    let screen = Screen::new(captured, cursor_column.into());
    let _ = screen.input_box();
    if Dialog::on(&screen).is_some_and(|dialog| dialog.takes_keys()) {
        assert!(!screen.rows.iter().any(|row| row.starts_with("❯\u{a0}")));
    }
});
