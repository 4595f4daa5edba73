//! What a new user meets: no broker, the help and the service.

use std::{fs, os::unix::fs::PermissionsExt, process::Stdio};

use crate::support::*;

const CCMSG: &str = env!("CARGO_BIN_EXE_ccmsg");

/// Stops whatever broker a test had started in the background.
struct Background<'a>(&'a Scratch);

impl Drop for Background<'_> {
    fn drop(&mut self) {
        self.0.run(&["stop"]);
    }
}

/// Runs a shell line on a terminal of its own, which is gone when this returns.
fn at_a_terminal(scratch: &Scratch, line: &str) -> Ran {
    let mut command = scratch.command("script");
    Ran::of(command.args(["-qec", line, "/dev/null"]).env("CCMSG", CCMSG).stdin(Stdio::null()))
}

#[test]
#[ignore = "needs util-linux"]
fn at_a_terminal_the_first_command_starts_a_broker_that_outlives_it() {
    let scratch = Scratch::new();
    let _background = Background(&scratch);
    let _session = FakeSession::start(&scratch, &sid(1));
    let shown = at_a_terminal(&scratch, "for n in 1 2 3 4; do $CCMSG </dev/tty & done; wait").ok();
    assert_eq!(shown.matches("Started a broker").count(), 1, "{shown}");
    assert_eq!(shown.matches("00000001").count(), 4, "{shown}");
    assert_eq!(scratch.run(&["ls", "--json"]).json()[0]["sid"], sid(1));
    assert!(!at_a_terminal(&scratch, "$CCMSG ls").ok().contains("Started"));
}

#[test]
#[ignore = "needs util-linux"]
fn a_script_and_the_commands_about_the_broker_start_none() {
    let scratch = Scratch::new();
    let _background = Background(&scratch);
    scratch.run(&["ls"]).fails(3, "no broker");
    let elsewhere = "CCMSG_TOKEN=00 $CCMSG ls --url ws://127.0.0.1:1";
    for line in
        ["$CCMSG stop", "$CCMSG ls --json", "$CCMSG ls >/dev/null", "CCMSG_TOKEN=00 $CCMSG ls", elsewhere]
    {
        assert_eq!(at_a_terminal(&scratch, line).code, 3, "{line}");
    }
    assert_eq!(at_a_terminal(&scratch, "$CCMSG doctor").code, 1);
    assert!(!scratch.state("lock").exists());
}

#[test]
#[ignore = "needs util-linux"]
fn a_broker_that_cannot_start_says_why() {
    let scratch = Scratch::new();
    scratch.write(scratch.state("token"), "too short");
    let ran = at_a_terminal(&scratch, "$CCMSG ls");
    assert!(ran.code == 4 && ran.out.contains("at least 32 hex digits"), "{}", ran.out);
}

#[test]
fn a_broker_that_is_older_than_the_command_is_noticed() {
    let scratch = Scratch::new();
    scratch.write(scratch.state("lock"), "");
    let listener = std::os::unix::net::UnixListener::bind(scratch.state("ccmsg.sock")).unwrap();
    std::thread::spawn(move || {
        let mut stream = listener.accept().unwrap().0;
        for line in std::io::BufRead::lines(std::io::BufReader::new(stream.try_clone().unwrap())) {
            let id = serde_json::from_str::<Value>(&line.unwrap()).unwrap()["request_id"].clone();
            let reply = json!({"ok": true, "request_id": id, "protocol_version": 2, "instance": "ws://old",
                "instances": [], "capabilities": [], "version": "0.0.9", "started_at": 0});
            std::io::Write::write_all(&mut stream, format!("{reply}\n").as_bytes()).unwrap();
        }
    });
    assert!(scratch.run(&["call", "instance_ping"]).err.contains("is version 0.0.9"));
}

#[test]
fn help_groups_the_commands_and_there_is_a_man_page_for_each() {
    let scratch = Scratch::new();
    let help = scratch.run(&["--help"]).ok();
    let acting = help.split("\n\n").find(|group| group.starts_with("Act on a session:")).unwrap();
    assert!(
        acting.contains("\n  send ") && !acting.contains("search") && help.contains("--state-dir"),
        "{help}"
    );
    scratch.run(&["man", "pages"]).ok();
    assert!(fs::read_to_string(scratch.home.join("pages/ccmsg-tail.1")).unwrap().contains("follow"));
}

/// A stand-in for systemctl runs the broker. systemd itself checks the unit.
#[test]
#[ignore = "needs systemd-analyze"]
fn the_service_takes_over_from_a_running_broker_and_is_removed_again() {
    let scratch = Scratch::new();
    let _background = Background(&scratch);
    let stand_in = format!(
        "#!/bin/sh\necho \"$*\" >> ~/calls\ncase $2 in\n\
         restart) '{CCMSG}' serve --listen 127.0.0.1:0 >/dev/null 2>&1 & ;;\n\
         disable) '{CCMSG}' stop ;;\n\
         show) '{CCMSG}' call instance_ping >/dev/null && echo active || echo inactive ;;\nesac\n"
    );
    let program = scratch.write("100% \"odd\" $bin/systemctl", stand_in);
    fs::set_permissions(&program, fs::Permissions::from_mode(0o700)).unwrap();
    let path = format!("{}:{}", program.parent().unwrap().display(), std::env::var("PATH").unwrap());
    let service = |action: &str| Ran::of(scratch.ccmsg(&["service", action]).env("PATH", &path));
    assert_eq!(service("status").code, 1);

    let mut by_hand = scratch.serve();
    assert!(service("install").ok().contains("and running"));
    assert!(by_hand.child.wait().success());
    let unit = scratch.home.join(".config/systemd/user/ccmsg.service");
    assert!(fs::read_to_string(&unit).unwrap().contains("/100%% \\\"odd\\\" $bin:"));
    let verified = Ran::of(scratch.command("systemd-analyze").arg("verify").arg(&unit));
    assert_eq!((verified.code, verified.err.as_str()), (0, ""));
    assert!(fs::read_to_string(scratch.home.join("calls")).unwrap().contains("--user enable ccmsg.service"));
    assert_eq!(service("status").code, 0);

    assert!(service("remove").ok().contains("not installed"));
    assert!(!unit.exists());
    scratch.run(&["ls"]).fails(3, "no broker");
}
