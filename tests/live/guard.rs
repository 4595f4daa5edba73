//! No workspace reaches what is Claude Code's or the broker's, by any name.

use std::{fs, os::unix::fs::symlink};

use crate::bed::*;

const CONFIG: &str = "mesh-key-file = \"keys/mesh.md\"\nnats-creds = \"later.creds\"\n";

/// The workspace `shop` holds two config homes, of which `next` does not exist yet, and the config with its key.
fn guarded() -> Bed {
    let scratch = Scratch::new();
    for path in [
        "doc.md",
        "index.html",
        "claude/CLAUDE.md",
        "claude/projects/p/deep.md",
        "keys/mesh.md",
        "mine/rules.md",
    ] {
        scratch.write(format!("shop/{path}"), DOC);
    }
    scratch.write("shop/ccmsg.toml", CONFIG);
    symlink("../mine/rules.md", scratch.home.join("shop/claude/RULES.md")).unwrap();
    let homes = ["--config-home", "shop/claude", "--config-home", "shop/new/nëxt"];
    let broker = scratch
        .serve_with(&[&homes[..], &["--config", "shop/ccmsg.toml", "--workspace", "shop=shop"]].concat());
    Bed { person: Member { peer: broker.user(), workspace: "shop" }, broker, scratch }
}

#[track_caller]
fn assert_out_of_reach(bed: &mut Bed, agent: &mut Member, paths: &[&str]) {
    let asked = bed.person.ok("live_request", tweaking());
    for path in paths {
        let at = json!({"path": path});
        agent.refused("live_snapshot", at.clone(), "path_forbidden");
        agent.refused("live_history", at.clone(), "path_forbidden");
        agent.refused("live_commit", with(appending("k", 0, "More."), at.clone()), "path_forbidden");
        bed.person.refused("live_asset_read", at.clone(), "path_forbidden");
        bed.person.refused("live_render", with(at, json!({"texts": []})), "path_forbidden");
        let variant = json!({
            "label": "Plant", "candidate_source_patch": {"summary": "", "files": [{"path": path, "content": "x"}]},
            "base_files": [{"path": path, "sha256": NO_BYTES}],
        });
        agent.refused("live_submit_web", with(ids(&asked), json!({"variants": [variant]})), "path_forbidden");
    }
    bed.person.ok("live_resolve", discarding(&asked));
}

#[test]
fn homes_config_and_keys_are_out_of_reach_by_name_and_by_link() {
    let mut bed = guarded();
    let (mut agent, _) = bed.writer();
    symlink("claude/projects", bed.path("soft")).unwrap();
    fs::hard_link(bed.path("claude/projects/p/deep.md"), bed.path("hard.md")).unwrap();
    fs::hard_link(bed.scratch.state("token"), bed.path("token.txt")).unwrap();
    fs::hard_link(bed.scratch.state("state.db"), bed.path("state.txt")).unwrap();
    let paths = "claude/CLAUDE.md claude/new/settings.json soft/p/deep.md hard.md token.txt state.txt mine/rules.md \
                 ccmsg.toml keys/mesh.md";
    assert_out_of_reach(&mut bed, &mut agent, &paths.split(' ').collect::<Vec<_>>());

    fs::remove_file(bed.path("hard.md")).unwrap();
    assert_eq!(pluck(&agent.ok("live_files", json!({}))["files"], "path"), json!(["doc.md", "index.html"]));
    fs::hard_link(bed.path("doc.md"), bed.path("twin.md")).unwrap();
    assert_eq!(agent.snapshot("twin.md")["blocks"][0]["markdown"], "# Shop");
}

#[test]
fn what_appears_later_is_guarded_and_cannot_be_planted() {
    let mut bed = guarded();
    let (mut agent, _) = bed.writer();
    let planted = ["new/nëxt/settings.json", "NEW/NE\u{308}XT/settings.json", "later.creds", "later.credſ"];
    assert_out_of_reach(&mut bed, &mut agent, &planted);

    bed.write("new/nëxt/CLAUDE.md", DOC);
    bed.write("new/notes.md", DOC);
    fs::rename(bed.path("keys/mesh.md"), bed.path("old-key.md")).unwrap();
    bed.write("keys/mesh.md", DOC);
    assert_out_of_reach(&mut bed, &mut agent, &["new/nëxt/CLAUDE.md", "old-key.md", "keys/mesh.md"]);
    agent.snapshot("new/notes.md");
}

#[test]
fn the_home_folder_and_guarded_folders_are_no_workspaces() {
    let mut bed = guarded();
    bed.scratch.write(".claude/CLAUDE.md", DOC);
    bed.scratch.write(".config/ccmsg/unused.key", DOC);
    symlink(&bed.scratch.home, bed.path("home")).unwrap();
    let above_home = bed.scratch.home.parent().unwrap().to_str().unwrap().to_owned();
    for (dir, saying) in [
        ("/", "home folder"),
        ("~", "home folder"),
        (&above_home, "home folder"),
        ("~/shop/home", "home folder"),
        ("~/.claude", "Claude Code"),
        ("~/shop/claude/projects", "Claude Code"),
        ("~/.config/ccmsg", "ccmsg's own"),
        ("~/.local/state/ccmsg/marks", "ccmsg's own"),
    ] {
        let msg =
            bed.person.refused("live_workspace_add", json!({"name": "wide", "dir": dir}), "path_forbidden");
        assert!(msg.contains(saying), "{dir}: {msg}");
    }
    bed.person.ok("live_workspace_add", json!({"name": "local", "dir": "~/.local"}));
    bed.person_in("local").refused("live_snapshot", json!({"path": "state/ccmsg/token"}), "path_forbidden");
}

#[test]
fn a_workspace_that_becomes_the_home_folder_serves_nothing() {
    let mut bed = Bed::new();
    fs::rename(bed.path(""), bed.scratch.home.join("was-shop")).unwrap();
    symlink(&bed.scratch.home, bed.scratch.home.join("shop")).unwrap();
    bed.person.refused("live_snapshot", json!({"path": "lab/doc.md"}), "path_forbidden");
    bed.person.refused("live_files", json!({}), "path_forbidden");
}

#[test]
fn a_config_that_shares_too_much_stops_the_broker_as_wrong_usage() {
    let scratch = Scratch::new();
    for (path, saying) in
        [("", "empty path"), (" ", "empty path"), ("~", "home folder"), ("~/gone", "cannot be opened")]
    {
        scratch.write("conf/ccmsg.toml", format!("[workspace]\nshop = {path:?}\n"));
        scratch.run(&["serve", "--listen", "127.0.0.1:0", "--config", "conf/ccmsg.toml"]).fails(2, saying);
    }
}
