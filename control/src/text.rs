//! A person's text, made fit for a terminal.

use std::ops::Deref;

use ccmsg_protocol::{ErrorCode, WireError};

/// Text in which nothing can act as a key or end a paste: its only control characters are line feeds and tabs.
#[derive(Clone, Debug, PartialEq)]
pub struct Text(String);

impl Text {
    /// Drops a byte order mark and makes every line ending a line feed. `what` names the text in the
    /// error, as in "the message".
    pub fn new(what: &str, text: &str) -> Result<Self, WireError> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        match text.chars().find(|letter| letter.is_control() && !matches!(letter, '\n' | '\t')) {
            None => Ok(Self(text)),
            Some(control) => Err(ErrorCode::InvalidArgs.because(format!(
                "{what} holds the control character U+{:04X}, which a terminal would take for a key",
                u32::from(control)
            ))),
        }
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}
