//! Renames a session by typing into its tmux pane.

use ccmsg_protocol::{ErrorCode, WireError, limits::TITLE_CHARS};

use crate::{
    Target,
    pane::{InputBox, Key, Pane, refusal},
    text::Text,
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
    refuse_if_waiting(target)?;
    let draft = match pane.look()?.input_box().map_err(refusal)? {
        InputBox::Empty => false,
        InputBox::Draft { stashed_before: false, .. } => true,
        InputBox::Draft { .. } => {
            return Err(refusal("it holds a draft, and stashing that would overwrite an earlier one"));
        }
        InputBox::Blank => return Err(refusal("its input box holds white space; clear that first")),
    };
    let shows = |wanted: &dyn Fn(InputBox) -> bool| {
        pane.wait_for(|screen| screen.input_box().is_ok_and(wanted).then_some(()))
    };
    if draft {
        pane.press(Key::Stash)?;
        shows(&|input| input == InputBox::Empty)?.ok_or_else(|| refusal("its draft could not be stashed"))?;
    }
    // The space keeps a final backslash from swallowing Enter, and closes any completion menu.
    let command = Text::new("the title", &format!("/rename {title} "))?;
    pane.paste(&command)?;
    shows(&|input| input.holds(&command))?
        .ok_or_else(|| refusal("its input box does not show the command alone. Enter was not pressed"))?;
    refuse_if_waiting(target)?;
    pane.press(Key::Enter)?;
    // The keys have arrived either way. Waiting only spares the next rename a stale screen.
    let _ = shows(&|input| !input.holds(&command) && (input != InputBox::Empty) == draft);
    Ok(pane.id().to_owned())
}

fn refuse_if_waiting(target: &Target) -> Result<(), WireError> {
    let now = target.entry_now()?;
    if !now.is_waiting() {
        return Ok(());
    }
    let what = now.waiting_for.unwrap_or_else(|| "a dialog".to_owned());
    Err(refusal(&format!("it is waiting for an answer ({what}), which Enter would give")))
}
