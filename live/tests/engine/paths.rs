//! Workspaces, and staying inside them.

use std::{fs, os::unix::fs::symlink, process::Command};

use ccmsg_live::Live;
use ccmsg_protocol::ErrorCode::*;
use serde_json::json;

use crate::bed::*;

#[test]
fn no_op_leaves_the_workspace_or_enters_git() {
    let bed = Bed::new();
    for path in ["../other/secret.md", ".git/a.md", "sub/.GiT/a.md"] {
        bed.write(path, "Secret.\n");
    }
    let outside = bed.root.join("other/secret.md");
    for (link, target) in
        [("out", "../other"), ("git", ".git"), ("git.md", ".git/a.md"), ("loop.md", "loop.md")]
    {
        symlink(target, bed.path(link)).unwrap();
    }
    symlink(&outside, bed.path("absolute.md")).unwrap();
    symlink("../other/new.md", bed.path("dangling.md")).unwrap();

    let ids = bed.tweak().unwrap();
    let paths = "../other/secret.md sub/../../other/secret.md out/secret.md out/new.md absolute.md dangling.md \
                 .git/a.md sub/.GiT/a.md new/.git/config git/a.md git/hooks/new git.md loop.md";
    for path in paths.split(' ').chain(outside.to_str()) {
        let at = json!({"path": path});
        refused(bed.snapshot(path), PathForbidden);
        refused(bed.call(Live::asset_read, at.clone()), PathForbidden);
        refused(bed.call(Live::history, at.clone()), PathForbidden);
        refused(bed.commit(with(bed.op("append", 0, "x"), at)), PathForbidden);
        refused(bed.propose_web(&ids, bed.patch(&[(path, "x")])), PathForbidden);
    }
}

#[test]
fn a_workspace_around_the_state_folder_does_not_reach_it() {
    let bed = Bed::new();
    bed.write("../state/token", "secret");
    bed.call(Live::workspace_add, json!({"name": "home", "dir": bed.root})).unwrap();
    let read = |path| bed.call(Live::snapshot, json!({"workspace": "home", "path": path}));
    read("main/doc.md").unwrap();
    refused(read("state/token"), PathForbidden);
}

#[test]
fn a_symlink_planted_after_the_proposal_is_drift() {
    let bed = Bed::new();
    bed.write(".git/HEAD", "");
    let ids = bed.ready_web(bed.patch(&[("css/config", "x")]));
    symlink(".git", bed.path("css")).unwrap();
    refused(bed.resolve(&ids, "accept"), BaseDrift);
    assert!(!bed.path(".git/config").exists());
}

#[test]
fn a_symlink_inside_is_the_same_document() {
    let bed = Bed::new();
    symlink("doc.md", bed.path("alias.md")).unwrap();
    bed.commit(with(bed.op("append", 0, "More."), json!({"path": "./alias.md"}))).unwrap();
    assert!(bed.path("alias.md").is_symlink());
    assert_eq!(bed.snapshot("alias.md").unwrap(), bed.snapshot("doc.md").unwrap());
}

#[test]
fn what_is_not_a_file_is_refused_without_waiting() {
    let bed = Bed::new();
    bed.snapshot("doc.md").unwrap();
    fs::remove_file(bed.path("doc.md")).unwrap();
    assert!(Command::new("mkfifo").arg(bed.path("doc.md")).status().unwrap().success());
    for path in ["doc.md", ".", &"x".repeat(300)] {
        refused(bed.snapshot(path), InvalidArgs);
    }
    refused(bed.snapshot("page.html/below.md"), NotFound);
    assert!(bed.has_news());
    assert_eq!(bed.view()["documents"][0]["revision"], 1);
}

#[test]
fn files_and_assets_serve_the_editor() {
    let bed = Bed::new();
    for path in ["a/b.MD", "a/site.css", ".git/c.md", "a/node_modules/d.md"] {
        bed.write(path, "p{}");
    }
    let listed = bed.call(Live::files, json!({})).unwrap();
    let paths: Vec<_> = listed["files"].as_array().unwrap().iter().map(|file| &file["path"]).collect();
    assert_eq!(paths, ["a/b.MD", "doc.md", "page.html"]);
    let asset = bed.call(Live::asset_read, json!({"path": "a/site.css"})).unwrap();
    assert_eq!(asset, json!({"path": "a/site.css", "media_type": "text/css", "base64": "cHt9"}));
}

#[test]
fn an_added_workspace_is_remembered_until_it_is_removed() {
    let bed = Bed::new();
    bed.write("notes/a.md", "A.\n");
    let notes = json!({"name": "notes", "dir": bed.path("notes")});
    for dir in [json!("notes"), json!(bed.path("doc.md")), json!(bed.path("missing"))] {
        refused(bed.call(Live::workspace_add, with(notes.clone(), json!({"dir": dir}))), InvalidArgs);
    }
    refused(bed.call(Live::workspace_add, with(notes.clone(), json!({"name": "main"}))), InvalidArgs);
    bed.call(Live::workspace_add, notes.clone()).unwrap();

    fs::rename(bed.path("notes"), bed.path("away")).unwrap();
    let bed = bed.restart();
    let read = || bed.call(Live::snapshot, json!({"workspace": "notes", "path": "a.md"}));
    refused(read(), WorkspaceNotFound);
    fs::rename(bed.path("away"), bed.path("notes")).unwrap();
    read().unwrap();

    refused(bed.call(Live::workspace_remove, json!({"name": "main"})), InvalidState);
    bed.call(Live::workspace_remove, notes).unwrap();
    assert!(!bed.restart().live.serves(&name("notes")));
}
