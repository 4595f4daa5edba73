//! Answers a dialog by typing into its tmux pane.
//!
//! Before each key the screen must show the call, and after that the files must still have it open.

use std::{thread, time::Duration};

use ccmsg_protocol::{CallDetail, WireError};
use ccmsg_watchers::ask::OpenCall;

use super::{
    Answer, Chosen,
    dialog::{Dialog, KeyTarget},
    no_longer_asked,
    shown::{self, approves_plan, letters, shows_question},
    taken::wait_until_closed,
};
use crate::{
    pane::{InputBox, Key, Pane, refusal},
    text::Text,
};

const UNKNOWN_DIALOG: &str = "its screen does not show a dialog that is recognised as this one";
const UNKNOWN_OPTIONS: &str =
    "its dialog does not have the expected option, or someone has begun to answer it";
const OWN_WORDS: &str = "Type something";
const PLAN_FEEDBACK: &str = "Tell Claude what to change";
/// A dialog that follows another, or typing, drops keys for a moment and shows no sign of it. A key is never
/// pressed twice, since the first may only have been slow. So a young dialog is given time.
const DROPS_KEYS_FOR: Duration = Duration::from_millis(650);
const YOUNG: Duration = Duration::from_millis(1200);

pub(super) struct Answering<'a> {
    pub(super) pane: Pane,
    pub(super) call: &'a OpenCall,
    /// Every call that the screen might show.
    pub(super) open: &'a [OpenCall],
    pub(super) is_open: &'a dyn Fn() -> Result<bool, WireError>,
}

impl Answering<'_> {
    /// `age` is how long the call is known to have been asked about.
    pub(super) fn answer(&self, answer: &Answer, age: Duration) -> Result<(), WireError> {
        let dialog = self.see(UNKNOWN_DIALOG, |_| true)?;
        if dialog.takes_keys() {
            let dialog = if age < YOUNG { self.settle()? } else { dialog };
            return self.give(dialog, answer);
        }
        let stashed = self.stash_draft()?;
        let outcome = self.settle().and_then(|dialog| self.give(dialog, answer));
        match outcome {
            Ok(()) if stashed => self.restore_draft(),
            Err(error) if stashed => {
                return Err(error.code.because(format!("{}. Ctrl+S there brings back its draft", error.msg)));
            }
            _ => {}
        }
        outcome
    }

    fn settle(&self) -> Result<Dialog, WireError> {
        self.see(UNKNOWN_DIALOG, Dialog::takes_keys)?;
        thread::sleep(DROPS_KEYS_FOR);
        self.see(UNKNOWN_DIALOG, Dialog::takes_keys)
    }

    fn give(&self, dialog: Dialog, answer: &Answer) -> Result<(), WireError> {
        // Where the focus is on a field, a digit would be typed into it.
        let dialog = self.move_focus(dialog, 0)?;
        match (answer, &self.call.asked.detail) {
            (Answer::Choices(choices), _) => self.answer_questions(&dialog, choices)?,
            (Answer::Deny(None), CallDetail::Plan(_) | CallDetail::Question(_)) => {
                self.pane.press(Key::Escape)?
            }
            (Answer::Allow, CallDetail::Plan(_)) => self.choose(&dialog, approves_plan)?,
            (Answer::Deny(Some(reason)), CallDetail::Plan(_)) => {
                self.choose(&dialog, |label| label.starts_with(PLAN_FEEDBACK))?;
                self.fill_in(PLAN_FEEDBACK, reason)?;
                self.pane.press(Key::Enter)?;
            }
            (Answer::Allow, _) => self.choose(&dialog, |label| label == "Yes")?,
            (Answer::Deny(None), _) => self.choose(&dialog, is_no)?,
            (Answer::Deny(Some(reason)), _) => self.deny_with_reason(dialog, reason)?,
        }
        wait_until_closed(|| Ok(!(self.is_open)()? || self.shows_another()?))
    }

    fn deny_with_reason(&self, dialog: Dialog, reason: &Text) -> Result<(), WireError> {
        if !dialog.footer.contains("tab to amend") {
            return Err(refusal("its dialog takes no reason; deny without one, and then send a message"));
        }
        let no = dialog.place_of(|label| label == "No").ok_or_else(|| refusal(UNKNOWN_OPTIONS))?;
        self.move_focus(dialog, no)?;
        self.pane.press(Key::Tab)?;
        self.fill_in("tell Claude what to do", reason)?;
        self.pane.press(Key::Enter)
    }

    fn answer_questions(&self, first: &Dialog, choices: &[Chosen]) -> Result<(), WireError> {
        if first.body.first().is_some_and(|tabs| tabs.contains('✔')) {
            return Err(refusal("someone has begun to answer in its terminal"));
        }
        for chosen in choices {
            let own_words = chosen.question.options.len();
            let dialog = self.see(UNKNOWN_OPTIONS, |dialog| {
                shows_question(dialog, &chosen.question)
                    && dialog.focus() == Some(0)
                    && dialog.options[own_words].label.starts_with(OWN_WORDS)
                    && dialog.options.iter().all(|option| !option.ticked)
            })?;
            if chosen.question.multiple {
                self.tick(dialog, chosen)?;
            } else if let Some(text) = &chosen.text {
                self.press_number(own_words)?;
                self.fill_in(OWN_WORDS, text)?;
                self.pane.press(Key::Enter)?;
            } else {
                self.press_number(chosen.options[0])?;
            }
        }
        if choices.len() > 1 {
            let review = self.see(UNKNOWN_DIALOG, is_review)?;
            self.choose(&review, submits)?;
        }
        Ok(())
    }

    /// Answers a question that takes several options.
    fn tick(&self, mut dialog: Dialog, chosen: &Chosen) -> Result<(), WireError> {
        let own_words = chosen.question.options.len();
        for place in &chosen.options {
            self.press_number(*place)?;
            dialog =
                self.see(UNKNOWN_OPTIONS, |dialog| dialog.options.get(*place).is_some_and(|it| it.ticked))?;
        }
        self.move_focus(dialog, own_words)?;
        if let Some(text) = &chosen.text {
            self.fill_in(OWN_WORDS, text)?;
        }
        self.pane.press(Key::Down)?;
        let wanted: Vec<usize> =
            chosen.options.iter().copied().chain(chosen.text.as_ref().map(|_| own_words)).collect();
        self.see(UNKNOWN_OPTIONS, |dialog| {
            let ticked = (0..dialog.options.len()).filter(|place| dialog.options[*place].ticked);
            dialog.keys == KeyTarget::Button && ticked.eq(wanted.iter().copied())
        })?;
        self.pane.press(Key::Enter)
    }

    /// Pastes into the field that has the focus, once that shows its hint.
    fn fill_in(&self, hint: &str, text: &Text) -> Result<(), WireError> {
        let field = |dialog: &Dialog| dialog.focus().map(|place| dialog.options[place].label.clone());
        let empty = self.see(UNKNOWN_OPTIONS, |dialog| field(dialog).is_some_and(|it| it.contains(hint)))?;
        // After a final backslash, Enter would only begin a new line.
        let padding = if text.ends_with('\\') { " " } else { "" };
        self.pane.paste(&Text::new("the text", &format!("{}{padding}", &**text))?)?;
        let wanted = letters(text);
        self.see("its dialog does not show the text that was pasted, so Enter was not pressed", |dialog| {
            let is_filled =
                |label: String| label.contains("[Pasted text") || letters(&label).contains(&wanted);
            dialog.focus() == empty.focus()
                && field(dialog) != field(&empty)
                && field(dialog).is_some_and(is_filled)
        })?;
        Ok(())
    }

    fn move_focus(&self, mut dialog: Dialog, place: usize) -> Result<Dialog, WireError> {
        while dialog.focus() != Some(place) {
            let before = dialog.focus().unwrap_or(dialog.options.len());
            let (key, next) = if before < place { (Key::Down, before + 1) } else { (Key::Up, before - 1) };
            self.pane.press(key)?;
            dialog = self.see(UNKNOWN_OPTIONS, |dialog| dialog.focus() == Some(next))?;
        }
        Ok(dialog)
    }

    fn choose(&self, dialog: &Dialog, fits: impl Fn(&str) -> bool) -> Result<(), WireError> {
        self.press_number(dialog.place_of(fits).ok_or_else(|| refusal(UNKNOWN_OPTIONS))?)
    }

    fn press_number(&self, place: usize) -> Result<(), WireError> {
        self.pane.press(Key::Digit(place as u8 + 1))
    }

    /// Waits until the screen shows this call's dialog as wanted.
    fn see(&self, otherwise: &str, wanted: impl Fn(&Dialog) -> bool) -> Result<Dialog, WireError> {
        let seen = self.pane.wait_for(|screen| match (self.is_open)() {
            Ok(true) => {
                Dialog::on(screen).filter(|dialog| self.is_shown_in(dialog) && wanted(dialog)).map(Ok)
            }
            Ok(false) => Some(Err(no_longer_asked())),
            Err(error) => Some(Err(error)),
        })?;
        seen.unwrap_or_else(|| Err(refusal(otherwise)))
    }

    fn is_shown_in(&self, dialog: &Dialog) -> bool {
        let has_review = matches!(self.call.asked.detail, CallDetail::Question(_));
        (has_review && is_review(dialog))
            || shown::which(dialog, self.open).is_some_and(|shown| shown.key == self.call.key)
    }

    /// Where several dialogs are queued, only the screen shows that the next one's turn has come.
    fn shows_another(&self) -> Result<bool, WireError> {
        Ok(Dialog::on(&self.pane.look()?).is_some_and(|dialog| !self.is_shown_in(&dialog)))
    }

    /// While the input box holds a draft, keys go there. Says whether there was one.
    fn stash_draft(&self) -> Result<bool, WireError> {
        match self.pane.look()?.input_box() {
            Ok(InputBox::Draft { stashed_before: false, .. }) => self.pane.press(Key::Stash).map(|()| true),
            Ok(InputBox::Draft { .. } | InputBox::Blank) => {
                Err(refusal("its input box holds a draft that cannot be set aside; send or clear that first"))
            }
            Ok(InputBox::Empty) | Err(_) => Ok(false),
        }
    }

    /// Where another dialog covers the box, the draft stays stashed, and the terminal says so.
    fn restore_draft(&self) {
        let is_free = self.pane.wait_for(|screen| match Dialog::on(screen) {
            Some(dialog) => (!self.is_shown_in(&dialog)).then_some(false),
            None => screen.input_box().ok().map(|input| input == InputBox::Empty),
        });
        if let Ok(Some(true)) = is_free {
            // The answer has been given, so a failure here is no failure of the request.
            let _ = self.pane.press(Key::Stash);
        }
    }
}

fn is_no(label: &str) -> bool {
    label == "No" || label.starts_with("No, and tell Claude what to do differently")
}

fn is_review(dialog: &Dialog) -> bool {
    dialog.options.len() == 2 && submits(&dialog.options[0].label)
}

fn submits(label: &str) -> bool {
    label == "Submit answers"
}
