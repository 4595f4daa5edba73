//! Every way of naming a session, against all sessions at once.

use crate::support::{archive::age, records::*, *};

/// The sessions that a name fits best, by number.
fn named(user: &mut Peer, name: &str) -> Vec<u32> {
    let resolved = user.ok("session_resolve", json!({"name": name}));
    let sids = pluck(&resolved["candidates"], "sid");
    assert_eq!(resolved["sid"], if resolved["total"] == 1 { sids[0].clone() } else { Value::Null });
    let number = |sid: &Value| u32::from_str_radix(&sid.as_str().unwrap()[..8], 16).unwrap();
    let mut numbers: Vec<u32> = sids.as_array().unwrap().iter().map(number).collect();
    numbers.sort();
    numbers
}

fn asking_in(folder: &str, text: &str) -> Value {
    with(prompt(text), json!({"cwd": folder}))
}

#[test]
fn an_id_and_a_whole_title_count_alike_and_before_anything_looser() {
    let scratch = Scratch::new();
    for (number, records) in [
        (0xcafe0001, vec![prompt("go")]),
        (1, vec![prompt("go"), title("Cafe")]),
        (2, vec![asking_in("/srv/deploy", "Deploy   the shop")]),
        (3, vec![prompt("go"), title("old name"), title("Deploy")]),
        (4, vec![asking_in("/srv/ledger", "round the totals")]),
        (5, vec![asking_in("/srv/a", "move"), json!({"type": "relocated", "relocatedCwd": "/srv/Büro"})]),
        (
            6,
            vec![injected(
                "<command-message>review</command-message>\n<command-name>/review</command-name>\n<command-args>the cart</command-args>",
            )],
        ),
    ] {
        scratch.transcript(&sid(number)).add(records);
    }
    let broker = scratch.serve();
    let mut user = broker.user();
    for (name, numbers) in [
        ("cafe", &[1, 0xcafe0001][..]),
        ("CAFE0", &[0xcafe0001]),
        ("deploy", &[3]),
        ("deplo", &[2, 3]),
        (" deploy the SHOP ", &[2]),
        ("totals", &[4]),
        ("ledger", &[4]),
        ("ledge", &[]),
        ("büro", &[5]),
        ("buro", &[5]),
        ("bu\u{308}ro", &[5]),
        ("/review the cart", &[6]),
        ("old name", &[]),
        (" ", &[]),
    ] {
        assert_eq!(named(&mut user, name), numbers, "{name}");
    }
}

#[test]
fn eight_characters_of_an_id_are_taken_for_nothing_else_unless_two_ids_share_them() {
    let scratch = Scratch::new();
    scratch.transcript(&sid(0xcafe0001)).add([prompt("Round the total")]);
    scratch.transcript(&sid(1)).add([prompt("go"), title("cafe0001")]);
    scratch.transcript(&sid(2)).add([prompt("go"), title("20270101")]);
    let broker = scratch.serve();
    let mut user = broker.user();
    let resolved = user.ok("session_resolve", json!({"name": " CAFE0001"}));
    assert_eq!(resolved["sid"], sid(0xcafe0001));
    assert_eq!(resolved["candidates"][0]["title"], "Round the total");
    assert_eq!(named(&mut user, "20270101"), [2]);

    scratch.transcript("cafe0001-1111-4000-8000-000000000000").add([prompt("go")]);
    assert_eq!(user.ok("session_resolve", json!({"name": "cafe0001"}))["sid"], Value::Null);
}

#[test]
fn a_folder_names_the_one_session_that_runs_in_it() {
    let scratch = Scratch::new();
    for number in [1, 2, 3] {
        scratch.transcript(&sid(number)).add([asking_in("/srv/ledger", "fix the ledger")]);
    }
    let broker = scratch.serve();
    let mut user = broker.user();
    assert_eq!(named(&mut user, "ledger"), [1, 2, 3]);
    let _first = FakeSession::start(&scratch, &sid(2));
    assert_eq!(named(&mut user, "ledger"), [2]);
    assert_eq!(named(&mut user, "fix the"), [1, 2, 3]);
    let _second = FakeSession::start(&scratch, &sid(3));
    assert_eq!(named(&mut user, "ledger"), [2, 3]);
}

#[test]
fn a_title_is_found_behind_any_number_of_newer_ones_and_each_change_counts_at_once() {
    let scratch = Scratch::new();
    let old = scratch.transcript(&sid(1));
    age(&old.add([prompt("the old one"), title("deploy")]).append(filler(2 << 20)).path, 9);
    for number in 100..1200 {
        scratch.transcript(&sid(number)).add([prompt(&format!("please deploy build {number}"))]);
    }
    let broker = scratch.serve();
    let mut user = broker.user();
    assert_eq!(named(&mut user, "deploy"), [1]);
    scratch.run(&["kill", "please"]).fails(2, "names 1100 sessions");
    for round in 0..20 {
        let twin =
            scratch.write(format!(".claude/projects/new-{round}/{}.jsonl", sid(2)), lines([title("deploy")]));
        assert_eq!(named(&mut user, "deploy"), [1, 2]);
        let twin = Transcript { sid: sid(2), path: twin };
        twin.add([title("renamed")]);
        assert_eq!((named(&mut user, "deploy"), named(&mut user, "renamed")), (vec![1], vec![2]));
        twin.delete();
        assert!(named(&mut user, "renamed").is_empty());
    }
}

#[test]
fn with_a_home_away_only_an_id_names_a_session() {
    let scratch = Scratch::new();
    scratch.transcript(&sid(1)).add([title("deploy")]);
    scratch.write(format!("work/projects/p/{}.jsonl", sid(2)), lines([title("other")]));
    let _broker = scratch.serve_with(&["--config-home", ".claude", "--config-home", "work"]);
    scratch.run(&["tail", "deploy"]).ok();
    std::fs::rename(scratch.home.join("work"), scratch.home.join("gone")).unwrap();
    scratch.run(&["kill", "deploy"]).fails(4, &sid(1));
    scratch.run(&["tail", "00000001"]).ok();
}
