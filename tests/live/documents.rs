//! Blocks, revisions and history, as a client meets them.

use std::{fs, os::unix::fs::PermissionsExt};

use crate::bed::*;

fn accept_over(bed: &mut Bed, agent: &mut Member, block: usize, markdown: &str) {
    let request = bed.person.asking(block);
    let asked = bed.person.ok("live_request", request);
    let variants = json!([{"label": "a", "markdown": markdown}, {"label": "b", "markdown": "Other."}]);
    agent.ok("live_submit_markdown", with(ids(&asked), json!({"variants": variants})));
    bed.person.ok("live_resolve", accepting(&asked, "v1"));
}

#[test]
fn an_accept_lands_verbatim_and_changes_no_other_byte() {
    let mut bed = Bed::new();
    let text = "\u{feff}---\r\ntitle: x\r\n---\r\nTitle\r\n=====\r\n\r\n\r\nOld.\r\n\r\n> [!NOTE]\r\n> [[Page]]  \r\n\r\n+   a";
    bed.write("doc.md", text);
    fs::set_permissions(bed.path("doc.md"), fs::Permissions::from_mode(0o640)).unwrap();
    let mut agent = bed.agent();
    accept_over(&mut bed, &mut agent, 1, "See [[Other]] and\n__this__ \\* <b>.");
    assert_eq!(bed.read("doc.md"), text.replace("Old.", "See [[Other]] and\r\n__this__ \\* <b>."));
    assert_eq!(fs::metadata(bed.path("doc.md")).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn front_matter_survives_and_an_unknown_block_dispatches_nothing() {
    let mut bed = Bed::new();
    bed.write("doc.md", "---\ntitle: x\n---\n\nBody.\n");
    let unknown = with(bed.person.asking(0), json!({"block_ref": "b0"}));
    bed.person.refused("live_request", unknown, "block_not_found");
    assert_eq!(bed.broker.value("live:shop")["requests"], json!([]));
    let prepend = json!({"ops": [{"type": "block.prepend", "markdown": "# Top"}]});
    bed.person.ok("live_commit", with(appending("k", 0, ""), prepend));
    assert_eq!(bed.read("doc.md"), "---\ntitle: x\n---\n\n# Top\n\nBody.\n");
}

#[test]
fn a_replacement_that_would_merge_is_separated_or_refused() {
    let mut bed = Bed::new();
    bed.write("doc.md", "# Title\nText.\n\n* tea\n");
    let mut agent = bed.agent();
    accept_over(&mut bed, &mut agent, 0, "Plain.");
    assert_eq!(bed.read("doc.md"), "Plain.\n\nText.\n\n* tea\n");
    let asked = bed.person.ask();
    for merging in ["```\nunclosed", "* coffee"] {
        let variants = json!([{"label": "a", "markdown": "Fine."}, {"label": "b", "markdown": merging}]);
        let why = agent.refused(
            "live_submit_markdown",
            with(ids(&asked), json!({"variants": variants})),
            "invalid_args",
        );
        assert!(why.contains("variants/1/markdown"), "{why}");
    }
}

#[test]
fn a_file_that_would_be_misread_is_refused_with_the_cause() {
    let bed = Bed::new();
    for (bytes, cause) in
        [(&b"---\rtitle: x\r---\r\rBody.\r"[..], "CR alone"), (b"Caf\xe9\n", "not valid UTF-8")]
    {
        bed.write("doc.md", bytes);
        bed.live(&["ask", "doc.md", "1", "shorten"]).fails(2, cause);
    }
    bed.write("doc.md", "A stray\rreturn.\r\n\r\nBody.\r\n");
    assert_eq!(bed.live(&["blocks", "doc.md", "--json"]).json()["blocks"][1]["markdown"], "Body.");
}

#[test]
fn a_proposal_never_moves_to_its_blocks_twin() {
    let mut bed = Bed::new();
    bed.write("doc.md", "# Title\n\nSame.\n\nSame.\n");
    let blocks = bed.person.snapshot("doc.md")["blocks"].take();
    assert_ne!(blocks[1]["ref"], blocks[2]["ref"]);
    let asked = bed.person.ask();
    bed.agent().propose(&asked);
    let delete = json!({"ops": [{"type": "block.delete", "ref": blocks[1]["ref"]}]});
    bed.person.ok("live_commit", with(appending("k", 0, ""), delete));
    bed.person.refused("live_resolve", accepting(&asked, "v1"), "base_drift");
    assert_eq!(bed.read("doc.md"), "# Title\n\nSame.\n");
}

#[test]
fn only_new_content_raises_the_revision_and_watchers_hear_of_it() {
    let mut bed = Bed::new();
    let asking = bed.person.asking(1);
    bed.write("doc.md", DOC);
    let asked = bed.person.ok("live_request", asking.clone());
    bed.person.ok("live_resolve", discarding(&asked));
    assert_eq!(bed.person.subscribe("live:shop")["documents"], json!([{"path": "doc.md", "revision": 0}]));
    bed.write("doc.md", doc_with("Edited outside."));
    bed.person.until("live:shop", |view| view["documents"][0]["revision"] != 0);
    bed.person.refused("live_request", asking, "stale_revision");
}

#[test]
fn recover_takes_an_older_revision_and_exact_does_not() {
    let mut bed = Bed::new();
    let (mut agent, _) = bed.writer();
    let paragraph = agent.snapshot("doc.md")["blocks"][1]["ref"].take();
    bed.write("doc.md", format!("Moved down.\n\n{DOC}"));
    let ops = json!([{"type": "block.replace", "ref": paragraph, "markdown": "We sell."}]);
    let commit = with(appending("k", 0, ""), json!({"ops": ops}));
    agent.refused("live_commit", commit.clone(), "stale_revision");
    agent.ok("live_commit", with(commit, json!({"anchor_policy": "recover"})));
    assert_eq!(bed.read("doc.md"), format!("Moved down.\n\n{}", doc_with("We sell.")));
}

#[test]
fn an_accepted_edit_records_the_agent_the_person_the_request_and_the_variant() {
    let mut bed = Bed::new();
    let (before, asked) = (bed.person.snapshot("doc.md"), bed.person.ask());
    bed.agent().propose(&asked);
    bed.person.ok("live_resolve", accepting(&asked, "v2"));
    let edit = bed.person.history("doc.md").remove(0);
    let expected = json!({
        "by": {"role": "user"}, "proposed_by": {"role": "session", "sid": sid(1), "agent_name": "Bot"},
        "live_request_id": asked["live_request_id"], "variant_id": "v2", "variant_label": "Warm",
        "sha256_before": before["sha256"], "sha256_after": bed.person.snapshot("doc.md")["sha256"],
    });
    assert_eq!(with(edit.clone(), expected), edit);
}
