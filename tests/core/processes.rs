//! Telling whether a session's process lives: as on a Mac, when the clock is set, and under a supervisor.

use std::{os::unix::process::ExitStatusExt, thread, time::Duration};

use ccmsg_protocol::now_ms;

use crate::support::*;

const SERVE: [&str; 4] = ["serve", "--json", "--listen", "127.0.0.1:0"];

/// A broker that looks at processes with the code that macOS uses.
fn serve_as_on_a_mac(scratch: &Scratch) -> Broker {
    Broker::start(scratch, scratch.ccmsg(&SERVE).env("CCMSG_PORTABLE_PROCESSES", "1"))
}

/// The fields that differ in an entry written on a Mac, by a session that waited an hour at the trust dialog.
pub(crate) fn mac_fields(scratch: &Scratch, pid: &Value) -> Value {
    let mut ps = scratch.command("ps");
    let started = Ran::of(ps.args(["-o", "lstart=", "-p", &pid.to_string()])).ok();
    json!({"procStart": started.trim(), "pidDomain": "darwin", "startedAt": now_ms() + 3_600_000})
}

fn is_listed(broker: &Broker) -> bool {
    broker.value("agents")["agents"] != json!([])
}

#[test]
#[ignore = "needs ps"]
fn a_session_on_a_mac_is_listed_read_and_ended() {
    let scratch = Scratch::new();
    let broker = serve_as_on_a_mac(&scratch);
    let mut session = FakeSession::running(&scratch, &sid(1), "", &[("SHOP", "a=b c")]);
    let genuine = records::with(session.entry.clone(), mac_fields(&scratch, &session.entry["pid"]));
    for (change, expected) in [
        (json!({"procStart": "Sun Sep  6 18:13:12 2026"}), false),
        (json!({"pidDomain": "linux::pid:[4026531836]"}), false),
        (json!({"procStart": null, "startedAt": now_ms() - 3_600_000}), false),
        (json!({"procStart": null}), true),
        (json!({}), true),
    ] {
        session.set(records::with(genuine.clone(), change.clone()));
        assert_eq!(is_listed(&broker), expected, "{change}");
    }
    assert_eq!(broker.user().ok("session_env_read", json!({"sid": sid(1)}))["env"]["SHOP"], "a=b c");

    // It is not reaped until afterwards, so the broker has to tell a zombie from a living process.
    assert_eq!(broker.user().ok("session_kill", json!({"sid": sid(1)}))["terminated"], true);
    assert!(!is_listed(&broker));
    assert_eq!(session.child.wait().signal(), Some(15));
    assert!(!is_listed(&broker));
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs faketime"]
fn setting_the_clock_ends_no_session_of_an_old_version() {
    let scratch = Scratch::new();
    let mut session = FakeSession::start(&scratch, &sid(1));
    session.set(json!({"procStart": null, "pidDomain": null}));
    scratch.set_clock("+0");
    let broker = scratch.serve_with_clock();
    for offset in ["+0", "+3", "-3", "-8d", "+8d"] {
        scratch.set_clock(offset);
        assert!(is_listed(&broker), "{offset}");
    }
    broker.stop();
    assert!(is_listed(&scratch.serve_with_clock()), "for a broker that started after the step");
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs user namespaces"]
fn a_process_that_cannot_be_looked_at_is_neither_called_ended_nor_signalled() {
    let scratch = Scratch::new();
    let mut session = FakeSession::start(&scratch, &sid(1));
    let hide = format!("mount -t tmpfs none /proc/{} && exec \"$@\"", session.child.pid());
    let mut command = scratch.command("unshare");
    command.args(["-rm", "sh", "-c", &hide, "sh", env!("CARGO_BIN_EXE_ccmsg")]).args(SERVE);
    let broker = Broker::start(&scratch, &mut command);
    let refusal = broker.user().refused("session_kill", json!({"sid": sid(1)}), "internal_error");
    assert!(refusal.contains("cannot see process"), "{refusal}");
    scratch.transcript(&sid(1)).add([records::prompt("Go")]);
    scratch.run(&["resume", &sid(1)]).fails(4, "cannot tell whether the session is running");
    assert!(session.child.is_running());
}

#[test]
#[ignore = "needs Claude Code and tmux"]
fn a_background_session_that_was_killed_is_still_ended_half_a_minute_later() {
    let scratch = Scratch::new();
    let script = json!({"take your time": [{"delay": 300, "text": "At last."}]});
    let code =
        r#"claude --bg "take your time" && claude --bg "take your time, too" && exec "$0" serve --json"#;
    let sandbox = Claude::shell(&scratch, script, code);
    sandbox.0.until("endpoint");
    let running = || scratch.run(&["ls", "--json"]).json();
    let rows = eventually("two turns", || {
        Some(running()).filter(|rows| pluck(rows, "state") == json!(["busy", "busy"]))
    });
    scratch.run(&["kill", rows[0]["sid"].as_str().unwrap()]).ok();
    scratch.run(&["kill", rows[1]["sid"].as_str().unwrap(), "--force"]).ok();
    // Nothing tells that a supervisor has decided to do nothing. It restarts a session after 10 s.
    thread::sleep(Duration::from_secs(30));
    assert_eq!(running(), json!([]));
}
