//! Starting, resuming and attaching. The broker's tmux server is on a socket below the scratch HOME.

use std::{fs, os::unix::fs::PermissionsExt, thread};

use crate::support::*;

fn serve(scratch: &Scratch, path: &str) -> Broker {
    let mut command = scratch.ccmsg(&["serve", "--json", "--listen", "127.0.0.1:0"]);
    Broker::start(scratch, command.env("PATH", path).env("CCMSG_MESH_KEY", MESH_KEY))
}

/// A PATH on which `claude` is this shell code.
fn stand_in(scratch: &Scratch, code: &str) -> String {
    let program = scratch.write("bin/claude", format!("#!/bin/sh\n{code}\n"));
    fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
    format!("{}:{}", program.parent().unwrap().display(), std::env::var("PATH").unwrap())
}

fn sessions_in(tmux: &Tmux) -> usize {
    tmux.run(&["list-sessions"]).lines().count()
}

#[test]
fn a_folder_that_cannot_be_used_is_named() {
    let scratch = Scratch::new();
    let broker = scratch.serve();
    scratch.write("file", "");
    scratch.run(&["new", "absent"]).fails(1, "there is no folder");
    scratch.run(&["new", "~/file"]).fails(2, "not a folder");
    scratch.run(&["new", ".", "bell\x07"]).fails(2, "U+0007");
    scratch.run(&["new", ".", "--config-home", "/elsewhere"]).fails(2, "one that the broker serves");
    broker.user().refused("session_new", json!({"cwd": "relative"}), "invalid_args");
    scratch.run(&["resume", &sid(1)]).fails(1, "no session");
    scratch.transcript(&sid(1)).add([records::with(records::prompt("Go"), json!({"cwd": "/no/more"}))]);
    scratch.run(&["resume", &sid(1)]).fails(1, "/no/more; choose another with --dir");
}

#[test]
#[ignore = "needs tmux"]
fn what_stops_a_start_is_shown_and_it_is_not_started_again() {
    let scratch = Scratch::new();
    let tmux = Tmux::usual(&scratch);
    let code = r#"[ "$1" = --resume ] || { echo "No such option" >&2; exit 1; }
        env > started; echo "Please log in. Press Enter to continue"; read line"#;
    let _broker = serve(&scratch, &stand_in(&scratch, code));
    scratch.transcript(&sid(1)).add([records::with(records::prompt("Go"), json!({"cwd": scratch.home}))]);
    for _ in 0..2 {
        scratch.run(&["resume", &sid(1), "hello"]).fails(1, "without your prompt:\n\nPlease log in");
    }
    scratch.run(&["new"]).fails(4, "No such option");
    assert_eq!(sessions_in(&tmux), 1);
    let environment = fs::read_to_string(scratch.home.join("started")).unwrap();
    assert!(!environment.contains(MESH_KEY) && !environment.contains("CLAUDE_CONFIG_DIR"), "{environment}");
}

#[test]
#[ignore = "needs Claude Code and tmux"]
fn a_session_is_started_once_trusted_outlives_the_broker_and_is_resumed_once_from_the_archive() {
    let scratch = Scratch::new();
    let tmux = Tmux::usual(&scratch);
    let path = Claude::launcher(&scratch, json!({"greet me": [{"text": "Good morning."}]}), &[]);
    let broker = serve(&scratch, &path);
    let name = "#(touch ran) $(touch ran) 端数;";
    let folder = scratch.home.join(name);
    fs::create_dir(&folder).unwrap();

    scratch.run(&["new", name, "greet me"]).fails(1, "--trust");
    let another = json!({"cwd": folder, "trusted_folder": scratch.home});
    assert_eq!(broker.user().ok("session_new", another)["start"]["state"], "needs_trust");
    assert_eq!(scratch.run(&["ls", "--json"]).json(), json!([]));

    let start =
        scratch.run(&["new", name, "--trust", "--json", "--", "--help", "$(touch ran)"]).json()["start"]
            .take();
    let sid = start["sid"].as_str().unwrap();
    assert_eq!(json!([start["cwd"], start["delivery"]["route"]]), json!([folder, "terminal"]));
    broker.kill();
    let _broker = serve(&scratch, &path);
    assert_eq!(scratch.run(&["send", sid, "--wait", "greet me"]).ok(), "Good morning.\n");
    assert!(scratch.run(&["tail", sid]).ok().contains("--help $(touch ran)"));
    assert!(!folder.join("ran").exists() && !scratch.home.join("ran").exists());
    scratch.run(&["resume", sid]).fails(4, "already running");

    // The person's terminal is a pane of another server.
    let terminal = Tmux(scratch.home.join("terminal"));
    let home = format!("HOME={}", scratch.home.display());
    terminal.run(&[
        "new-session",
        "-d",
        "-x",
        "100",
        "-y",
        "40",
        "env",
        &home,
        env!("CARGO_BIN_EXE_ccmsg"),
        "attach",
        sid,
    ]);
    terminal.shows("Good morning.");
    drop(terminal);

    scratch.run(&["kill", sid]).ok();
    fs::remove_dir_all(&folder).unwrap();
    fs::create_dir_all(scratch.home.join("shop")).unwrap();
    scratch.run(&["resume", sid]).fails(1, "--dir");
    let files = archive::files_below(&scratch.config_home().join("projects"));
    let path = files.into_iter().find(|file| file.ends_with(format!("{sid}.jsonl"))).unwrap();
    scratch.clean_up(&Transcript { sid: sid.to_owned(), path });
    let mut codes = thread::scope(|scope| {
        let resume = || scratch.run(&["resume", sid, "--dir", "shop", "we are back"]).code;
        [scope.spawn(resume), scope.spawn(resume)].map(|resuming| resuming.join().unwrap())
    });
    codes.sort_unstable();
    assert_eq!(codes, [0, 4]);
    assert_eq!(sessions_in(&tmux), 1);
    assert_eq!(scratch.run(&["tail", sid]).ok().matches("we are back").count(), 1);
    scratch.run(&["kill", sid]).ok();
}
