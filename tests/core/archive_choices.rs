//! The archive keeps what the clean-up takes, and nothing against a person's choice.

use std::{fs, os::unix::fs::symlink};

use crate::support::{archive::*, records::*, *};

fn session(scratch: &Scratch, number: u32, days_old: u64) -> Transcript {
    let transcript = scratch.transcript(&sid(number));
    age(&transcript.add([prompt(&format!("secret {number}"))]).path, days_old);
    transcript
}

/// The sessions that can be found, by number.
fn found(broker: &Broker) -> Vec<u32> {
    let hits = broker.user().ok("session_search", json!({"query": "secret"}))["hits"].take();
    let mut numbers: Vec<u32> = hits
        .as_array()
        .unwrap()
        .iter()
        .map(|hit| hit["sid"].as_str().unwrap()[..8].parse().unwrap())
        .collect();
    numbers.sort();
    numbers
}

#[test]
fn what_vanishes_young_goes_and_what_vanishes_old_stays_whether_or_not_the_broker_runs() {
    for is_running in [true, false] {
        let scratch = Scratch::new();
        let sessions =
            [(1, 0), (2, 29), (3, 31), (4, 31)].map(|(number, days)| session(&scratch, number, days));
        scratch.write(sessions[0].beside("tool-results/a.txt"), "secret 1");
        let mut broker = scratch.serve();
        scratch.sync();
        // Its copy is old, but it is not.
        sessions[3].add([reply("resumed")]);
        found(&broker);
        if !is_running {
            scratch.sync();
            broker.child.kill();
        }
        sessions.iter().for_each(Transcript::delete);
        if !is_running {
            broker = scratch.serve();
        }
        assert_eq!(found(&broker), [3]);
        assert_eq!(files_below(&scratch.state("archive")).len(), 2, "one copy and the home's label");
    }
}

#[test]
fn a_home_that_is_away_or_replaced_loses_nothing() {
    let scratch = Scratch::new();
    let young = session(&scratch, 1, 0);
    let text = young.text();
    let mut broker = scratch.serve();
    scratch.sync();
    let aside = scratch.home.join("aside");
    for gone in young.path.ancestors().skip(1).take(3) {
        fs::rename(gone, &aside).unwrap();
        if gone.ends_with("-shop") {
            // As a link to a disk that is not mounted.
            broker.child.kill();
            symlink("/nowhere", gone).unwrap();
            broker = scratch.serve();
        }
        assert_eq!(
            scratch.run(&["archive", "sync"]).out.lines().next().map(|line| &line[..9]),
            Some("1 session")
        );
        broker.child.kill();
        broker = scratch.serve();
        scratch.run(&["archive", "sync"]);
        assert_eq!(scratch.unpacked(&young.path).as_ref(), Some(&text), "{gone:?}");
        let _ = fs::remove_file(gone);
        fs::rename(&aside, gone).unwrap();
        assert_eq!(scratch.sync()["archived_sessions"], 0);
    }

    // The disk is away, and Claude Code makes a new home in its place.
    fs::rename(scratch.config_home(), &aside).unwrap();
    session(&scratch, 2, 0);
    for _ in 0..2 {
        assert_eq!(scratch.sync()["archived_sessions"], 1);
        assert_eq!(found(&broker), [1, 2]);
        broker.child.kill();
        broker = scratch.serve();
    }
}

#[test]
fn wiping_a_home_under_the_brokers_eyes_takes_its_young_copies() {
    let scratch = Scratch::new();
    session(&scratch, 1, 0);
    session(&scratch, 2, 31);
    let broker = scratch.serve();
    scratch.sync();
    fs::remove_dir_all(scratch.config_home().join("projects")).unwrap();
    assert_eq!(found(&broker), [2]);
    assert_eq!(scratch.sync()["sessions"], 1);
    scratch.run(&["archive", "restore", &sid(2)]).ok();
}

#[test]
fn a_copy_follows_a_scrub_unasked_and_a_move_with_what_only_it_has() {
    let scratch = Scratch::new();
    let mut transcript = session(&scratch, 1, 0);
    let [cleaned, deleted, scrubbed] = ["cleaned", "deleted", "scrubbed"]
        .map(|name| scratch.write(transcript.beside(&format!("tool-results/{name}")), name));
    age(&cleaned, 31);
    let _broker = scratch.serve();
    scratch.sync();
    transcript.overwrite("secret", "XXXXXX");
    eventually("the scrub to be followed", || scratch.traces_of("secret").is_empty().then_some(()));

    fs::remove_file(&cleaned).unwrap();
    fs::remove_file(&deleted).unwrap();
    fs::write(&scrubbed, "XXXX").unwrap();
    scratch.sync();
    let copies = [&cleaned, &deleted, &scrubbed].map(|file| scratch.unpacked(file));
    assert_eq!(json!(copies), json!(["cleaned", null, "XXXX"]));

    let moved = scratch.config_home().join(format!("projects/-elsewhere/{}.jsonl", sid(1)));
    fs::create_dir(moved.parent().unwrap()).unwrap();
    fs::rename(transcript.beside(""), moved.with_extension("")).unwrap();
    fs::rename(&transcript.path, &moved).unwrap();
    transcript.path = moved;
    assert_eq!(scratch.sync()["sessions"], 1);
    assert_eq!(scratch.run(&["archive", "restore", &sid(1), "--json"]).json()["files"], 1);
    assert_eq!(fs::read_to_string(transcript.beside("tool-results/cleaned")).unwrap(), "cleaned");
}

#[test]
fn a_new_transcript_under_a_cleaned_up_id_does_not_replace_its_history() {
    for is_running in [true, false] {
        let scratch = Scratch::new();
        // Real transcripts all begin with the same line.
        let header = json!({"type": "mode", "mode": "normal"});
        let transcript = scratch.transcript(&sid(1));
        age(&transcript.add([header.clone(), prompt("secret 1")]).path, 40);
        let mut broker = scratch.serve();
        scratch.sync();
        if !is_running {
            broker.child.kill();
        }
        transcript.delete();
        if is_running {
            found(&broker);
        }
        transcript.add([
            header,
            with(prompt("another secret"), json!({"timestamp": jiff::Timestamp::now().to_string()})),
        ]);
        if !is_running {
            broker = scratch.serve();
        }
        assert_eq!(scratch.sync()["sessions"], 2);
        assert_eq!(found(&broker), [1, 1]);
        assert!(scratch.run(&["tail", &sid(1)]).ok().contains("another"));
    }
}

#[test]
fn a_shorter_file_never_replaces_a_sole_copy() {
    let scratch = Scratch::new();
    let transcript = session(&scratch, 1, 0);
    let beginning = transcript.text();
    transcript.add([reply("the only place where this is")]);
    let broker = scratch.serve();
    scratch.clean_up(&transcript);
    found(&broker);
    transcript.append(beginning);
    assert_eq!(scratch.sync()["archived_sessions"], 1);
    scratch.run(&["search", "only place"]).ok();
}

#[test]
fn a_transcript_that_is_copied_back_anywhere_takes_over_its_copy() {
    let scratch = Scratch::new();
    let transcript = session(&scratch, 1, 0);
    let text = transcript.text();
    let broker = scratch.serve();
    scratch.clean_up(&transcript);
    assert_eq!(found(&broker), [1]);
    scratch.write(format!(".claude/projects/other/{}.jsonl", sid(1)), text);
    let state = scratch.sync();
    assert_eq!(json!([state["sessions"], state["archived_sessions"]]), json!([1, 0]));
    assert_eq!(found(&broker), [1]);
}

#[test]
fn a_named_period_turns_it_off_until_it_is_asked_for() {
    for settings in [
        r#"{"cleanupPeriodDays": 7}"#,
        "\u{feff}{\"cleanupPeriodDays\": 0}\r\n",
        r#"{"cleanupPeriodDays": 7,}"#,
    ] {
        let scratch = Scratch::new();
        scratch.write(".claude/settings.json", settings);
        session(&scratch, 1, 0);
        let _broker = scratch.serve();
        assert_eq!(scratch.sync()["homes"][0]["keeping"], false);
        assert!(!scratch.state("archive").exists());
        assert!(scratch.run(&["doctor"]).out.contains("sets cleanupPeriodDays"));
    }

    let scratch = Scratch::new();
    scratch.write(".claude/settings.json", r#"{"cleanupPeriodDays": 7}"#);
    let [young, old, live] = [(1, 6), (2, 8), (3, 0)].map(|(number, days)| session(&scratch, number, days));
    let broker = scratch.serve();
    scratch.run(&["archive", "on", "nowhere"]).fails(1, "not a config home");
    scratch.run(&["archive", "on", ".claude"]).ok();
    broker.stop();
    let broker = scratch.serve();
    assert_eq!(scratch.sync()["sessions"], 3);
    young.delete();
    old.delete();
    assert_eq!(found(&broker), [2, 3]);

    assert_eq!(scratch.run(&["archive", "off", "--json"]).json()["sessions"], 1);
    assert!(scratch.sync()["sessions"] == 1 && scratch.copy_of(&live.path).is_none());
    assert_eq!(found(&broker), [2, 3]);
}

#[test]
fn the_copies_of_a_home_that_is_no_longer_served_are_kept_and_told_of() {
    let scratch = Scratch::new();
    session(&scratch, 1, 0);
    let broker = scratch.serve();
    scratch.sync();
    broker.stop();
    let broker = scratch.serve_with(&["--config-home", "other"]);
    assert!(scratch.sync()["sessions"] == 1 && found(&broker).is_empty());
    assert!(scratch.run(&["archive"]).ok().contains("does not serve"));
}
