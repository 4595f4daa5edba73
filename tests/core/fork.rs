//! Where a fork came from.

use std::fs;

use crate::support::{records::*, *};

fn turn(version: &str) -> Vec<Value> {
    [prompt("q"), reply("a")].map(|record| with(record, json!({"version": version}))).to_vec()
}

/// Replies say which session first made them.
fn copied(records: &[Value], from: u32) -> Vec<Value> {
    let mark = |it: &Value| {
        if it["type"] == "assistant" {
            with(json!({"requestSessionId": sid(from)}), it.clone())
        } else {
            it.clone()
        }
    };
    records.iter().map(mark).collect()
}

/// Writes sessions 1, 2, … with rising birth times, and returns each one's ancestor and count.
fn origins(scratch: &Scratch, sessions: &[Vec<Value>]) -> Value {
    let born =
        |file: &Transcript| fs::metadata(&file.path).and_then(|it| it.created().or(it.modified())).unwrap();
    for (number, records) in (1..).zip(sessions) {
        let file = scratch.transcript(&sid(number));
        eventually("the file system's clock to tick", || {
            let _ = fs::remove_file(&file.path);
            (born(file.add(records.clone())) > born(&scratch.transcript(&sid(number.max(2) - 1)))
                || number == 1)
                .then_some(())
        });
    }
    let broker = scratch.serve();
    let origin = |(number, records): (u32, &Vec<Value>)| {
        let origin = broker.user().ok("session_fork_origin", json!({"sid": sid(number)}))["origin"].take();
        let Some(copied) = origin["copied"].as_u64() else { return Value::Null };
        assert_eq!(
            origin["boundary_uuid"],
            records.iter().filter(|it| it["uuid"].is_string()).nth(copied as usize - 1).unwrap()["uuid"]
        );
        json!([origin["sid"].as_str().unwrap()[..8].parse::<u32>().unwrap(), copied])
    };
    (1..).zip(sessions).map(origin).collect()
}

#[test]
fn forks_of_forks_of_compacted_sessions_and_of_sessions_with_no_turn() {
    let new = || turn("2.1.328");
    let root = [new(), vec![record("system", json!({"subtype": "compact_boundary"}))], new()].concat();
    let of_compacted =
        [vec![title("t")], copied(&[&root[2..3], &root[1..2], &root[3..]].concat(), 1), new()].concat();
    let silent = [copied(&of_compacted, 2), vec![injected("<command-name>/rename")]].concat();
    let of_silent = [silent.clone(), new()].concat();
    let cousin = [copied(&root, 1), new()].concat();
    let scratch = Scratch::new();
    assert_eq!(
        origins(&scratch, &[root, of_compacted, silent, of_silent, cousin, new()]),
        json!([null, [1, 4], [2, 6], [3, 7], [1, 5], null])
    );

    fs::remove_file(scratch.transcript(&sid(1)).path).unwrap();
    let _broker = scratch.serve();
    scratch.run(&["origin", "00000005"]).fails(1, "no fork");
    assert!(scratch.run(&["origin", "00000003"]).ok().contains(&sid(2)));
}

#[test]
fn without_marks_the_older_file_with_the_longest_run_is_the_ancestor() {
    let root = turn("2.0.0");
    let fork = [root.clone(), turn("2.0.0")].concat();
    let of_fork = [fork.clone(), turn("2.0.0")].concat();
    assert_eq!(origins(&Scratch::new(), &[root, fork, of_fork]), json!([null, [1, 2], [2, 4]]));
}
