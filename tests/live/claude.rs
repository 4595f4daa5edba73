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
        &[&shared[..], &env, &["--", "--allowedTools", "mcp__ccmsg"]].concat(),
    );
    claude.say("go live");
    claude.tmux.shows("Standing by.");
    assert_eq!(bed.live(&["status", "--json"]).json()["session"]["sid"], claude.sid);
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
    let new_page = PAGE.replace("<h1>", "<h1 style=\"color: red\">");
    let hash = bed.person.snapshot("index.html")["sha256"].take();
    let variant = json!({
        "label": "Red", "dom_preview_ops": [{"type": "setStyle", "prop": "color", "value": "red"}],
        "candidate_source_patch": {"summary": "A red heading", "files": [{"path": "index.html", "content": new_page}]},
        "base_files": [{"path": "index.html", "sha256": hash}],
    });
    let _claude = attached(&bed, "live_submit_web", json!([variant]));
    let shown = bed.live(&["tweak", "index.html", "h1", "Make it red", "--timeout", "60"]).ok();
    assert!(shown.contains("+<h1 style=\"color: red\">Shop</h1>"), "{shown}");
    // The script cannot fill in a list, so this shows that the model had the hash to copy.
    let told = |line: &str| line.contains("Welcome.") && line.contains(hash.as_str().unwrap());
    assert!(prompts(&bed).lines().any(|line| told(line) && !line.contains("A red heading")));
    assert_eq!(bed.read("index.html"), PAGE);
    bed.live(&["accept"]).ok();
    assert_eq!([bed.read("index.html"), bed.read("style.css"), bed.read("doc.md")], [&new_page, STYLE, DOC]);
}
