//! A real Claude Code, with scripted tool calls.

use std::{fs, path::Path};

use crate::bed::*;

/// Starts a session that has attached and gone idle. Once woken, it polls and then makes `call`.
fn attached(bed: &Bed, tool: &str, variants: Value) -> Claude {
    let ids = json!({"live_request_id": "{{(lr_[0-9a-f]{16})}}", "preview_id": "{{(pv_[0-9a-f]{16})}}"});
    let script = json!({
        "go live": [{"tool": "mcp__ccmsg__live_attach"}, {"text": "Standing by."}],
        "ccmsg: live request": [
            {"tool": "mcp__ccmsg__live_poll"},
            {"tool": format!("mcp__ccmsg__{tool}"), "input": with(ids, json!({"variants": variants}))},
            {"text": "Proposed."},
        ],
    });
    let claude = started(bed, script, &[]);
    claude.tmux.shows("Standing by.");
    assert_eq!(bed.live(&["status", "--json"]).json()["session"]["sid"], claude.sid);
    claude
}

/// A session with the ccmsg tools that has been told to go live. `options` go to Claude Code.
fn started(bed: &Bed, script: Value, options: &[&str]) -> Claude {
    // What `claude mcp add --scope user ccmsg -- ccmsg mcp` writes.
    let server = json!({"type": "stdio", "command": "ccmsg", "args": ["mcp"], "env": {}});
    bed.scratch.write(".claude/.claude.json", json!({"mcpServers": {"ccmsg": server}}).to_string());
    let programs = Path::new(env!("CARGO_BIN_EXE_ccmsg")).parent().unwrap().to_str().unwrap();
    let [state, requests] = [bed.scratch.state(""), bed.scratch.home.join("requests.jsonl")];
    let (state, requests) = (state.to_str().unwrap(), requests.to_str().unwrap());
    let path = format!("PATH={programs}:/opt/claude-code/node_modules/.bin:/usr/bin:/bin");
    let shared = ["--share", programs, "--share", state, "--requests", requests];
    let env = ["--env", &path, "--env", &format!("CCMSG_STATE_DIR={state}")];
    let claude = Claude::start(
        &bed.scratch,
        script,
        &[&shared[..], &env, &["--", "--allowedTools", "mcp__ccmsg"], options].concat(),
    );
    claude.say("go live");
    claude
}

/// Everything that the model was sent.
fn prompts(bed: &Bed) -> String {
    fs::read_to_string(bed.scratch.home.join("requests.jsonl")).unwrap()
}

#[test]
#[ignore = "needs Claude Code and tmux"]
fn it_is_woken_and_proposes_and_an_accept_changes_exactly_that_block() {
    let bed = Bed::new();
    let claude = attached(&bed, "live_submit_markdown", variants());
    let shown = bed.live(&["ask", "doc.md", "2", "Make it warmer", "--timeout", "60"]).ok();
    assert!(shown.contains("-We sell things.\n+We *love* tea.\n"), "{shown}");
    assert!(prompts(&bed).contains("Make it warmer") && prompts(&bed).contains("We sell things."));
    assert_eq!(bed.read("doc.md"), DOC);
    bed.live(&["accept", "2"]).ok();
    assert_eq!(bed.read("doc.md"), doc_with("We *love* tea."));

    claude.tmux.shows("Proposed.");
    claude.say("/clear");
    bed.view_when(|view| view["session"]["sid"] != claude.sid);
    bed.live(&["ask", "doc.md", "2", "Make it short", "--timeout", "60"]).ok();
    bed.live(&["accept", "1"]).ok();
    assert_eq!(bed.read("doc.md"), doc_with("We sell."));
}

#[test]
#[ignore = "needs Claude Code and tmux"]
fn it_is_woken_and_proposes_a_tweak_and_an_accept_changes_exactly_that_page() {
    let mut bed = Bed::new();
    let page = format!("{}{PAGE}", "<p class=\"long\">Filler.</p>\n".repeat(4000));
    bed.write("index.html", &page);
    let hash = bed.person.snapshot("index.html")["sha256"].take();
    let edits = json!([{"old_text": "<h1>", "new_text": "<h1 style=\"color: red\">"}]);
    let variant = json!({
        "label": "Red", "dom_preview_ops": [{"type": "setStyle", "prop": "color", "value": "red"}],
        "candidate_source_patch": {"summary": "A red heading", "files": [{"path": "index.html", "edits": edits}]},
        "base_files": [{"path": "index.html", "sha256": hash}],
    });
    assert!(variant.to_string().len() < 1000 && page.len() > 100_000);
    let _claude = attached(&bed, "live_submit_web", json!([variant]));
    let shown = bed.live(&["tweak", "index.html", "h1", "Make it red", "--timeout", "60"]).ok();
    assert!(shown.contains("+<h1 style=\"color: red\">Shop</h1>"), "{shown}");
    // The script cannot fill in a list, so this shows that the model had the hash to copy.
    let told = |line: &str| line.contains("Welcome.") && line.contains(hash.as_str().unwrap());
    assert!(prompts(&bed).lines().any(|line| told(line) && !line.contains("A red heading")));
    assert_eq!(bed.read("index.html"), page);
    bed.live(&["accept"]).ok();
    let new_page = page.replace("<h1>", "<h1 style=\"color: red\">");
    assert_eq!([bed.read("index.html"), bed.read("style.css"), bed.read("doc.md")], [&new_page, STYLE, DOC]);
}

#[test]
#[ignore = "needs Claude Code and tmux"]
fn one_that_refuses_messages_is_told_to_poll_and_gets_long_files_in_whole_parts() {
    let mut bed = Bed::new();
    bed.write("plain.css", "a{color:red}".repeat(9000));
    bed.write("wide.md", "緑茶を売っています。\n\n".repeat(9000));
    let read = |path| json!({"tool": "mcp__ccmsg__live_snapshot", "input": {"path": path}});
    let script = json!({
        "go live": [{"tool": "mcp__ccmsg__live_attach"}, read("plain.css"), read("wide.md"), {"text": "Stopping."}],
    });
    let claude = started(&bed, script, &["--settings", r#"{"crossSessionInbound": "refuse"}"#]);
    claude.tmux.shows("Stopping.");
    let prompts = prompts(&bed);
    assert!(prompts.contains("you must keep polling") && !prompts.contains("End your turn. A message"));
    let last = prompts.lines().rfind(|line| line.contains("next_offset")).unwrap();
    assert!(last.matches("a{color:red}").count() > 2500 && last.matches("paragraph").count() > 200);

    bed.person.ask();
    let view = bed.view_when(|view| view["requests"][0]["message"].is_string());
    assert!(view["requests"][0]["message"].to_string().contains("crossSessionInbound"), "{view}");
}
