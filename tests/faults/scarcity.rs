//! Running out of disk, watches, descriptors and memory.

use std::{fs, net::TcpStream, os::unix::fs::FileExt, process::Command};

use crate::support::{records::*, *};

/// `ccmsg serve` after some shell code, in namespaces of its own if `wrapper` says so.
pub(crate) fn serve_after(scratch: &Scratch, wrapper: &[&str], prelude: &str) -> Command {
    let mut command = scratch.command("env");
    let script = format!("{prelude} && exec \"$0\" serve --json --listen 127.0.0.1:0");
    command.args(wrapper).args(["sh", "-c", &script, env!("CARGO_BIN_EXE_ccmsg")]);
    command
}

fn follows_an_append(transcript: &Transcript, user: &mut Peer) {
    let from = user.subscribe(&transcript.topic())["size"].as_u64().unwrap();
    assert_eq!(user.appended(&transcript.append("one more\n").topic(), from, from + 9), "one more\n");
}

pub(crate) const UNSHARE: [&str; 3] = ["unshare", "--map-root-user", "--mount"];

#[test]
#[ignore = "needs user namespaces"]
fn with_no_watches_left_it_warns_once_and_polls() {
    for limit in ["max_inotify_watches", "max_inotify_instances"] {
        let scratch = Scratch::new();
        let broker = Broker::start(
            &scratch,
            &mut serve_after(&scratch, &UNSHARE, &format!("echo 0 > /proc/sys/user/{limit}")),
        );
        let mut user = broker.user();
        follows_an_append(scratch.transcript(&sid(1)).append(""), &mut user);
        follows_an_append(scratch.transcript(&sid(2)).append(""), &mut user);
        assert_eq!(broker.log().matches("max_user_watches").count(), 1);
        assert!(scratch.run(&["doctor"]).ok().contains("polls"));
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn a_read_only_state_folder_is_reported() {
    let scratch = Scratch::new();
    scratch.serve().stop();
    let read_only = "cd .local/state && mount --bind ccmsg ccmsg && mount -o remount,bind,ro ccmsg";
    Ran::of(&mut serve_after(&scratch, &UNSHARE, read_only)).fails(4, "--state-dir: Read-only file system");
}

#[test]
#[ignore = "needs user namespaces"]
fn on_a_full_disk_reading_goes_on_and_writing_says_why_it_cannot() {
    let scratch = Scratch::new();
    let token = scratch.write(scratch.state("token"), "ab".repeat(32));
    let small_disk = "cd .local/state && cp ccmsg/token . && mount -t tmpfs -o size=2m,mode=700 tmpfs ccmsg && cp token ccmsg";
    let broker = Broker::start(&scratch, &mut serve_after(&scratch, &UNSHARE, small_disk));
    let inside = format!("/proc/{}/root{}", broker.child.pid(), token.with_file_name("ballast").display());
    assert!(fs::write(&inside, vec![0; 3 << 20]).is_err());

    let mut session = FakeSession::start(&scratch, &sid(1));
    // From inside its user namespace, the broker may not look at ours.
    session.set(json!({"pidDomain": null}));
    let (transcript, mut user) = (scratch.transcript(&sid(1)), broker.user());
    transcript.add([prompt("needle")]).add(task("1", "kept")).append(filler(5 << 20));
    follows_an_append(&transcript, &mut user);
    assert_eq!(user.subscribe(&transcript.status_topic())["todos"][0]["subject"], "kept");
    assert_eq!(user.ok("session_search", json!({"query": "needle"}))["total"], 1);
    assert!(
        user.refused("session_dump_write", json!({"sid": sid(1)}), "internal_error").contains("No space")
    );
    assert_eq!(user.ok("session_kill", json!({"sid": sid(1)}))["terminated"], true);
    assert!(
        !session.child.is_running() && broker.log().contains("session_kill"),
        "the audit line went to the log"
    );
    assert_eq!(pluck(&user.subscribe("peers")["last_live"], "sid"), json!([sid(1)]));

    fs::remove_file(inside).unwrap();
    user.ok("session_dump_write", json!({"sid": sid(1)}));
}

#[test]
fn with_no_descriptors_left_nothing_is_lost_and_it_recovers() {
    let scratch = Scratch::new();
    let _session = FakeSession::start(&scratch, &sid(1));
    let transcript = scratch.transcript(&sid(1));
    transcript.append("");
    let broker = Broker::start(&scratch, &mut serve_after(&scratch, &[], "ulimit -n 64"));
    let mut user = broker.user();
    user.subscribe(&transcript.topic());
    user.subscribe("agents");

    let crowd: Vec<TcpStream> = (0..100).map(|_| TcpStream::connect(broker.address()).unwrap()).collect();
    eventually("descriptors to run out", || broker.log().contains("cannot accept").then_some(()));
    transcript.append("written meanwhile\n");
    user.ok("instance_ping", json!({}));
    let starved = user.call("session_search", json!({}));
    assert!(starved["total"] == 1 || starved.to_string().contains("open files"), "{starved}");
    drop(crowd);
    assert_eq!(user.frame(&transcript.topic())["data"]["lines"], json!(["written meanwhile"]));
    assert_eq!(broker.value("peers")["last_live"], json!([]));
    for frame in user.backlog.iter().filter(|frame| frame["ev"] == "topic") {
        assert_eq!(pluck(&frame["data"]["agents"], "sid"), json!([sid(1)]), "it was taken for gone: {frame}");
    }
}

#[test]
fn input_past_each_limit_is_dealt_with_under_a_cap_on_memory_and_time() {
    let scratch = Scratch::new();
    let transcript = scratch.transcript(&sid(1));
    transcript.add(task("1", "before"));
    // A line of a gigabyte, as a hole.
    fs::File::options().write(true).open(&transcript.path).unwrap().write_all_at(b"\n", 1 << 30).unwrap();
    transcript.add(task("2", "after")).add([prompt("needle")]);
    let broker = Broker::start(&scratch, &mut serve_after(&scratch, &[], "ulimit -d 400000 && ulimit -t 50"));
    let mut user = broker.user();
    assert_eq!(
        pluck(&user.subscribe(&transcript.status_topic())["todos"], "subject"),
        json!(["before", "after"])
    );
    assert!(user.page_back(&sid(1), 1 << 20).contains("ccmsg_oversize"));
    assert_eq!(user.ok("session_search", json!({"query": "needle"}))["total"], 1);

    user.refused("session_search", json!({"query": "\\w{999}".repeat(999), "regex": true}), "invalid_args");
    user.refused("session_search", json!({"query": "a ".repeat(4_000_000)}), "invalid_args");
    user.refused("session_search", json!({"cwd": "a ".repeat(4_000_000)}), "invalid_args");
    user.refused("session_rename", json!({"sid": sid(1), "title": "x".repeat(8_000_000)}), "invalid_args");
    user.send_text(&"[".repeat(8 << 20));
    assert_eq!(user.receive().unwrap()["error"]["code"], "bad_request");
    let mut unix = Peer::unix(&broker.socket).greeting(json!({"role": "user"}));
    unix.send_text(&"x".repeat(250 << 20));
    assert_eq!(unix.receive().unwrap()["error"]["code"], "bad_request");
    assert!(broker.child.status("VmHWM") < 200_000);
}

#[test]
fn a_client_that_never_reads_costs_no_memory() {
    let scratch = Scratch::new();
    let transcript = scratch.transcript(&sid(1));
    transcript.append(filler(4 << 20));
    let broker = scratch.serve();
    let (mut deaf, mut witness) = (broker.user(), broker.user());
    deaf.subscribe(&transcript.topic());
    witness.subscribe(&transcript.status_topic());
    let before = broker.child.status("VmHWM");
    (0..200).for_each(|_| drop(deaf.send("transcript_read", json!({"sid": sid(1), "max_bytes": 4 << 20}))));
    (0..100).for_each(|_| _ = transcript.append(filler(1 << 20)));
    witness.until(&transcript.add(task("1", "last")).status_topic(), |status| status["todos"] != json!([]));
    assert!(broker.child.status("VmHWM") < before + 64_000);
}
