//! `ccmsg live`.

use crate::bed::*;

#[track_caller]
fn has(output: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| output.contains(part)), "expected {parts:?} in:\n{output}");
}

#[test]
fn a_person_lists_asks_compares_steers_accepts_and_reverts() {
    let bed = Bed::new();
    has(&bed.live(&[]).ok(), &["no agent is attached"]);
    let mut agent = bed.agent();
    has(&bed.live(&["blocks", "doc.md"]).ok(), &["\n2  b", "paragraph", "We sell things."]);
    agent.propose(&bed.live(&["ask", "doc.md", "2", "make", "it", "short", "--json"]).json());
    has(&bed.live(&["status"]).ok(), &["Bot (session 00000001) is attached", "ready", "make it short"]);
    has(&bed.live(&["show"]).ok(), &["1. Short\n-We sell things.\n+We sell.\n", "2. Warm\n"]);

    let steered = bed.live(&["steer", "warmer", "--from", "2", "--json"]).json();
    assert_eq!(agent.hear(&steered)["earlier"]["variant_id"], "v2");
    agent.propose(&steered);
    bed.live(&["accept"]).fails(2, "from 1 to 2");
    bed.live(&["accept", "3"]).fails(2, "no variant 3");
    has(&bed.live(&["accept", "2"]).ok(), &["Wrote Warm to doc.md."]);
    assert_eq!(bed.read("doc.md"), doc_with("We *love* tea."));
    let history = bed.live(&["history", "doc.md", "--diff"]).ok();
    has(&history, &["you accepted \"Warm\" from Bot", "warmer", "-We sell things.\n+We *love* tea.\n"]);

    let undone = bed.live(&["revert", "--json"]).json();
    assert_eq!(bed.read("doc.md"), DOC);
    bed.live(&["revert"]).fails(1, "left to undo");
    bed.live(&["revert", undone["edit_id"].as_str().unwrap()]).ok();
    assert_eq!(bed.read("doc.md"), doc_with("We *love* tea."));
    bed.live(&["revert"]).ok();
    assert_eq!(bed.read("doc.md"), DOC);
}

#[test]
fn reverting_a_file_steps_back_through_its_edits() {
    let mut bed = Bed::new();
    bed.person.ok("live_commit", appending("a", 0, "One."));
    bed.person.ok("live_commit", appending("b", 1, "Two."));
    for left in ["\nOne.\n", ""] {
        bed.live(&["revert", "doc.md"]).ok();
        assert_eq!(bed.read("doc.md"), format!("{DOC}{left}"));
    }
    bed.live(&["revert", "doc.md"]).fails(1, "left to undo");
    let undo = bed.person.history("doc.md")[0]["edit_id"].take();
    bed.person.ok("live_revert", json!({"edit_id": undo}));
    bed.live(&["revert", "doc.md"]).ok();
    assert_eq!(bed.read("doc.md"), DOC);
    has(&bed.live(&["history", "doc.md", "-n", "1"]).err, &["--before ed_"]);
}

#[test]
fn asking_can_wait_for_the_variants_even_through_a_restart() {
    let mut bed = Bed::new();
    let mut asking =
        Child::spawn(&mut bed.ccmsg_in("shop", &["live", "ask", "doc.md", "2", "shorten", "--wait"]));
    asking.until("Asked about We sell things.");
    bed.restart();
    let asked = bed.broker.value("live:shop")["requests"][0].take();
    bed.agent().propose(&asked);
    asking.until("+We *love* tea.");
    assert!(asking.wait().success());
}

#[test]
fn a_wait_that_brings_no_variants_says_why() {
    let bed = Bed::new();
    bed.live(&["show"]).fails(1, "nothing was asked");
    let ran = bed.live(&["ask", "doc.md", "1", "shorten", "--timeout", "0.1"]);
    has(&ran.err, &["No agent is attached"]);
    ran.fails(1, "stays open");
    bed.live(&["show"]).fails(1, "the request is pending");
    bed.live(&["ask", "doc.md", "2", "shorten"]).fails(4, "ccmsg live discard");
    let asked = bed.broker.value("live:shop")["requests"][0].take();
    bed.agent()
        .ok("live_reply", with(ids(&asked), json!({"status": "error", "message": "Too short already"})));
    bed.live(&["show", "--wait"]).fails(1, "Too short already");
}

#[test]
fn the_default_preview_is_the_latest_and_never_an_older_one() {
    let mut bed = Bed::new();
    let (mut agent, older) = (bed.agent(), bed.person.ask());
    agent.propose(&older);
    agent.propose(&bed.person.ask());
    bed.live(&["discard"]).ok();
    bed.live(&["accept", "1"]).fails(4, "discarded");
    let id = older["preview_id"].as_str().unwrap();
    has(&bed.live(&["show", "-p", &id[..12]]).ok(), &[&format!("accept NUMBER -p {id}")]);
    bed.write("doc.md", doc_with("Edited."));
    has(&bed.live(&["show", "-p", id]).ok(), &["The file has changed"]);
    bed.live(&["accept", "v1", "-p", id]).fails(4, "base_drift");
}

#[test]
fn paths_are_as_typed_from_the_working_directory_and_blocks_go_by_number_or_ref() {
    let mut bed = Bed::new();
    bed.write("guide/intro.md", "Intro.\n");
    let paragraph = bed.person.snapshot("doc.md")["blocks"][1]["ref"].as_str().unwrap().to_owned();
    let live = |dir, args: &[&str]| Ran::of(bed.ccmsg_in(dir, &["live"]).args(args));
    let absolute = bed.path("guide/intro.md");
    for (dir, path) in
        [("shop/guide", "./intro.md"), ("", "shop/guide/intro.md"), ("lab", absolute.to_str().unwrap())]
    {
        assert_eq!(live(dir, &["blocks", path, "--json"]).json()["path"], "guide/intro.md");
    }
    for (dir, path, block) in
        [("shop/guide", "../doc.md", &paragraph[..]), ("", "shop/doc.md", &paragraph[..6])]
    {
        has(&live(dir, &["ask", path, block, "shorten"]).ok(), &["We sell things."]);
        has(&live("shop/guide", &["status"]).ok(), &["../doc.md"]);
        live("", &["discard", "-w", "shop"]).ok();
    }
    has(&live("", &["ask", "shop/doc.md", "1", "shorten"]).ok(), &["`ccmsg live -w shop show --wait`"]);

    for block in ["0", "4", "b"] {
        live("shop", &["ask", "doc.md", block, "shorten"]).fails(1, "3 blocks");
    }
    live("shop/guide", &["blocks", "doc.md"]).fails(1, "there is no file");
    live("shop", &["blocks", "../broker.log"]).fails(2, "outside the workspace");
    live("shop", &["blocks", "index.html"]).fails(2, "tweak");
    live("shop", &["history", "doc.md"]).fails(1, "no edits");
    live("", &["status"]).fails(1, "ccmsg workspace add");
    Scratch::new().run(&["live"]).fails(3, "ccmsg serve");
}

#[test]
fn a_tweak_is_asked_by_selector_and_shown_as_a_diff_of_each_file() {
    let bed = Bed::new();
    let mut agent = bed.agent();
    let asked = bed.live(&["tweak", "index.html", "h1", "make it red", "--json"]).json();
    assert_eq!(agent.hear(&asked)["element"]["selector"], "h1");
    let look = json!({"label": "Look", "dom_preview_ops": [{"type": "addClass", "value": "big"}]});
    let mut red = agent.red_variant();
    red["candidate_source_patch"]["files"][1]["content"] = json!(STYLE.replace('\n', "\r\n"));
    agent.ok("live_submit_web", with(ids(&asked), json!({"variants": [red, look]})));
    let shown = bed.live(&["show"]).ok();
    has(&shown, &["-<h1>Shop</h1>\n+<h1 class=red>Shop</h1>\n", "css/red.css (new)", "Line ends change"]);
    has(&shown, &["addClass big\nVisual only"]);
    bed.live(&["accept", "2"]).fails(4, "visual only");
    has(&bed.live(&["accept", "1"]).ok(), &["index.html, style.css, css/red.css"]);
    assert_eq!(bed.read("index.html"), red_files()[0].1);
}

#[test]
fn text_from_documents_and_agents_cannot_drive_the_terminal() {
    let mut bed = Bed::new();
    let hostile = "x\u{1b}]0;title\u{7}\u{9b}2J\u{202e}";
    bed.write("doc.md", doc_with(hostile));
    let (mut agent, asked) = (bed.agent(), bed.person.ask());
    agent.ok("live_attach", json!({"agent_name": hostile}));
    let variant = json!({"label": hostile, "markdown": format!("{hostile}!")});
    agent.ok("live_submit_markdown", with(ids(&asked), json!({"variants": [variant, variant]})));
    let commands: [&[&str]; 6] = [
        &["blocks", "doc.md"],
        &["blocks", "doc.md", "--full"],
        &["status"],
        &["show"],
        &["accept", "1"],
        &["history", "doc.md", "--diff"],
    ];
    for args in commands {
        let output = Ran::of(bed.ccmsg_in("shop", &["live"]).args(args).env("CLICOLOR_FORCE", "1")).ok();
        assert!(output.contains("x␛]0;") && !output.contains(['\u{7}', '\u{9b}', '\u{202e}']), "{output:?}");
    }
}
