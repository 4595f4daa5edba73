//! A session as a Markdown hand-off for the one that takes over.

use std::{
    collections::HashSet,
    fmt::Write as _,
    fs::DirBuilder,
    io::{self, BufWriter, Write},
    ops::RangeInclusive,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use ccmsg_protocol::{BackgroundKind, ErrorCode, SessionDumpWriteArgs, WireError, now_ms};

use crate::{
    catalogue::Catalogue,
    digest::{Digest, Seen},
    disk,
    fold::Fold,
    record::{Entry, Record, scan},
    work::Cancel,
};

/// A dump on disk.
pub struct Dump {
    pub path: PathBuf,
    pub entries: u64,
    pub bytes: u64,
}

/// Writes a dump into `folder`. It appears whole or not at all, and only its owner can read it.
pub fn write(
    catalogue: &Catalogue,
    folder: &Path,
    args: &SessionDumpWriteArgs,
    cancel: &Cancel,
) -> Result<Dump, WireError> {
    let times = time_bounds(args)?;
    let source = catalogue.source(&args.sid)?;
    let whole = 0..source.lines_end()?;

    let (mut fold, mut places) = (Fold::default(), [None, None]);
    let uuid_bounds = [("since_uuid", &args.since_uuid), ("until_uuid", &args.until_uuid)];
    scan(&source, whole.clone(), cancel, &mut |record: &Record<'_>| {
        fold.apply(record);
        for (place, (_, uuid)) in places.iter_mut().zip(uuid_bounds) {
            *place = place.or(uuid.as_ref().filter(|uuid| record.uuid.is(uuid)).map(|_| record.offset));
        }
    })?;
    if let Some((_, (field, _))) =
        places.iter().zip(uuid_bounds).find(|(place, (_, uuid))| uuid.is_some() && place.is_none())
    {
        return Err(ErrorCode::InvalidArgs.because(format!("`{field}` names no record of this session")));
    }
    let offsets = places[0].unwrap_or(0)..=places[1].unwrap_or(u64::MAX);
    if offsets.is_empty() {
        return Err(ErrorCode::InvalidArgs.because("`since_uuid` comes after `until_uuid`"));
    }

    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let mut out = BufWriter::new(tempfile::Builder::new().prefix(".").tempfile_in(folder)?);
    out.write_all(header(&fold, args).as_bytes())?;
    let mut body = Body { args, out, entries: 0, spawns: HashSet::new() };
    let (mut seen, mut written) = (Seen::default(), Ok(()));
    scan(&source, whole, cancel, &mut |record: &Record<'_>| {
        let in_time =
            || times.as_ref().is_none_or(|times| record.time().is_some_and(|at| times.contains(&at)));
        if written.is_ok() && !record.sidechain && seen.is_new(record.uuid) {
            written = body.add(record, offsets.contains(&record.offset) && in_time());
        }
    })?;
    written?;

    let temporary = body.out.into_inner().map_err(io::Error::from)?;
    crate::platform::sync(temporary.as_file())?;
    let unique = disk::name(temporary.path()).trim_start_matches('.');
    let path = folder.join(format!("{}-{}-{unique}.md", *args.sid, time(now_ms(), "%Y%m%d-%H%M%S")));
    let bytes = temporary.persist_noclobber(&path).map_err(io::Error::from)?.metadata()?.len();
    Ok(Dump { path, entries: body.entries, bytes })
}

fn time_bounds(args: &SessionDumpWriteArgs) -> Result<Option<RangeInclusive<u64>>, WireError> {
    let times = args.since_at.unwrap_or(0)..=args.until_at.unwrap_or(u64::MAX);
    let problem = if args.since_at.is_some() && args.since_uuid.is_some() {
        "give `since_at` or `since_uuid`, not both"
    } else if args.until_at.is_some() && args.until_uuid.is_some() {
        "give `until_at` or `until_uuid`, not both"
    } else if times.is_empty() {
        "`since_at` is later than `until_at`"
    } else {
        return Ok(args.since_at.or(args.until_at).map(|_| times));
    };
    Err(ErrorCode::InvalidArgs.because(problem))
}

/// What the session is, and what it left open.
fn header(fold: &Fold, args: &SessionDumpWriteArgs) -> String {
    let with_agents = args.no_agent != Some(true);
    let title = fold.title.as_ref().or(fold.made_up_title.as_ref()).unwrap_or(&args.sid);
    let mut text = format!("# Hand-off: {}\n\n- Session: {}\n", inline(title), *args.sid);
    let error = fold.api_error.as_ref().map(|error| error.text.clone());
    for (label, value) in [("Directory", &fold.cwd), ("Model", &fold.context.model), ("Stopped on", &error)] {
        text.extend(value.iter().map(|value| format!("- {label}: {}\n", inline(value))));
    }

    let todos = fold.todos.list().into_iter().map(|todo| {
        let mut line = format!("Task {}: {} ({}", todo.id, todo.subject, todo.status);
        line.extend(todo.owner.map(|owner| format!(", owner {owner}")));
        line.extend(
            (!todo.blocked_by.is_empty()).then(|| format!(", after {}", todo.blocked_by.join(" and "))),
        );
        (todo.status != "completed", line + ")")
    });
    let background =
        fold.tasks.background().into_iter().filter(|it| with_agents || it.kind != BackgroundKind::Agent);
    let background = background.map(|it| {
        (
            it.status == "running",
            format!("Background {} {}: {} ({})", it.kind, it.task_id, it.description, it.status),
        )
    });
    let workflows = fold.tasks.workflows().into_iter().filter(|_| with_agents).map(|it| {
        (
            it.status == "running",
            format!("Workflow {}: {} ({})", it.name, it.summary.unwrap_or_default(), it.status),
        )
    });
    let team = fold.team.list().into_iter().filter(|_| with_agents);
    let team = team.map(|it| (it.state != "stopped", format!("Teammate {} ({})", it.name, it.state)));
    let work: Vec<(bool, String)> = todos.chain(background).chain(workflows).chain(team).collect();
    for (heading, open) in [("Open work", true), ("Finished work", false)] {
        let lines: String =
            work.iter().filter(|it| it.0 == open).map(|it| format!("- {}\n", inline(&it.1))).collect();
        if !lines.is_empty() {
            let _ = write!(text, "\n## {heading}\n\n{lines}");
        }
    }
    text + "\n## Conversation\n"
}

struct Body<'a, W> {
    args: &'a SessionDumpWriteArgs,
    out: W,
    entries: u64,
    /// Spawning calls, whose results are agents' answers. One may lie before the bounds.
    spawns: HashSet<String>,
}

impl<W: Write> Body<'_, W> {
    fn add(&mut self, record: &Record<'_>, in_bounds: bool) -> io::Result<()> {
        for entry in record.entries() {
            let Some((heading, text)) = self.section(entry, record).filter(|_| in_bounds) else { continue };
            let at = record.time().map(|at| time(at, ", %Y-%m-%d %H:%M:%S UTC")).unwrap_or_default();
            writeln!(self.out, "\n### {}{at}\n", inline(&heading))?;
            // Quoted, so that no message can pass for a heading or swallow the rest in an open fence.
            for line in text.trim().lines().flat_map(|line| line.split('\r')) {
                writeln!(self.out, "> {line}")?;
            }
            self.entries += 1;
        }
        Ok(())
    }

    fn section(&mut self, entry: Entry<'_>, record: &Record<'_>) -> Option<(String, String)> {
        Some(match entry {
            Entry::Person(text) => ("Person".to_owned(), text.into_owned()),
            Entry::Assistant(text) => ("Assistant".to_owned(), text.into_owned()),
            Entry::Thinking(text) if self.args.no_thinking != Some(true) => {
                ("Thinking".to_owned(), text.into_owned())
            }
            _ if self.args.no_agent == Some(true) => return None,
            Entry::Call { id, tool, input } if tool == "Agent" || tool == "Task" => {
                self.spawns.insert(id.into_owned());
                let description = input.get("description").text().unwrap_or_default();
                (format!("Spawned an agent: {description}"), input.get("prompt").string().unwrap_or_default())
            }
            Entry::Call { tool, input, .. } if tool == "SendMessage" => {
                let message = input.get("message");
                let text = message.text().unwrap_or_else(|| String::from_utf8_lossy(message.raw()));
                (format!("To {}", input.get("to").text().unwrap_or_default()), text.into_owned())
            }
            Entry::Result { call_id, text, .. }
                if self.spawns.remove(&*call_id) && record.outcome.whole.get("content").exists() =>
            {
                ("From an agent".to_owned(), text.into_owned())
            }
            Entry::Teammate { name, text } => (format!("From {name}"), text),
            Entry::Notification(notice) => {
                (format!("From agent {}", notice.task_ids.join(", ")), notice.result?)
            }
            _ => return None,
        })
    }
}

fn inline(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn time(unix_ms: u64, format: &str) -> String {
    jiff::Timestamp::from_millisecond(unix_ms as i64).unwrap_or_default().strftime(format).to_string()
}
