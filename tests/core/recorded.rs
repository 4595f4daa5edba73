//! Transcripts that real versions of Claude Code wrote.

use std::{fs, os::unix::fs::symlink, path::Path};

use crate::support::*;

/// Fields of a status on which the samples are silent.
const NOT_STATED: [&str; 6] = ["sid", "state", "title", "cwd", "continued_in", "display_states"];

/// Copies a folder, with `home` in place of the home folder that it was recorded in.
fn copy_with_home(from: &Path, to: &Path, home: &str) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap() {
        let path = entry.unwrap().path();
        let copy = to.join(path.file_name().unwrap());
        if path.is_symlink() {
            symlink(path.read_link().unwrap(), copy).unwrap();
        } else if path.is_dir() {
            copy_with_home(&path, &copy, home);
        } else {
            fs::write(copy, fs::read_to_string(&path).unwrap().replace("/home/dev", home)).unwrap();
        }
    }
}

/// Drops the keys that a sample does not state, and sorts every list but the phases.
fn comparable(value: &mut Value, path: &str, ignored: &Value) {
    match value {
        Value::Object(fields) => {
            for (below, keys) in ignored.as_object().unwrap() {
                fields.retain(|key, _| {
                    !(path.starts_with(&format!(".{below}"))
                        && keys.as_array().unwrap().contains(&json!(key)))
                });
            }
            fields.iter_mut().for_each(|(key, field)| comparable(field, &format!("{path}.{key}"), ignored));
        }
        Value::Array(items) => {
            items.iter_mut().for_each(|item| comparable(item, path, ignored));
            if !path.ends_with(".phases") {
                items.sort_by_key(Value::to_string);
            }
        }
        _ => {}
    }
}

#[test]
fn recorded_sessions_give_their_expected_values() {
    for home in recordings() {
        check_sample(&home);
    }
}

#[test]
#[ignore = "needs ../shared"]
fn outside_data_every_sample_gives_its_expected_values() {
    for home in folders_in(&shared("harness/samples")) {
        check_sample(&home);
    }
}

/// Holds a config home to its `expected.json`, which the scenario wrote without reading a transcript as ccmsg does.
fn check_sample(sample: &Path) {
    let scratch = Scratch::new();
    let own_home = scratch.config_home().join("home-dev");
    copy_with_home(sample, &scratch.config_home(), own_home.to_str().unwrap());
    let expected = fs::read(scratch.config_home().join("expected.json")).unwrap();
    let expected: Value = serde_json::from_slice(&expected).unwrap();
    let broker = scratch.serve();
    let mut user = broker.user();
    println!("{}", sample.display());
    for session in expected["sessions"].as_array().unwrap() {
        check_session(&mut user, session, &expected["not_compared"]);
    }
    for search in expected["searches"].as_array().unwrap() {
        let mut sids = pluck(&user.ok("session_search", search["args"].clone())["hits"], "sid");
        comparable(&mut sids, "", &json!({}));
        assert_eq!(sids, search["sids"], "{search}");
    }
}

fn check_session(user: &mut Peer, session: &Value, not_compared: &Value) {
    let sid = session["sid"].as_str().unwrap();
    let skipped = session["not_compared"].as_array().unwrap();
    let is_stated = |key: &str| !NOT_STATED.contains(&key) && !skipped.contains(&json!(key));
    let mut pair = [user.subscribe(&format!("session_status:{sid}")), session["session_status"].clone()];
    for status in &mut pair {
        status.as_object_mut().unwrap().retain(|key, _| is_stated(key));
        comparable(status, "", not_compared);
    }
    assert_eq!(pair[0], pair[1], "{sid}");

    let mut origin = user.ok("session_fork_origin", json!({"sid": sid}))["origin"].take();
    if let Some(origin) = origin.as_object_mut() {
        origin.remove("seam_offset");
    }
    assert_eq!(origin, session["fork_origin"], "{sid}");
    let hit = &user.ok("session_search", json!({"sid": sid}))["hits"][0];
    assert_eq!((&hit["title"], &hit["cwd"]), (&session["title"], &session["cwd"]));
    assert!(user.ok("session_dump_write", json!({"sid": sid}))["entries"].as_u64() > Some(0));
}

#[test]
#[ignore = "needs ../shared"]
fn outside_data_every_public_transcript_folds_and_pages_back_byte_for_byte() {
    let (scratch, home) = (Scratch::new(), shared("public-transcripts/home"));
    let broker = scratch.serve_with(&["--config-home", home.to_str().unwrap()]);
    let mut user = broker.user();
    let hits = user.ok("session_search", json!({}))["hits"].take();
    assert_eq!(hits.as_array().unwrap().len(), 42);
    for hit in hits.as_array().unwrap() {
        let (sid, text) =
            (hit["sid"].as_str().unwrap(), fs::read_to_string(hit["file"].as_str().unwrap()).unwrap());
        let complete = &text[..text.rfind('\n').map_or(0, |last| last + 1)];
        assert!(user.page_back(sid, 50_000) == complete, "{sid}");

        // An independent reading of the last reply's size.
        let records = complete
            .lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap())
            .filter(|it| it["isSidechain"] != true);
        let tokens = records.fold(None, |last, it| {
            let usage = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"]
                .map(|name| it["message"]["usage"][name].as_u64());
            Some(usage.iter().flatten().sum::<u64>())
                .filter(|sum| *sum > 0)
                .or(last)
                .filter(|_| it["subtype"] != "compact_boundary")
        });
        assert_eq!(
            user.subscribe(&format!("session_status:{sid}"))["context"]["tokens"].as_u64(),
            tokens,
            "{sid}"
        );
        scratch.run(&["tail", sid, "--all"]).ok();
    }
}
