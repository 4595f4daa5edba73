//! As much of Claude Code's screen as the broker needs: an input box, and the question of trust.

use std::{
    io::{self, Read, Write},
    mem,
    process::Command,
};

const RULE: &str = "────────────────────────────────────────";
const CLEAR: &str = "\x1b[2J\x1b[H";
const PASTE_BEGINS: &[u8] = b"\x1b[200~";
const PASTE_ENDS: &[u8] = b"\x1b[201~";
const DOWN: &[u8] = b"\x1b[B";
const ESCAPE: u8 = 0x1b;
const CONTROL_C: u8 = 0x03;

pub(crate) enum Key {
    Text(String),
    Enter,
    Escape,
    Down,
}

#[derive(Default)]
pub(crate) struct Keyboard {
    unread: Vec<u8>,
}

impl Keyboard {
    /// Has the terminal pass keys on as they come, and mark pastes.
    pub(crate) fn open() -> io::Result<Self> {
        Command::new("stty").args(["raw", "-echo"]).status()?;
        show("\x1b[?2004h")?;
        Ok(Self::default())
    }

    /// `None` once the terminal is gone, or for Ctrl+C.
    pub(crate) fn next_key(&mut self) -> Option<Key> {
        if self.unread.is_empty() {
            self.read_more()?;
        }
        if self.unread.starts_with(PASTE_BEGINS) {
            return self.paste();
        }
        let (key, length) = match self.unread[..] {
            [CONTROL_C, ..] => return None,
            [b'\r', ..] => (Key::Enter, 1),
            _ if self.unread.starts_with(DOWN) => (Key::Down, DOWN.len()),
            [ESCAPE] => (Key::Escape, 1),
            _ => {
                let typed =
                    String::from_utf8_lossy(&mem::take(&mut self.unread)).replace(char::is_control, "");
                return Some(Key::Text(typed));
            }
        };
        self.unread.drain(..length);
        Some(key)
    }

    fn paste(&mut self) -> Option<Key> {
        loop {
            if let Some(end) = memchr::memmem::find(&self.unread, PASTE_ENDS) {
                let text = String::from_utf8_lossy(&self.unread[PASTE_BEGINS.len()..end]).replace('\r', "\n");
                self.unread.drain(..end + PASTE_ENDS.len());
                return Some(Key::Text(text));
            }
            self.read_more()?;
        }
    }

    fn read_more(&mut self) -> Option<()> {
        let mut bytes = [0; 4096];
        let length = io::stdin().read(&mut bytes).ok().filter(|length| *length > 0)?;
        self.unread.extend(&bytes[..length]);
        Some(())
    }
}

/// Says whether the person trusts the folder.
pub(crate) fn ask_for_trust(keyboard: &mut Keyboard) -> io::Result<bool> {
    let mut trusts = false;
    loop {
        let [no, yes] = if trusts { [" ", "❯"] } else { ["❯", " "] };
        show(&format!("{CLEAR}Trust this folder?\n\n{no} No, exit\n{yes} Yes, I trust this folder\n"))?;
        match keyboard.next_key() {
            Some(Key::Down) => trusts = !trusts,
            Some(Key::Enter) => return Ok(trusts),
            Some(Key::Text(_)) => {}
            Some(Key::Escape) | None => return Ok(false),
        }
    }
}

pub(crate) fn show_box(draft: &str) -> io::Result<()> {
    let (mark, text) = draft.strip_prefix('!').map_or(("❯", draft), |command| ("!", command));
    let text = text.replace('\n', "\n  ");
    // The cursor is saved at the end of the text, and put back there.
    show(&format!(
        "{CLEAR}A scripted session of the ccmsg demo.\n\n{RULE}\n{mark}\u{a0}{text}\x1b7\n{RULE}\x1b8"
    ))
}

pub(crate) fn show_waiting() -> io::Result<()> {
    show(&format!("{CLEAR}This session waits for your answer on the dashboard.\n"))
}

fn show(text: &str) -> io::Result<()> {
    let mut screen = io::stdout().lock();
    screen.write_all(text.replace('\n', "\r\n").as_bytes())?;
    screen.flush()
}
