use std::io::{self, IsTerminal, Write};

use ccmsg_client::Error;
use ccmsg_protocol::{DirListArgs, EntryType, ErrorCode, FileReadArgs, FileScope, FolderScope};

use crate::{
    context::Context,
    exit::Exit,
    naming::SessionName,
    output::{self, line, say, style::*},
};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    name: SessionName,
    /// Relative to the session's root, or an absolute path that `ccmsg status` allows
    path: Option<String>,
}

pub(super) async fn run(args: Args, context: &Context) -> anyhow::Result<()> {
    let session = args.name.resolve(context).await?;
    let (sid, path) =
        (&session.sid, args.path.filter(|path| !path.is_empty()).unwrap_or_else(|| ".".to_owned()));
    let is_absolute = path.starts_with('/');
    let kind = if is_absolute { FolderScope::Workspace } else { FolderScope::Contained };
    let scope = match session.call(DirListArgs { sid: sid.clone(), kind, path: Some(path.clone()) }).await {
        Ok(folder) if context.json => return Ok(output::json(&folder)?),
        Ok(folder) => {
            return Ok(folder.entries.iter().try_for_each(|entry| match entry.type_ {
                EntryType::Dir => say!("{ACCENT}{}/{ACCENT:#}", line(&entry.name)),
                _ => say!("{}", line(&entry.name)),
            })?);
        }
        Err(_) if !is_absolute => FileScope::Contained,
        Err(error) if matches!(error.downcast_ref(), Some(Error::Refused(it)) if it.code == ErrorCode::PathForbidden) => {
            FileScope::External
        }
        Err(_) => FileScope::Workspace,
    };
    let file = session.call(FileReadArgs { sid: sid.clone(), kind: scope, path }).await?;
    if context.json {
        return Ok(output::json(&file)?);
    }
    io::stdout().write_all(
        if io::stdout().is_terminal() { output::block(&file.content) } else { file.content }.as_bytes(),
    )?;
    match (file.binary, file.truncated) {
        (true, _) => Err(Exit::Negative(format!("the file is not text ({} bytes)", file.size)))?,
        (_, true) => Err(Exit::Negative(format!("only the first MiB of {} bytes is shown", file.size)))?,
        _ => Ok(()),
    }
}
