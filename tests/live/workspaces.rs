//! Where workspaces come from.

use crate::bed::*;

fn names(scratch: &Scratch) -> Value {
    pluck(&scratch.run(&["workspace", "list", "--json"]).json()["workspaces"], "name")
}

#[test]
fn they_come_from_the_flag_the_config_file_and_the_command() {
    let scratch = Scratch::new();
    let site = scratch.write("My Site/doc.md", DOC).with_file_name("");
    for path in ["a/doc.md", "b/doc.md"] {
        scratch.write(path, DOC);
    }
    scratch.write(".config/ccmsg/config.toml", "[workspace]\nfiled = \"~/b\"\n");
    let broker = scratch.serve_with(&["--workspace", "flagged=a"]);
    for _ in ["once", "again"] {
        assert!(
            Ran::of(scratch.ccmsg(&["workspace", "add"]).current_dir(&site)).ok().ends_with("as my-site.\n")
        );
    }
    assert_eq!(names(&scratch), json!(["filed", "flagged", "my-site"]));
    for name in ["filed", "flagged", "my-site"] {
        assert!(scratch.run(&["live", "-w", name, "blocks", "doc.md"]).ok().contains("We sell things."));
    }
    scratch.run(&["workspace", "remove", "filed"]).fails(4, "config file");

    broker.kill();
    let broker = scratch.serve();
    assert_eq!(names(&scratch), json!(["filed", "my-site"]));
    Ran::of(scratch.ccmsg(&["workspace", "remove"]).current_dir(&site)).ok();
    broker.kill();
    let _broker = scratch.serve();
    assert_eq!(names(&scratch), json!(["filed"]));
}

#[test]
fn a_folder_that_cannot_be_added_is_explained() {
    let bed = Bed::new();
    let add = |args: &[&str]| Ran::of(bed.scratch.ccmsg(&["workspace", "add"]).args(args));
    bed.scratch.write("old/shop/doc.md", DOC);
    bed.scratch.write("日本/doc.md", DOC);
    add(&["old/shop"]).fails(2, "--name");
    add(&["日本"]).fails(2, "--name");
    add(&["missing"]).fails(2, "cannot be opened");
    add(&["shop/doc.md"]).fails(2, "not a folder");
    assert_eq!(add(&["old/shop", "--name", "old", "--json"]).json()["workspace"]["name"], "old");
    bed.scratch.run(&["workspace", "remove", "missing"]).fails(1, "no workspace");
}

#[test]
fn an_agent_is_still_present_when_its_workspace_is_removed_and_added_again() {
    let bed = Bed::new();
    bed.scratch.write("notes/doc.md", DOC);
    bed.scratch.run(&["workspace", "add", "notes"]).ok();
    let mut agent = Member { workspace: "notes", ..bed.session(&bed.broker.token, 1) }.attached();
    bed.scratch.run(&["workspace", "remove", "notes"]).ok();
    agent.refused("live_snapshot", json!({"path": "doc.md"}), "workspace_not_found");
    bed.scratch.run(&["workspace", "add", "notes"]).ok();
    assert_eq!(bed.broker.value("live:notes")["attached"], true);
    assert_eq!(agent.hear(&bed.person_in("notes").ask())["instruction"], "Shorten this");
}
