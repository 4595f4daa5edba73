//! Conversations that real versions of Claude Code wrote, and a real one that takes over.

use std::path::PathBuf;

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
fn recorded_sessions_show_no_markup() {
    check_conversations(&recordings());
}

#[test]
#[ignore = "needs ../shared"]
fn outside_data_sessions_show_no_markup_and_open_on_a_tenth_of_their_bytes() {
    let mut homes = folders_in(&shared("harness/samples"));
    homes.push(shared("public-transcripts/home"));
    let (raw_bytes, moved_bytes) = check_conversations(&homes);
    assert!(moved_bytes * 10 <= raw_bytes, "{moved_bytes} of {raw_bytes}");
}

/// Returns the size of the transcripts, and how many bytes it took to open them.
fn check_conversations(homes: &[PathBuf]) -> (u64, u64) {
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
                // Only one scenario goes back, to before these words.
                "rewind" => bodies.iter().any(|body| body["text"] == "Drop the orders table"),
                _ => true,
            };
            assert!(is_right, "{}: {body}", hit["file"]);
        }
    }
    assert!(raw_bytes > 0, "no session was found");
    (raw_bytes, moved_bytes)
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
