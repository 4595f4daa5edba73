//! A conversation as entries: the ops that read it, and the topic that follows it.

use std::{path::PathBuf, sync::Arc};

use ccmsg_protocol::{
    ConversationAppend, ConversationEntryReadArgs, ConversationEntryReadResult, ConversationImageReadArgs,
    ConversationImageReadResult, ConversationName, ConversationReadArgs, ConversationReadResult, ErrorCode,
    Sid, WireError, frame, limits,
};
use ccmsg_watchers::{
    conversation::{Conversation, Conversations, Length, Place},
    transcript::AgentName,
    work::Cancel,
};

use super::{Call, reading::anchor};
use crate::{
    sessions::Sessions,
    streams::{FileLog, Page, Pages},
};

pub(crate) fn conversation_read(
    sessions: &Sessions,
    conversations: &Conversations,
    call: &Call<'_>,
    args: ConversationReadArgs,
) -> Result<ConversationReadResult, WireError> {
    let anchor = anchor(args.before, args.after)?;
    let conversation = match (args.agent_id, args.teammate) {
        (Some(_), Some(_)) => {
            return Err(ErrorCode::InvalidArgs.because("give `agent_id` or `teammate`, not both"));
        }
        (None, Some(name)) => {
            conversations.of(sessions.transcripts.agent(&args.sid, &AgentName::Teammate(name))?)
        }
        (agent_id, None) => {
            open(sessions, conversations, &args.sid, agent_id.as_deref(), ErrorCode::NotFound)?
        }
    };
    let limit = args.limit.unwrap_or(limits::DEFAULT_PAGE_ENTRIES).min(limits::PAGE_ENTRIES);
    let length = if args.whole == Some(true) { Length::Whole } else { Length::Cut };
    conversation.page(anchor, limit as usize, length, call.cancel)
}

pub(crate) fn conversation_entry_read(
    sessions: &Sessions,
    conversations: &Conversations,
    call: &Call<'_>,
    args: ConversationEntryReadArgs,
) -> Result<ConversationEntryReadResult, WireError> {
    let conversation =
        open(sessions, conversations, &args.sid, args.agent_id.as_deref(), ErrorCode::NotFound)?;
    let place = Place { offset: args.offset, part: args.part.unwrap_or(0), file_id: args.file_id };
    Ok(ConversationEntryReadResult { entry: conversation.entry(&place, call.cancel)? })
}

pub(crate) fn conversation_image_read(
    sessions: &Sessions,
    conversations: &Conversations,
    call: &Call<'_>,
    args: ConversationImageReadArgs,
) -> Result<ConversationImageReadResult, WireError> {
    let conversation =
        open(sessions, conversations, &args.sid, args.agent_id.as_deref(), ErrorCode::NotFound)?;
    let place = Place { offset: args.offset, part: args.part.unwrap_or(0), file_id: args.file_id };
    conversation.image(&place, args.image as usize, call.cancel)
}

pub(crate) fn conversation_log(
    sessions: &Sessions,
    conversations: &Conversations,
    name: &ConversationName,
) -> Result<FileLog, WireError> {
    let conversation =
        open(sessions, conversations, name.sid(), name.agent_id(), ErrorCode::SessionNotFound)?;
    Ok(FileLog::new(Entries(conversation), &sessions.watcher))
}

fn open(
    sessions: &Sessions,
    conversations: &Conversations,
    sid: &Sid,
    agent_id: Option<&str>,
    unknown_sid: ErrorCode,
) -> Result<Arc<Conversation>, WireError> {
    let session = sessions.transcript(sid, unknown_sid)?;
    Ok(conversations.of(match agent_id {
        Some(agent_id) => sessions.transcripts.agent_in_any_run(sid, agent_id)?,
        None => session,
    }))
}

/// A conversation as the pages of its topic.
struct Entries(Arc<Conversation>);

impl Pages for Entries {
    fn read(&self, offset: u64, max_bytes: u64, cancel: &Cancel) -> Result<Page, WireError> {
        let ConversationReadResult { sid, entries, queued, start, end, size, file_id, .. } =
            self.0.stretch(offset, max_bytes, cancel)?;
        let data = frame::encode(&ConversationAppend { sid, entries, queued, start, end, size });
        Ok(Page { file_id, start, end, size, data })
    }

    fn is_quick(&self, offset: u64, max_bytes: u64) -> bool {
        self.0.is_quick(offset, max_bytes)
    }

    fn watched(&self) -> Vec<PathBuf> {
        self.0.transcript().watched()
    }
}
