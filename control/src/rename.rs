//! Renames a session by typing into its tmux pane.

use ccmsg_protocol::{ErrorCode, WireError, limits::TITLE_CHARS};

use crate::{
    Target,
    message::Message,
    pane::Pane,
    typing::{self, AtPermission},
};

/// The title as it would be typed.
pub fn checked_title(title: &str) -> Result<&str, WireError> {
    let title = title.trim();
    let problem = if title.is_empty() {
        "is blank".to_owned()
    } else if title.chars().any(|it| it.is_control() || matches!(it, '\u{2028}' | '\u{2029}')) {
        "holds a control character, such as a newline".to_owned()
    } else if title.chars().count() > TITLE_CHARS {
        format!("is longer than {TITLE_CHARS} characters")
    } else {
        return Ok(title);
    };
    Err(ErrorCode::InvalidArgs.because(format!("`title` {problem}")))
}

/// Types the rename command, and returns the pane's id. `title` must come from [`checked_title`].
pub fn rename(target: &Target, title: &str) -> Result<String, WireError> {
    let pane = Pane::take(target)?;
    let command = Message::new(&format!("/rename {title}"), true)?;
    typing::submit(&pane, target, &command, AtPermission::Refuse)?;
    Ok(pane.id().to_owned())
}
