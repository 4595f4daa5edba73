//! Renaming through tmux, against a stand-in that draws an input box and records what it is sent.

use std::fs;

use crate::{processes, support::*};

/// Shows `$1` as the box's row, then echoes each line that it is given into the file `typed`.
const STAND_IN: &str = r#"
printf '──────\n%s\n──────\033[A\033[3G' "$1"
while read -r line; do printf '%s\n' "$line" >> typed; printf '\033[2J\033[H──────\n%s\n──────\033[A\033[3G' "$1"; done
"#;
const EMPTY_BOX: &str = "❯\u{a0}";

fn in_pane(scratch: &Scratch, row: &str) -> (Tmux, Value) {
    let tmux = Tmux(scratch.home.join("tmux,socket"));
    let (script, home) = (scratch.write("stand-in.sh", STAND_IN), scratch.home.to_str().unwrap());
    let started = tmux.run(&[
        "new-session",
        "-d",
        "-x",
        "250",
        "-c",
        home,
        "-P",
        "-F",
        "#{pane_pid}",
        "/bin/sh",
        script.to_str().unwrap(),
        row,
    ]);
    tmux.shows("──────");
    let entry = FakeSession::entry(scratch, &sid(1), started.trim().parse().unwrap());
    register(scratch, &entry);
    (tmux, entry)
}

fn register(scratch: &Scratch, entry: &Value) {
    scratch.write(format!(".claude/sessions/{}.json", entry["pid"]), entry.to_string());
}

#[test]
fn a_bad_title_or_an_unknown_terminal_is_refused() {
    let scratch = Scratch::new();
    let _session = FakeSession::start(&scratch, &sid(1));
    let broker = scratch.serve();
    let mut user = broker.user();
    for title in ["", "  ", "two\nlines", "bell\x07", "\u{9b}31m", &"緑".repeat(201)] {
        assert!(
            user.refused("session_rename", json!({"sid": sid(1), "title": title}), "invalid_args")
                .contains("title")
        );
    }
    assert!(
        user.refused("session_rename", json!({"sid": sid(1), "title": "緑".repeat(200)}), "not_found")
            .contains("tmux")
    );
}

#[test]
#[ignore = "needs tmux"]
fn the_title_arrives_as_text_whatever_it_holds() {
    let scratch = Scratch::new();
    let _pane = in_pane(&scratch, EMPTY_BOX);
    let broker = scratch.serve();
    let titles = ["Enter", "-l; kill-server;", "#{pane_id} $(touch x) 端数 🧾", "back\\"];
    for title in titles {
        let renamed =
            broker.user().ok("session_rename", json!({"sid": sid(1), "title": format!(" {title}\t")}));
        assert_eq!([&renamed["title"], &renamed["terminal_id"]], [title, "%0"]);
    }
    let expected: String = titles.map(|title| format!("/rename {title}\n")).concat();
    assert_eq!(fs::read_to_string(scratch.home.join("typed")).unwrap(), expected);
}

#[test]
#[ignore = "needs tmux and ps"]
fn the_pane_is_reached_on_a_mac_and_with_no_tmux_on_the_path() {
    let scratch = Scratch::new();
    let (_tmux, entry) = in_pane(&scratch, EMPTY_BOX);
    let mut command = scratch.ccmsg(&["serve", "--json", "--listen", "127.0.0.1:0"]);
    let broker = Broker::start(&scratch, command.env("PATH", "/nowhere"));
    scratch.run(&["rename", &sid(1), "one"]).ok();
    broker.stop();

    register(&scratch, &records::with(entry.clone(), processes::mac_fields(&scratch, &entry["pid"])));
    let _broker = Broker::start(&scratch, command.env("CCMSG_PORTABLE_PROCESSES", "1"));
    scratch.run(&["rename", &sid(1), "two"]).ok();
    assert_eq!(fs::read_to_string(scratch.home.join("typed")).unwrap(), "/rename one\n/rename two\n");
}

#[test]
#[ignore = "needs tmux"]
fn nothing_is_typed_where_keys_could_do_something_else() {
    type Arrange = fn(&Scratch, &Tmux, Value);
    let hazards: [(&str, &str, Arrange); 7] = [
        ("!\u{a0}", "shell mode", |_, _, _| {}),
        ("❯ 1. Yes", "not on screen", |_, _, _| {}),
        (EMPTY_BOX, "copy mode", |_, tmux, _| drop(tmux.run(&["copy-mode"]))),
        (EMPTY_BOX, "synchronised", |_, tmux, _| {
            drop(tmux.run(&["set-option", "-w", "synchronize-panes", "on"]))
        }),
        (EMPTY_BOX, "turned off", |_, tmux, _| drop(tmux.run(&["select-pane", "-d"]))),
        (EMPTY_BOX, "permission prompt", |scratch, _, entry| {
            register(
                scratch,
                &records::with(entry, json!({"status": "waiting", "waitingFor": "permission prompt"})),
            );
        }),
        (EMPTY_BOX, "no terminal interface", |scratch, _, entry| {
            register(scratch, &records::with(entry, json!({"entrypoint": "sdk-cli"})))
        }),
    ];
    for (row, reason, arrange) in hazards {
        let scratch = Scratch::new();
        let (tmux, entry) = in_pane(&scratch, row);
        arrange(&scratch, &tmux, entry);
        let _broker = scratch.serve();
        let refused = scratch.run(&["rename", &sid(1), "new", "title"]);
        assert!(refused.code != 0 && refused.err.contains(reason), "{reason}: {refused:?}");
        assert!(!tmux.screen().contains("rename") && !scratch.home.join("typed").exists());
    }
}

#[test]
#[ignore = "needs tmux"]
fn a_process_that_only_inherited_a_panes_variables_is_refused() {
    let scratch = Scratch::new();
    let (tmux, _) = in_pane(&scratch, EMPTY_BOX);
    let _outsider = FakeSession::running(
        &scratch,
        &sid(2),
        "",
        &[("TMUX", &format!("{},1,0", tmux.0.display())), ("TMUX_PANE", "%0")],
    );
    let _broker = scratch.serve();
    scratch.run(&["rename", &sid(2), "wrong pane"]).fails(1, "foreground");
    assert!(!tmux.screen().contains("rename"));
}
