//! Revisions, direct edits, reverts and history.

use std::{fs, os::unix::fs::PermissionsExt};

use ccmsg_live::{Live, limits};
use ccmsg_protocol::ErrorCode::*;
use serde_json::json;

use crate::bed::*;

#[test]
fn only_a_change_of_content_raises_the_revision() {
    let bed = Bed::new();
    assert_eq!(bed.commit(bed.op("replace", 1, "First.")).unwrap()["revision"], 0);
    assert!(bed.has_news());
    bed.write("doc.md", DOC);
    assert!(!bed.has_news());

    bed.write("doc.md", DOC.replace("First", "Fjrst"));
    assert!(bed.has_news());
    assert_eq!(bed.view()["documents"], json!([{"path": "doc.md", "revision": 1}]));
    assert_eq!(bed.live.watched_paths(&name("main")), [bed.path("doc.md").canonicalize().unwrap()]);
    fs::remove_file(bed.path("doc.md")).unwrap();
    assert!(bed.has_news());
    refused(bed.snapshot("doc.md"), NotFound);
}

#[test]
fn a_commit_keeps_the_bom_line_ends_front_matter_and_mode() {
    let bed = Bed::new();
    bed.write("doc.md", "\u{feff}---\r\na: 1\r\n---\r\nمرحبا\r\n\r\nLast");
    fs::set_permissions(bed.path("doc.md"), fs::Permissions::from_mode(0o640)).unwrap();
    let snapshot = bed.snapshot("doc.md").unwrap();
    assert_eq!(snapshot["front_matter"], "---\r\na: 1\r\n---");
    assert_eq!(snapshot["blocks"][0]["markdown"], "مرحبا");
    bed.commit(bed.op("replace", 0, "a\nb")).unwrap();
    assert_eq!(bed.read("doc.md"), "\u{feff}---\r\na: 1\r\n---\r\na\r\nb\r\n\r\nLast");
    assert_eq!(fs::metadata(bed.path("doc.md")).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn an_empty_document_has_blocks_and_a_page_has_content() {
    let bed = Bed::new();
    bed.write("empty.md", "");
    assert_eq!(bed.snapshot("empty.md").unwrap()["blocks"], json!([]));
    let page = bed.snapshot("page.html").unwrap();
    assert_eq!((page.get("blocks"), &page["content"]), (None, &json!(PAGE)));
}

#[test]
fn a_batch_applies_whole_or_not_at_all() {
    let bed = Bed::new();
    let mut args = bed.op("replace", 1, "New.");
    args["ops"].as_array_mut().unwrap().push(json!({"type": "block.delete", "ref": "b0"}));
    refused(bed.commit(args), BlockNotFound);
    refused(bed.commit(bed.op("replace", 1, "<!-- open")), InvalidArgs);
    assert_eq!((bed.read("doc.md"), bed.history("doc.md")), (DOC.into(), vec![]));
}

#[test]
fn recover_takes_an_older_revision_only_for_an_unchanged_unique_block() {
    let bed = Bed::new();
    bed.write("doc.md", "Moves.\n\nChanges.\n\nTwin.\n\nTwin.\n\nCopied.\n\nThrice.\n\nThrice.\n\nThrice.\n");
    let old: Vec<_> = (0..6).map(|block| bed.op("replace", block, "New.")).collect();
    bed.write("doc.md", "Changed.\n\nTwin.\n\nCopied.\n\nCopied.\n\nThrice.\n\nThrice.\n\nMoves.\n");
    let recover =
        |args: &serde_json::Value| bed.commit(with(args.clone(), json!({"anchor_policy": "recover"})));
    refused(bed.commit(old[0].clone()), StaleRevision);
    refused(recover(&with(old[0].clone(), json!({"base_revision": 9}))), StaleRevision);
    old[1..].iter().for_each(|args| refused(recover(args), StaleRevision));
    recover(&old[0]).unwrap();
    assert!(bed.read("doc.md").ends_with("Thrice.\n\nNew.\n"));
}

#[test]
fn a_key_gives_one_edit_and_only_its_owner_the_answer() {
    let bed = Bed::new();
    let args = bed.op("append", 0, "More.");
    let [first, second] =
        race(|| bed.commit_as(1, args.clone()), || bed.commit_as(1, args.clone())).map(Result::unwrap);
    let bed = bed.restart();
    bed.pass(86_400);
    assert_eq!([second, bed.commit_as(1, args.clone()).unwrap()], [first.clone(), first]);
    refused(bed.commit_as(1, with(args.clone(), json!({"path": "else.md"}))), IdempotencyKeyReused);
    refused(bed.commit_as(2, args), StaleRevision);
    assert_eq!(bed.read("doc.md"), format!("{DOC}\nMore.\n"));
}

#[test]
fn a_revert_finds_its_blocks_after_other_edits() {
    for (op, block, markdown) in [
        ("replace", 1, "A.\n\nB."),
        ("replace", 1, "Second."),
        ("insertAfter", 1, "New."),
        ("delete", 0, ""),
        ("delete", 1, ""),
        ("delete", 2, ""),
    ] {
        let bed = Bed::new();
        let edit = bed.commit(bed.op(op, block, markdown)).unwrap();
        bed.write("doc.md", format!("Top.\n\n{}\nEnd.\n", bed.read("doc.md")));
        bed.revert(&edit).unwrap();
        assert_eq!(bed.read("doc.md"), format!("Top.\n\n{DOC}\nEnd.\n"), "{op} {block}");
    }
}

#[test]
fn a_revert_is_exact_or_refused() {
    let bed = Bed::new();
    let tight = "a\n# H\nb";
    bed.write("doc.md", tight);
    let edit = bed.commit(bed.op("replace", 1, "New.")).unwrap();
    let written = bed.read("doc.md");
    bed.write("doc.md", written.replace("New.", "New. And more."));
    refused(bed.revert(&edit), BaseDrift);
    bed.write("doc.md", &written);
    let revert = bed.revert(&edit).unwrap();
    assert_eq!(bed.read("doc.md"), tight);
    bed.revert(&revert).unwrap();
    assert_eq!(bed.read("doc.md"), written);
}

#[test]
fn history_pages_and_cuts_long_text() {
    let bed = Bed::new();
    let edits = ["One.", &"語".repeat(9000)].map(|text| bed.commit(bed.op("append", 0, text)).unwrap());
    let page = bed.call(Live::history, json!({"path": "doc.md", "limit": 1})).unwrap();
    assert_eq!((&page["more"], &page["edits"][0]["truncated"]), (&json!(true), &json!(true)));
    let page = bed.call(Live::history, json!({"path": "doc.md", "before": edits[1]["edit_id"]})).unwrap();
    assert_eq!((&page["more"], &page["edits"][0]["edit_id"]), (&json!(false), &edits[0]["edit_id"]));
}

#[test]
fn unusable_files_are_refused_with_the_reason() {
    let bed = Bed::new();
    bed.write("latin.md", b"caf\xe9");
    assert!(bed.snapshot("latin.md").unwrap_err().msg.contains("UTF-8 at byte 3"));
    fs::File::create(bed.path("huge.md")).unwrap().set_len(limits::DOCUMENT_BYTES as u64 + 1).unwrap();
    assert!(bed.snapshot("huge.md").unwrap_err().msg.contains("too large"));
}

#[test]
fn the_database_grows_with_the_edit_and_not_the_document() {
    let bed = Bed::new();
    let database = rusqlite::Connection::open(bed.root.join("state/state.db")).unwrap();
    let bytes = || {
        let sql = "SELECT page_size * page_count FROM pragma_page_size, pragma_page_count";
        database.query_row(sql, [], |row| row.get::<_, usize>(0)).unwrap()
    };
    let edit_both = |round: usize| {
        bed.commit(bed.op("replace", round * 300, &format!("Edit {round}."))).unwrap();
        let page = format!("<i>{round}</i>{}<i>{round}</i>", "<p>Same.</p>".repeat(5000));
        bed.resolve(&bed.ready_web(bed.patch(&[("page.html", &page)])), "accept").unwrap();
    };
    bed.write("doc.md", "The very same block.\n\n".repeat(3000));
    edit_both(0);
    let before = bytes();
    (1..6).for_each(edit_both);
    assert!(bytes() - before < 60_000, "ten edits took {} bytes", bytes() - before);
}
