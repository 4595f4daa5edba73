//! Fits the list of sessions to a terminal. Columns give way, and why a session needs a person never does.

use std::fmt::Write;

use ccmsg_protocol::{SessionState, SessionSummary};
use unicode_width::UnicodeWidthStr;

use crate::{
    context::machine,
    output::{Cell, age, clip, fitting, line, row, short, style::*},
};

const GAP: usize = 2;
const HEADINGS: [&str; 8] = ["ID", "STATE", "TITLE", "MACHINE", "WHERE", "TODOS", "CONTEXT", "ACTIVE"];
const TITLE: usize = 2;
/// By their place in `HEADINGS`, the columns that a narrow terminal goes without, the least useful first.
const DISPENSABLE: [usize; 4] = [6, 5, 4, 7];
const WIDEST_CELL: usize = 40;
/// A title is cut this far before a column is dropped.
const LEAST_TITLE: usize = 16;
/// Less of a reply than this is not worth a place.
const LEAST_REPLY: usize = 16;
const MOST_REPLY: usize = 80;
const INDENT: &str = "  ";

/// `columns` is the terminal's width, if there is a terminal.
pub(super) fn draw(rows: &[&SessionSummary], with_machines: bool, columns: Option<usize>) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let columns = columns.unwrap_or(usize::MAX);
    let cells: Vec<[Cell; 8]> = rows.iter().map(|row| cells(row, with_machines)).collect();
    let widths = fit(natural_widths(&cells), columns);
    let room = columns.saturating_sub(total(&widths) + GAP);
    let notes: Vec<Note> = rows.iter().map(|row| note(row, room, columns)).collect();

    let mut text = String::new();
    let has_notes = notes.iter().any(|note| matches!(note, Note::Beside(_)));
    let last_heading = if has_notes { Note::Beside((DIM, "NOTE".to_owned())) } else { Note::None };
    write_row(&mut text, &HEADINGS.map(|heading| (DIM, heading.to_owned())), &widths, &last_heading);
    for (cells, note) in cells.iter().zip(&notes) {
        write_row(&mut text, cells, &widths, note);
    }
    text
}

enum Note {
    None,
    Beside(Cell),
    Below(Vec<Cell>),
}

fn cells(row: &SessionSummary, with_machine: bool) -> [Cell; 8] {
    let place = match (&row.repo, &row.branch) {
        (Some(repo), Some(branch)) => &format!("{repo} ({branch})"),
        (Some(repo), None) => repo,
        (None, _) => &row.cwd,
    };
    let todos = row.todos.as_ref().map(|todos| format!("{}/{}", todos.done, todos.total));
    let context = row.context_tokens.map(|tokens| format!("{}k", tokens.saturating_add(500) / 1000));
    [
        (ACCENT, short(&row.sid).to_owned()),
        row::state(row.state),
        (BOLD, clip(row.title.as_deref().unwrap_or_default(), WIDEST_CELL)),
        (PLAIN, if with_machine { clip(machine(&row.instance), WIDEST_CELL) } else { String::new() }),
        (PLAIN, clip(place, WIDEST_CELL)),
        (PLAIN, todos.unwrap_or_default()),
        (PLAIN, context.unwrap_or_default()),
        (DIM, format!("{} ago", age(row.last_activity_at))),
    ]
}

/// A column that is empty in every row has no width.
fn natural_widths(cells: &[[Cell; 8]]) -> [usize; 8] {
    std::array::from_fn(|column| match cells.iter().map(|row| row[column].1.width()).max() {
        None | Some(0) => 0,
        Some(widest) => widest.max(HEADINGS[column].len()),
    })
}

fn fit(mut widths: [usize; 8], columns: usize) -> [usize; 8] {
    let spare_title = widths[TITLE].saturating_sub(LEAST_TITLE);
    for column in DISPENSABLE {
        if total(&widths) - spare_title > columns {
            widths[column] = 0;
        }
    }
    while total(&widths) > columns {
        // The id and the state stay whole.
        let Some(widest) = widths[TITLE..].iter_mut().max().filter(|widest| **widest > 1) else { break };
        *widest -= 1;
    }
    widths
}

fn total(widths: &[usize; 8]) -> usize {
    widths.iter().filter(|width| **width > 0).map(|width| width + GAP).sum::<usize>() - GAP
}

/// `room` is what is left beside the row.
fn note(row: &SessionSummary, room: usize, columns: usize) -> Note {
    let room_below = columns.saturating_sub(INDENT.len()).max(1);
    if let Some((style, reason)) = row::reason(row) {
        let reason = line(&reason);
        if reason.width() <= room {
            return Note::Beside((style, reason));
        }
        return Note::Below(wrap(&reason, room_below).into_iter().map(|part| (style, part)).collect());
    }
    let reply = row.last_reply.as_deref().filter(|_| row.state == SessionState::Idle).unwrap_or_default();
    if row.unseen_turn_at.is_some() {
        let done = format!("done: {reply}");
        return match room {
            ..LEAST_REPLY => Note::Below(vec![(BOLD, clip(&done, room_below))]),
            _ => Note::Beside((BOLD, clip(&done, room.min(MOST_REPLY)))),
        };
    }
    if reply.is_empty() || room < LEAST_REPLY {
        Note::None
    } else {
        Note::Beside((DIM, clip(reply, room.min(MOST_REPLY))))
    }
}

fn write_row(text: &mut String, cells: &[Cell; 8], widths: &[usize; 8], note: &Note) {
    let mut padding = 0;
    let mut write = |(style, cell): &Cell, width: usize| {
        let cell = if cell.width() > width { &clip(cell, width) } else { cell };
        if !cell.is_empty() {
            let _ = write!(text, "{:padding$}{style}{cell}{style:#}", "");
            padding = 0;
        }
        padding += (width + GAP).saturating_sub(cell.width());
    };
    for (cell, width) in cells.iter().zip(widths).filter(|(_, width)| **width > 0) {
        write(cell, *width);
    }
    match note {
        Note::None => {}
        Note::Beside(cell) => write(cell, cell.1.width()),
        Note::Below(lines) => {
            text.extend(lines.iter().map(|(style, line)| format!("\n{INDENT}{style}{line}{style:#}")))
        }
    }
    text.push('\n');
}

/// Breaks at spaces, and within a word only if that is longer than a line.
fn wrap(mut text: &str, columns: usize) -> Vec<String> {
    let mut lines = Vec::new();
    while !text.is_empty() {
        let fits = fitting(text, columns).max(text.ceil_char_boundary(1));
        let is_at_a_break = fits == text.len() || text[fits..].starts_with(' ');
        let last_space = text[..fits].rfind(' ').filter(|space| *space > 0 && !is_at_a_break);
        let end = last_space.unwrap_or(fits);
        lines.push(text[..end].to_owned());
        text = text[end..].trim_start();
    }
    lines
}
