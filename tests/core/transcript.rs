//! Reading and following a transcript by byte offset.

use std::{
    fs::{self, File},
    os::unix::fs::{FileExt, PermissionsExt, symlink},
    time::SystemTime,
};

use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

use crate::support::{records::*, *};

fn numbered(range: std::ops::Range<u32>) -> String {
    range.map(|number| format!("{{\"n\":{number},\"pad\":\"{}\"}}\n", "é".repeat(200))).collect()
}

#[test]
fn paging_and_tailing_reproduce_any_file_under_any_write_pattern() {
    let scratch = Scratch::new();
    let broker = scratch.serve();
    let config = ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..Default::default()
    };
    let sessions = std::cell::Cell::new(0);
    proptest!(config, |(lines in vec("[a-z\"\\\\\r\0\u{feff}é緑🎉 ]{0,40}", 1..30), cuts in vec(1..60usize, 0..20), max_bytes in 1..200u64)| {
        let transcript = scratch.transcript(&sid(sessions.replace(sessions.get() + 1)));
        let whole = lines.join("\n") + "\n";
        let mut user = broker.user();
        transcript.append("");
        prop_assert_eq!(&user.subscribe(&transcript.topic())["size"], 0);
        let mut rest = whole.as_bytes();
        for cut in cuts {
            transcript.append(rest.split_off(..cut.min(rest.len())).unwrap());
            user.ok("transcript_read", json!({"sid": transcript.sid}));
        }
        transcript.append(rest).append("{\"torn");
        prop_assert_eq!(&user.appended(&transcript.topic(), 0, whole.len() as u64), &whole);
        prop_assert_eq!(&user.page_back(&transcript.sid, max_bytes), &whole);
        let mut forwards = String::new();
        while forwards.len() < whole.len() {
            let page = user.ok("transcript_read", json!({"sid": transcript.sid, "after": forwards.len(), "max_bytes": max_bytes}));
            prop_assert!(text_of(&page).len() as u64 <= max_bytes || page["lines"].as_array().unwrap().len() == 1);
            forwards += &text_of(&page);
        }
        prop_assert_eq!(forwards, whole);
    });
}

#[test]
fn offsets_inside_a_line_round_to_whole_lines() {
    let scratch = Scratch::new();
    scratch.transcript(&sid(1)).append(b"aa\n\xff\xfe\ncc\ndd");
    let broker = scratch.serve();
    let mut user = broker.user();
    let mut read = |bounds| {
        let page = user.ok("transcript_read", with(json!({"sid": sid(1)}), bounds));
        json!([page["lines"], page["start"], page["end"], page["size"]])
    };
    assert_eq!(read(json!({"before": 7})), json!([["aa", "\u{fffd}\u{fffd}"], 0, 6, 9]));
    assert_eq!(read(json!({"after": 4})), json!([["cc"], 6, 9, 9]));
    assert_eq!(read(json!({"before": 0})), json!([[], 0, 0, 9]));
    assert_eq!(read(json!({"after": 99})), json!([[], 9, 9, 9]));
    user.refused("transcript_read", json!({"sid": sid(1), "before": 3, "after": 0}), "invalid_args");
    user.refused("transcript_read", json!({"sid": sid(2)}), "not_found");
}

#[test]
fn a_half_written_line_arrives_once_and_whole_across_a_restart() {
    let scratch = Scratch::new();
    let transcript = scratch.transcript(&sid(1));
    transcript.append("one\ntw");
    let broker = scratch.serve();
    let start = broker.value(&transcript.topic());
    assert_eq!(start["size"], 4);
    broker.kill();
    transcript.append("o\nthree\n");

    let broker = scratch.serve();
    let mut user = broker.user();
    assert_eq!(
        user.subscribe_with(&transcript.topic(), json!({"from": 4, "file_id": start["file_id"]})),
        start
    );
    assert_eq!(user.appended(&transcript.topic(), 4, 14), "two\nthree\n");
    user.refused(
        "topic_subscribe",
        json!({"topic": transcript.topic(), "from": 5, "file_id": start["file_id"]}),
        "invalid_args",
    );
    assert_eq!(
        user.subscribe_with(&transcript.topic(), json!({"from": 4, "file_id": "another"}))["size"],
        14
    );
    assert_eq!(user.subscribe_with(&transcript.topic(), json!({"from": 99}))["size"], 14);
}

#[test]
fn a_burst_reaches_a_reader_that_stalled_and_does_not_hold_up_another() {
    let scratch = Scratch::new();
    let transcript = scratch.transcript(&sid(1));
    transcript.append("");
    let broker = scratch.serve();
    let (mut quick, mut stalled) = (broker.user(), broker.user());
    quick.subscribe(&transcript.topic());
    stalled.subscribe(&transcript.topic());
    let burst = numbered(0..60_000);
    transcript.append(&burst);
    assert!(quick.appended(&transcript.topic(), 0, burst.len() as u64) == burst);
    assert!(stalled.appended(&transcript.topic(), 0, burst.len() as u64) == burst);

    stalled.ok("topic_unsubscribe", json!({"topic": transcript.topic()}));
    transcript.append("more\n");
    assert_eq!(quick.frame(&transcript.topic())["data"]["lines"], json!(["more"]));
    stalled.ok("instance_ping", json!({}));
    assert!(stalled.backlog.is_empty());
}

#[test]
fn huge_records_come_alone_and_oversize_ones_as_a_marker() {
    let scratch = Scratch::new();
    let transcript = scratch.transcript(&sid(1));
    let huge = format!("{{\"type\":\"blob\",\"data\":\"{}\"}}\n", "x".repeat(15 << 20));
    transcript
        .add(task("1", "before"))
        .append(&huge)
        .append(vec![b'y'; (64 << 20) + 1])
        .append("\n")
        .add(task("2", "after"));
    let marker = format!("{{\"type\":\"ccmsg_oversize\",\"bytes\":{}}}", (64 << 20) + 1);
    let expected = transcript.text().replace(&"y".repeat((64 << 20) + 1), &marker);
    let broker = scratch.serve();
    let mut user = broker.user();
    assert!(user.page_back(&sid(1), 100_000) == expected);
    user.subscribe_with(&transcript.topic(), json!({"from": 0}));
    assert!(user.appended(&transcript.topic(), 0, fs::metadata(&transcript.path).unwrap().len()) == expected);
    assert_eq!(
        pluck(&user.subscribe(&transcript.status_topic())["todos"], "subject"),
        json!(["before", "after"])
    );
}

#[test]
fn every_kind_of_replacement_starts_the_stream_again_whether_or_not_the_broker_saw_it() {
    let original = numbered(0..100);
    let overwrite = |file: &Transcript, text: &str, at| {
        File::options().write(true).open(&file.path).unwrap().write_all_at(text.as_bytes(), at).unwrap()
    };
    type Replace<'a> = &'a dyn Fn(&Transcript);
    let replacements: [(&str, Replace); 5] = [
        ("truncated", &|file| {
            File::options()
                .write(true)
                .open(&file.path)
                .unwrap()
                .set_len(numbered(0..50).len() as u64)
                .unwrap()
        }),
        ("overwritten by a larger one", &|file| overwrite(file, &numbered(500..700), 0)),
        ("larger, with the same start", &|file| overwrite(file, &(numbered(0..50) + &numbered(500..700)), 0)),
        ("edited in the middle", &|file| overwrite(file, "N", numbered(0..50).len() as u64 + 2)),
        ("swapped by a rename", &|file| {
            fs::write(file.path.with_extension("new"), numbered(0..101)).unwrap();
            fs::rename(file.path.with_extension("new"), &file.path).unwrap();
        }),
    ];
    let scratch = Scratch::new();
    for (number, (how, replace)) in (0..).zip(replacements) {
        let [watched, unwatched] = [number, number + 10].map(|number| scratch.transcript(&sid(number)));
        let broker = scratch.serve();
        let mut user = broker.user();
        let [first, old] = [&watched, &unwatched].map(|file| user.subscribe(&file.append(&original).topic()));
        replace(&watched);
        let frame = user.frame(&watched.topic());
        assert!(frame["snapshot"] == true && frame["data"]["file_id"] != first["file_id"], "{how}");
        broker.kill();

        replace(&unwatched);
        let broker = scratch.serve();
        let new = broker
            .user()
            .subscribe_with(&unwatched.topic(), json!({"from": old["size"], "file_id": old["file_id"]}));
        assert!(new["file_id"] != old["file_id"] && new["size"] == unwatched.text().len(), "{how}");
    }
}

#[test]
fn a_move_a_touch_or_a_chmod_does_not_interrupt_the_stream() {
    let scratch = Scratch::new();
    let mut transcript = scratch.transcript(&sid(1));
    transcript.append(numbered(0..100));
    let broker = scratch.serve();
    let mut user = broker.user();
    let start = user.subscribe(&transcript.topic());
    user.subscribe(&transcript.status_topic());

    File::open(&transcript.path).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    fs::set_permissions(&transcript.path, fs::Permissions::from_mode(0o600)).unwrap();
    let moved = scratch.write(format!(".claude/projects/-shop-worktree/{}.jsonl", sid(1)), "");
    fs::rename(&transcript.path, &moved).unwrap();
    transcript.path = moved;
    assert_eq!(user.ok("transcript_read", json!({"sid": sid(1)}))["file_id"], start["file_id"]);
    transcript.add(task("1", "go on"));
    assert_eq!(user.frame(&transcript.topic())["data"]["start"], start["size"]);
    user.until(&transcript.status_topic(), |status| status["todos"][0]["subject"] == "go on");
}

#[test]
fn a_running_session_can_be_followed_before_it_has_a_file() {
    let scratch = Scratch::new();
    let broker = scratch.serve();
    let _session = FakeSession::start(&scratch, &sid(1));
    let (transcript, mut user) = (scratch.transcript(&sid(1)), broker.user());
    let start = user.subscribe(&transcript.topic());
    assert_eq!(start["size"], 0);
    assert_eq!(user.subscribe(&transcript.status_topic())["todos"], json!([]));
    transcript.add(task("1", "first"));
    assert_eq!(user.appended(&transcript.topic(), 0, transcript.text().len() as u64), transcript.text());
    assert_eq!(user.ok("transcript_read", json!({"sid": sid(1)}))["file_id"], start["file_id"]);
    user.until(&transcript.status_topic(), |status| status["todos"][0]["subject"] == "first");
}

#[test]
fn agents_are_read_by_id_run_or_name_and_never_through_a_link() {
    let scratch = Scratch::new();
    let transcript = scratch.transcript(&sid(1));
    transcript.add([prompt("go")]);
    for (path, name) in [
        ("agent-areviewer-qa-01", "reviewer-qa"),
        ("agent-areviewer-02", "reviewer"),
        ("workflows/wf_0123abcd-4ef/agent-amember", "member"),
    ] {
        scratch.write(transcript.beside(&format!("subagents/{path}.jsonl")), format!("{name}\n"));
        scratch.write(
            transcript.beside(&format!("subagents/{path}.meta.json")),
            json!({"name": name, "taskKind": "in_process_teammate"}).to_string(),
        );
    }
    scratch.write(transcript.beside("subagents/agent-anamed.meta.json"), r#"{"name": "named"}"#);
    scratch.write(transcript.beside("subagents/agent-anamed.jsonl"), "named\n");
    symlink(scratch.write("secret", "secret\n"), transcript.beside("subagents/agent-alinked.jsonl")).unwrap();
    let broker = scratch.serve();
    let mut user = broker.user();
    for (which, expected) in [
        (json!({"teammate": "reviewer"}), "reviewer"),
        (json!({"agent_id": "areviewer-qa-01"}), "reviewer-qa"),
        (json!({"agent_id": "amember", "run_id": "wf_0123abcd-4ef"}), "member"),
        (json!({"agent_id": "amember"}), "not_found"),
        (json!({"teammate": "named"}), "not_found"),
        (json!({"agent_id": "alinked"}), "not_found"),
        (json!({"agent_id": "a/../../x"}), "invalid_args"),
        (json!({"agent_id": "amember", "run_id": ".."}), "invalid_args"),
        (json!({"run_id": "wf_0123abcd-4ef"}), "invalid_args"),
        (json!({"agent_id": "amember", "teammate": "reviewer"}), "invalid_args"),
    ] {
        let reply = user.call("transcript_read", with(json!({"sid": sid(1)}), which));
        assert_eq!(reply["lines"][0].as_str().or(reply["error"]["code"].as_str()), Some(expected));
    }
}
