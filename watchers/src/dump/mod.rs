//! A session as a Markdown hand-off for the one that takes over.
//!
//! One pass over the transcript learns the session's state, and which turns were rewound. A second
//! writes the conversation and collects the digest that goes in front of it.

mod bounds;
mod brief;
mod markdown;
mod state;
mod story;

use std::{
    fs::{self, DirBuilder},
    io::{self, BufWriter, Seek, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use bounds::{Bounds, Side};
use brief::Brief;
use ccmsg_protocol::{SessionDumpWriteArgs, WireError, now_ms};
use state::State;
use story::Story;

use crate::{
    catalogue::Catalogue,
    conversation::Index,
    digest::Digest,
    disk, platform,
    record::{Record, scan},
    source::Source,
    work::Cancel,
};

/// Begins the name of a dump that is still being written.
const UNFINISHED: &str = ".";
/// A conversation of more than this may not be read to its end in one go.
const LONG_BYTES: u64 = 32 << 10;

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
    let mut bounds = Bounds::new(args)?;
    let source = catalogue.source(&args.sid)?;
    let whole = 0..source.lines_end()?;
    let mut state = State::default();
    scan(&source, whole.clone(), cancel, &mut |record: &Record<'_>| {
        state.apply(record);
        bounds.look_for_ids(record);
    })?;
    bounds.check_ids()?;

    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let mut file = tempfile::Builder::new().prefix(UNFINISHED).tempfile_in(folder)?;
    let mut story = Story::new(args, &state.index, whole.end, BufWriter::new(tempfile::tempfile_in(folder)?));
    let mut written = Ok(());
    scan(&source, whole, cancel, &mut |record: &Record<'_>| {
        if written.is_ok() && !record.sidechain {
            written = story.add(record, bounds.side_of(record));
        }
    })?;
    written?;

    let Story { mut brief, agents, entries, out, .. } = story;
    for agent in catalogue.agents(&catalogue.require(&args.sid)?)? {
        if agent.id.agent.as_ref().is_some_and(|id| agents.contains(id))
            && let Some(source) = agent.open()?
        {
            brief.add_changes_of(brief_of_agent(&source, args, cancel)?);
        }
    }
    let mut conversation = out.into_inner().map_err(io::Error::from)?;
    let is_long = conversation.stream_position()? > LONG_BYTES;
    let with_agents = args.no_agent != Some(true);
    let front = [state.heading(&args.sid), brief.aims(is_long), state.work(with_agents), brief.deeds()];
    writeln!(file, "{}\n## Conversation", front.concat())?;
    conversation.rewind()?;
    io::copy(&mut conversation, file.as_file_mut())?;
    platform::sync(file.as_file())?;

    let unique = disk::name(file.path()).trim_start_matches(UNFINISHED);
    let path =
        folder.join(format!("{}-{}-{unique}.md", *args.sid, markdown::time(now_ms(), "%Y%m%d-%H%M%S")));
    let bytes = file.persist_noclobber(&path).map_err(io::Error::from)?.metadata()?.len();
    Ok(Dump { path, entries, bytes })
}

fn brief_of_agent(source: &Source, args: &SessionDumpWriteArgs, cancel: &Cancel) -> io::Result<Brief> {
    // Nobody rewinds an agent, so an empty index will do.
    let index = Index::default();
    let mut story = Story::new(args, &index, 0, io::sink());
    scan(source, 0..source.lines_end()?, cancel, &mut |record: &Record<'_>| {
        drop(story.add(record, Side::Within))
    })?;
    Ok(story.brief)
}

/// Removes the dumps that a killed broker left unfinished. Call it before any is being written.
pub fn remove_unfinished(folder: &Path) -> io::Result<()> {
    for path in disk::list(folder)? {
        if disk::name(&path).starts_with(UNFINISHED) && path.is_file() {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}
