//! `live_history`.

use ccmsg_protocol::{ErrorCode, LiveEdit, LiveHistoryArgs, LiveHistoryResult, WireError};

use crate::{
    Live,
    error::{Result, refuse},
    limits,
    workspace::Context,
};

impl Live {
    /// Lists the edits to the workspace, or to one file, which need not exist any more.
    pub fn history(&self, args: LiveHistoryArgs) -> Result<LiveHistoryResult, WireError> {
        self.run(&args.workspace, |context| {
            context.folder.fence()?;
            let path = args.path.as_deref().map(|path| context.folder.resolve(path)).transpose()?;
            let mut page = match &args.edit_id {
                Some(edit_id) => LiveHistoryResult { edits: uncut(context, edit_id)?, more: false },
                None => page(context, path.as_deref(), &args)?,
            };
            match path {
                Some(path) => page.edits.retain(|edit| edit.path == path),
                None => page.edits.retain(|edit| !context.folder.is_forbidden(&edit.path)),
            }
            Ok(page)
        })
    }
}

fn page(context: &Context, path: Option<&str>, args: &LiveHistoryArgs) -> Result<LiveHistoryResult> {
    let limit = args.limit.unwrap_or(limits::HISTORY_PAGE);
    let ids = context.store.edit_ids(path, args.before.as_deref(), limit.saturating_add(1))?;
    let mut edits = Vec::new();
    for id in &ids {
        if edits.len() as u64 >= limit {
            return Ok(LiveHistoryResult { edits, more: true });
        }
        let files = context.store.entries(id)?;
        edits.extend(files.into_iter().filter(|edit| path.is_none_or(|path| edit.path == path)));
    }
    Ok(LiveHistoryResult { edits, more: false })
}

fn uncut(context: &Context, edit_id: &str) -> Result<Vec<LiveEdit>> {
    let files = context.store.edit(edit_id)?;
    if files.is_empty() {
        return refuse(ErrorCode::NotFound, format!("this workspace has no edit {edit_id}"));
    }
    let whole = files.into_iter().map(|(edit, delta)| LiveEdit {
        changes: delta.changes(),
        truncated: false,
        ..edit
    });
    Ok(whole.collect())
}
