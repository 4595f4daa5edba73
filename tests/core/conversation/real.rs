//! Conversations that real versions of Claude Code wrote, and a real one that takes over.

use std::fs;

use super::*;

/// Words that only Claude Code's own markup and advice contain.
const MARKUP: [&str; 9] = [
    "<command-",
    "<local-command-",
    "<bash-",
    "<ide_",
    "<pasted_content",
    "<task-notification",
    "<teammate-message",
    "[Request interrupted",
    "[Workflow harness",
];

#[test]
#[ignore = "needs ../shared"]
fn real_sessions_show_no_markup_and_open_on_a_tenth_of_their_bytes() {
    let samples = fs::read_dir(shared("harness/samples")).unwrap().map(|sample| sample.unwrap().path());
    let homes: Vec<_> =
        samples.filter(|home| home.is_dir()).chain([shared("public-transcripts/home")]).collect();
    let scratch = Scratch::new();
    let options: Vec<&str> =
        homes.iter().flat_map(|home| ["--config-home", home.to_str().unwrap()]).collect();
    let broker = scratch.serve_with(&options);
    let mut user = broker.user();
    let (mut raw_bytes, mut moved_bytes) = (0, 0);
    for hit in user.ok("session_search", json!({}))["hits"].as_array().unwrap() {
        let opened = read(&mut user, json!({"sid": hit["sid"]}));
        raw_bytes += opened["size"].as_u64().unwrap();
        moved_bytes += opened.to_string().len() as u64;

        let all = read(&mut user, json!({"sid": hit["sid"], "after": 0, "limit": 2000}));
        assert_eq!(all["end"], all["size"]);
        let bodies = pluck(&all["entries"], "body");
        let bodies = bodies.as_array().unwrap();
        for body in bodies {
            let text = body["text"].as_str().unwrap_or_default().trim_start();
            let is_right = match body["kind"].as_str().unwrap() {
                "prompt" | "message" | "output" => !MARKUP.iter().any(|markup| text.starts_with(markup)),
                "result" => {
                    let has_call = bodies.iter().any(|call| call["id"] == body["call_id"]);
                    body["call"].is_object() == has_call && !text.starts_with("<tool_use_error>")
                }
                // Nobody went back in any of these.
                kind => kind != "rewind",
            };
            assert!(is_right, "{}: {body}", hit["file"]);
        }
    }
    println!("opening moved {moved_bytes} of {raw_bytes} bytes");
    assert!(moved_bytes * 10 <= raw_bytes, "{moved_bytes} of {raw_bytes}");
}

#[test]
#[ignore = "needs Claude Code and tmux"]
fn a_successor_reads_its_hand_off_without_asking() {
    let scratch = Scratch::new();
    scratch.write(".claude/settings.json", json!({"permissions": {"defaultMode": "default"}}).to_string());
    scratch.transcript(&sid(1)).add([prompt("Build a birch shelf")]);
    let broker = scratch.serve();
    let file = scratch.run(&["dump", "00000001"]).ok().trim().to_owned();

    let script =
        json!({"and carry on": [{"tool": "Read", "input": {"file_path": file}}, {"text": "Carrying on."}]});
    let dumps = scratch.state("dumps");
    let (request, rule) = (format!("Read {file} and carry on"), format!("Read(/{file})"));
    let claude = Claude::start(
        &scratch,
        script,
        &["--share", dumps.to_str().unwrap(), "--", &request, "--allowedTools", &rule],
    );
    claude.tmux.shows("Carrying on.");
    let mut user = broker.user();
    eventually("the hand-off in the successor's conversation", || {
        let page = user.call("conversation_read", json!({"sid": claude.sid, "whole": true}));
        page.to_string().contains("> Build a birch shelf").then_some(())
    });
}
