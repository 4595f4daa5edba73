//! Patches made of exact edits, and the history of a whole workspace.

use ccmsg_live::Live;
use ccmsg_protocol::ErrorCode::*;
use serde_json::{Value, json};

use crate::bed::*;

const STYLE: &str = "h1 {\n  color: black;\n}\np {\n  color: black;\n}\n";

fn editing(bed: &Bed, edits: &[(&str, &str)]) -> Value {
    let edits: Vec<_> = edits.iter().map(|(old, new)| json!({"old_text": old, "new_text": new})).collect();
    json!({
        "candidate_source_patch": {"summary": "Red", "files": [{"path": "a.css", "edits": edits}]},
        "base_files": [{"path": "a.css", "sha256": sha256(&bed.read("a.css"))}],
    })
}

#[test]
fn edits_apply_to_the_base_in_any_order_and_with_its_line_ends() {
    let edits = [("p {\n  color: black", "p {\n  color: 赤"), ("h1 {", "h1,\np {")];
    let expected = "h1,\np {\n  color: black;\n}\np {\n  color: 赤;\n}\n";
    for saved in [str::to_owned, |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
        let bed = Bed::new();
        bed.write("a.css", saved(STYLE));
        let ids = bed.ready_web(editing(&bed, &edits));
        assert_eq!(
            bed.call(Live::preview_read, ids.clone()).unwrap()["files"][0]["content"],
            saved(expected)
        );
        assert_eq!(bed.read("a.css"), saved(STYLE));
        let edit = bed.resolve(&ids, "accept").unwrap();
        assert_eq!(bed.read("a.css"), saved(expected));
        bed.revert(&edit).unwrap();
        assert_eq!(bed.read("a.css"), saved(STYLE));
    }
}

#[test]
fn an_edit_that_does_not_name_one_place_is_refused_with_what_to_do() {
    let bed = Bed::new();
    bed.write("a.css", format!("{STYLE}aaa"));
    let ids = bed.tweak().unwrap();
    for (edits, saying) in [
        (&[("color: black", "")][..], "at lines 2, 5; add the text around"),
        (&[("aa", "")], "more than one place"),
        (&[("p {\ncolor", "")], "it begins like line 4"),
        (&[("h1", "h2"), ("h3", "")], "edits/1` does not fit a.css: `old_text` is not in the file"),
        (&[("", "x")], "is empty"),
        (&[("h1 {", ""), ("1 {\n", "")], "overlaps"),
        (&[], "either `edits` or `content`"),
    ] {
        let refusal = bed.propose_web(&ids, editing(&bed, edits)).unwrap_err();
        assert!(refusal.code == InvalidArgs && refusal.msg.contains(saying), "{refusal}");
    }
    let outdated = editing(&bed, &[("h1", "h2")]);
    bed.write("a.css", STYLE);
    refused(bed.propose_web(&ids, outdated), BaseDrift);
    bed.propose_web(&ids, editing(&bed, &[("h1", "h2")])).unwrap();
    bed.write("a.css", format!("{STYLE}/* mine */"));
    refused(bed.resolve(&ids, "accept"), BaseDrift);
}

#[test]
fn the_workspaces_history_pages_by_whole_edits_and_gives_each_uncut() {
    let bed = Bed::new();
    let long = "word ".repeat(2000) + "end";
    let first = bed.commit(bed.op("append", 0, &long)).unwrap();
    let ids = bed.ready_web(bed.patch(&[("a.css", "a{}"), ("b.css", "b{}")]));
    let patch = bed.resolve(&ids, "accept").unwrap();
    assert_eq!(bed.view()["last_edit_id"], patch["edit_id"]);

    let history = |args| bed.call(Live::history, args).unwrap();
    let page = history(json!({"limit": 1}));
    assert_eq!(
        json!([page["edits"][0]["path"], page["edits"][1]["path"], page["more"]]),
        json!(["a.css", "b.css", true])
    );
    let older = history(json!({"before": patch["edit_id"]}));
    assert_eq!(json!([older["edits"][0]["truncated"], older["more"]]), json!([true, false]));
    assert_eq!(history(json!({"edit_id": first["edit_id"]}))["edits"][0]["changes"][0]["after"], long);
    assert_eq!(history(json!({"workspace": "other"}))["edits"], json!([]));
    refused(bed.call(Live::history, json!({"workspace": "other", "edit_id": first["edit_id"]})), NotFound);
}
