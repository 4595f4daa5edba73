//! No screen makes its readers panic, and none is a dialog that takes keys while the input box shows.
#![no_main]

use ccmsg_control::{ask::dialog::Dialog, pane::Screen};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let captured = String::from_utf8_lossy(bytes);
    // Only this column, where an empty box has its cursor, is read differently from the others.
    let _ = Screen::new(&captured, 2).input_box();
    let screen = Screen::new(&captured, 0);
    let _ = screen.input_box();
    if Dialog::on(&screen).is_some_and(|dialog| dialog.takes_keys()) {
        assert!(!screen.rows.iter().any(|row| row.starts_with("❯\u{a0}")));
    }
});
