//! Ops that start Claude Code.

use std::path::{Path, PathBuf};

use ccmsg_control::{
    Target,
    message::Message,
    send,
    start::{self, Launch, Started},
};
use ccmsg_protocol::{
    ErrorCode, SessionNewArgs, SessionNewResult, SessionResumeArgs, SessionResumeResult, Sid, Start,
    StartState, WireError,
};
use ccmsg_watchers::archive::Archive;

use super::{Call, control::processes};
use crate::{sessions::Sessions, state::Acts};

pub(crate) fn session_new(
    sessions: &Sessions,
    acts: &Acts,
    call: &Call<'_>,
    args: &SessionNewArgs,
) -> Result<SessionNewResult, WireError> {
    acts.once(args.idempotency_key.as_ref(), args, || {
        let cwd = start::checked_folder(&args.cwd)?;
        let launch = Launch {
            sid: &start::new_sid()?,
            resume: false,
            cwd: &cwd,
            config_home: &config_home(sessions, args.config_home.as_deref())?,
            is_trusted: is_trusted(&cwd, args.trusted_folder.as_deref()),
        };
        let start = start_and_prompt(sessions, call, &launch, args.prompt.as_deref())?;
        Ok(SessionNewResult { instance: sessions.instance.clone(), start })
    })
}

pub(crate) fn session_resume(
    sessions: &Sessions,
    archive: &Archive,
    acts: &Acts,
    call: &Call<'_>,
    args: &SessionResumeArgs,
) -> Result<SessionResumeResult, WireError> {
    acts.once(args.idempotency_key.as_ref(), args, || {
        start::refuse_if_running(running(sessions, &args.sid)?)?;
        let listed = sessions.catalogue.require(&args.sid)?;
        let own_folder = sessions.catalogue.facts(&listed, call.cancel)?.cwd;
        let Some(cwd) = args.cwd.as_ref().or(own_folder.as_ref()) else {
            return Err(ErrorCode::NotFound.because("the session's transcript names no folder; choose one"));
        };
        let cwd = start::checked_folder(cwd)?;
        archive.restore_if_archived(&args.sid, call.cancel)?;
        let launch = Launch {
            sid: &args.sid,
            resume: true,
            cwd: &cwd,
            config_home: &listed.home,
            is_trusted: is_trusted(&cwd, args.trusted_folder.as_deref()),
        };
        let start = start_and_prompt(sessions, call, &launch, args.prompt.as_deref())?;
        Ok(SessionResumeResult { instance: sessions.instance.clone(), start })
    })
}

fn start_and_prompt(
    sessions: &Sessions,
    call: &Call<'_>,
    launch: &Launch<'_>,
    prompt: Option<&str>,
) -> Result<Start, WireError> {
    let prompt = prompt.map(|prompt| Message::new(prompt, false)).transpose()?;
    let mut start = Start {
        state: StartState::Running,
        sid: launch.sid.clone(),
        cwd: launch.cwd.to_string_lossy().into_owned(),
        attach_command: None,
        screen: None,
        delivery: None,
        prompt_problem: None,
    };
    // A resume has already been refused if there was any doubt. One that comes up now must not end the start.
    let find = || Ok(sessions.rescan().newest_process(launch.sid).map(Target::open).transpose()?.flatten());
    match start::start(launch, &find)? {
        Started::Running { target, attach_command } => {
            start.attach_command = Some(attach_command);
            match prompt.map(|prompt| send::send(&target, &sessions.catalogue, &prompt)) {
                Some(Ok(delivery)) => start.delivery = Some(delivery),
                Some(Err(error)) => start.prompt_problem = Some(error.msg),
                None => {}
            }
        }
        Started::NeedsTrust { screen } => {
            start.state = StartState::NeedsTrust;
            start.screen = Some(screen);
        }
        Started::NeedsTerminal { screen, attach_command } => {
            start.state = StartState::NeedsTerminal;
            start.screen = Some(screen);
            start.attach_command = Some(attach_command);
            start.prompt_problem = prompt.map(|_| "the session takes no input yet".to_owned());
        }
    }
    let trust = if launch.is_trusted { ", which the person trusts" } else { "" };
    call.note(format!("started {} in {:?}{trust}: {}", **launch.sid, start.cwd, start.state));
    Ok(start)
}

fn running(sessions: &Sessions, sid: &Sid) -> Result<Option<Target>, WireError> {
    match processes(sessions, sid) {
        Ok(mut targets) => Ok(targets.pop()),
        Err(error) if error.code == ErrorCode::SessionNotFound => Ok(None),
        Err(error) => Err(error),
    }
}

/// The person's word counts only for the very folder that they were asked about.
fn is_trusted(cwd: &Path, trusted_folder: Option<&str>) -> bool {
    trusted_folder.is_some_and(|trusted| Path::new(trusted) == cwd)
}

fn config_home(sessions: &Sessions, named: Option<&str>) -> Result<PathBuf, WireError> {
    let homes = sessions.catalogue.homes().paths();
    let home = homes.iter().find(|home| named.is_none_or(|named| Path::new(named) == *home));
    home.cloned().ok_or_else(|| {
        ErrorCode::InvalidArgs
            .because(format!("the config home must be one that the broker serves: {homes:?}"))
    })
}
