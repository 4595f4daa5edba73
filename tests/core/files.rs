//! `file_read` and `dir_list`.

use std::{fs, os::unix::fs::symlink, path::Path};

use crate::support::{records::*, *};

fn shop() -> Scratch {
    let scratch = Scratch::new();
    for name in ["shop/src/a.txt", "shop-api/b.txt", "docs/c.txt", "notes/read.txt", "notes/unread.txt"] {
        scratch.write(name, name);
    }
    scratch.write("shop/a.code-workspace", r#"{"folders": [{"path": "../docs"}]}"#);
    for (target, link) in [
        ("notes/unread.txt", "shop/out"),
        ("notes", "docs/out"),
        ("shop/src", "shop/in"),
        ("missing", "shop/dangling"),
    ] {
        symlink(scratch.home.join(target), scratch.home.join(link)).unwrap();
    }
    Ran::of(scratch.command("mkfifo").args(["shop/pipe", "shop/pipe.code-workspace"])).ok();
    let read = |path| tool("Read", json!({"file_path": path}), json!({}));
    let start = with(prompt("go"), json!({"cwd": scratch.home.join("shop")}));
    scratch
        .transcript(&sid(1))
        .add([start])
        .add(read(scratch.home.join("notes/read.txt")))
        .add(read("/dev/zero".into()));
    scratch
}

#[test]
fn reads_stay_within_the_three_allowlists() {
    let scratch = shop();
    let broker = scratch.serve();
    let mut session =
        broker.connect().greeting(json!({"role": "session", "sid": sid(1), "cwd": "/", "repo_root": "/"}));
    for (kind, path, expected) in [
        ("contained", "src/a.txt", "shop/src/a.txt"),
        ("contained", "in/../src/a.txt", "shop/src/a.txt"),
        ("contained", "missing", "not_found"),
        ("contained", "pipe", "not_found"),
        ("contained", "src", "not_found"),
        ("contained", "../shop-api/b.txt", "path_forbidden"),
        ("contained", "../missing", "path_forbidden"),
        ("contained", "out", "path_forbidden"),
        ("contained", "dangling", "path_forbidden"),
        ("contained", "~/shop/src/a.txt", "path_forbidden"),
        ("contained", "a\0b", "invalid_args"),
        ("contained", &"a/".repeat(1_000_000), "invalid_args"),
        ("workspace", "~/docs/c.txt", "docs/c.txt"),
        ("workspace", "docs/c.txt", "path_forbidden"),
        ("workspace", "~/docs/out/read.txt", "path_forbidden"),
        ("external", "~/notes/read.txt", "notes/read.txt"),
        ("external", "~/notes/unread.txt", "path_forbidden"),
        ("external", "~/notes", "path_forbidden"),
        ("external", "/dev/zero", "not_found"),
    ] {
        let path = path.replace('~', scratch.home.to_str().unwrap());
        let reply = session.call("file_read", json!({"sid": sid(1), "kind": kind, "path": path}));
        assert_eq!(
            reply["content"].as_str().or(reply["error"]["code"].as_str()),
            Some(expected),
            "{kind} {path}"
        );
    }
}

#[test]
fn listings_show_links_without_following_them() {
    let scratch = shop();
    let broker = scratch.serve();
    let mut user = broker.user();
    let root = user.ok("dir_list", json!({"sid": sid(1), "kind": "contained"}));
    assert_eq!(
        pluck(&root["entries"], "type"),
        json!(["file", "symlink", "symlink", "symlink", "other", "other", "dir"])
    );
    user.refused("dir_list", json!({"sid": sid(1), "kind": "contained", "path": "pipe"}), "not_found");
    user.refused("dir_list", json!({"sid": sid(1), "kind": "contained", "path": ".."}), "path_forbidden");
    user.refused(
        "dir_list",
        json!({"sid": sid(1), "kind": "workspace", "path": scratch.home.join("docs/out")}),
        "path_forbidden",
    );

    let files =
        |path: &str| scratch.run(&["files", "00000001", &path.replace('~', scratch.home.to_str().unwrap())]);
    let printed =
        ["src", "src/a.txt", "~/docs", "~/docs/c.txt", "~/notes/read.txt"].map(|path| files(path).ok());
    assert_eq!(printed, ["a.txt\n", "shop/src/a.txt", "c.txt\nout\n", "docs/c.txt", "notes/read.txt"]);
    files("~/notes/unread.txt").fails(4, "path_forbidden");
}

/// What a reader gets: the content, or the error's code.
fn answer(reader: &mut Peer, kind: &str, path: impl AsRef<Path>) -> String {
    let reply = reader.call("file_read", json!({"sid": sid(1), "kind": kind, "path": path.as_ref()}));
    reply["content"].as_str().or(reply["error"]["code"].as_str()).unwrap().to_owned()
}

#[test]
fn nothing_that_is_planted_later_widens_a_sessions_reach() {
    let scratch = shop();
    let broker = scratch.serve();
    let at = |path: &str| scratch.home.join(path);
    let refused = |kind, path: &str| {
        assert_eq!(answer(&mut broker.session(&sid(1)), kind, at(path)), "path_forbidden", "{kind} {path}");
        assert_eq!(answer(&mut broker.session(&sid(1)), "any", at(path)), "path_forbidden", "{path}");
    };
    scratch.write("private/read.txt", "private");
    let began = scratch.transcript(&sid(1)).path.metadata().unwrap().created().unwrap();
    eventually("the disk's clock to move", || {
        (scratch.write("tick", "x").metadata().unwrap().modified().unwrap() > began).then_some(())
    });

    fs::remove_file(at("notes/read.txt")).unwrap();
    symlink(at("notes/unread.txt"), at("notes/read.txt")).unwrap();
    refused("external", "notes/read.txt");
    refused("external", "notes/unread.txt");
    fs::remove_file(at("notes/read.txt")).unwrap();
    fs::hard_link(at("notes/unread.txt"), at("notes/read.txt")).unwrap();
    refused("external", "notes/read.txt");
    for folder in ["notes", "docs"] {
        fs::remove_dir_all(at(folder)).unwrap();
        symlink("private", at(folder)).unwrap();
    }
    refused("external", "notes/read.txt");
    refused("workspace", "docs/read.txt");

    for file in ["shop/a.code-workspace", "shop/new.code-workspace"] {
        scratch.write(file, r#"{"folders": [{"path": "../shop-api"}]}"#);
        refused("workspace", "shop-api/b.txt");
    }
    assert_eq!(answer(&mut broker.user(), "workspace", at("shop-api/b.txt")), "shop-api/b.txt");

    fs::rename(at("shop"), at("was-shop")).unwrap();
    symlink("private", at("shop")).unwrap();
    assert_eq!(answer(&mut broker.session(&sid(1)), "contained", "read.txt"), "not_found");
}

#[test]
fn no_file_op_serves_the_brokers_secrets_to_anyone() {
    let scratch = Scratch::new();
    scratch.write(".config/ccmsg/config.toml", "mesh-key-file = \"~/key\"");
    scratch.write("key", "key");
    scratch.write("plain", "plain");
    let broker = scratch.serve();
    let environment = format!("/proc/{}/environ", broker.child.pid());
    let start = with(prompt("go"), json!({"cwd": scratch.home}));
    scratch.transcript(&sid(1)).add([start]).add(tool("Read", json!({"file_path": environment}), json!({})));
    symlink(scratch.state("token"), scratch.home.join("soft")).unwrap();
    fs::hard_link(scratch.state("state.db"), scratch.home.join("hard")).unwrap();
    fs::rename(scratch.home.join("key"), scratch.home.join("old-key")).unwrap();
    scratch.write("key", "new key");
    for mut reader in [broker.user(), broker.session(&sid(1))] {
        for path in
            [".local/state/ccmsg/token", ".config/ccmsg/config.toml", "key", "old-key", "soft", "hard"]
        {
            assert_eq!(answer(&mut reader, "contained", path), "path_forbidden", "{path}");
        }
        if cfg!(target_os = "linux") {
            assert_eq!(answer(&mut reader, "external", &environment), "path_forbidden");
        }
        reader.refused(
            "dir_list",
            json!({"sid": sid(1), "kind": "any", "path": scratch.state("")}),
            "path_forbidden",
        );
        assert_eq!(answer(&mut reader, "contained", "plain"), "plain");
    }
}

#[test]
fn any_finds_the_scope_and_an_agents_own_files() {
    let scratch = shop();
    let call = tool("Read", json!({"file_path": scratch.home.join("notes/unread.txt")}), json!({}));
    let records = call.into_iter().map(|record| with(record, json!({"isSidechain": true})));
    scratch.write(scratch.transcript(&sid(1)).beside("subagents/agent-a12345.jsonl"), lines(records));
    let broker = scratch.serve();
    let mut user = broker.user();
    let found = ["src/a.txt", "../docs/c.txt", "../notes/read.txt", "../notes/unread.txt"];
    let found = found.map(|path| answer(&mut user, "any", path));
    assert_eq!(found, ["shop/src/a.txt", "docs/c.txt", "notes/read.txt", "path_forbidden"]);
    let file =
        user.ok("file_read", json!({"sid": sid(1), "kind": "any", "path": "out", "agent_id": "a12345"}));
    assert_eq!(json!([file["content"], file["parent"]]), json!(["notes/unread.txt", null]));

    let mut list = |path| user.ok("dir_list", json!({"sid": sid(1), "kind": "any", "path": path}));
    let (top, linked) = (list("."), list("in"));
    assert_eq!(json!([top["parent"], linked["parent"]]), json!([null, scratch.home.join("shop")]));
    assert_eq!(pluck(&top["entries"], "leads_to_dir"), json!([null, null, true, null, null, null, null]));
}

#[test]
fn large_and_binary_files_say_so() {
    let scratch = shop();
    scratch.write("shop/large", "緑".repeat(400_000));
    scratch.write("shop/image", b"PNG\0\x01");
    let broker = scratch.serve();
    let read =
        |path| broker.user().ok("file_read", json!({"sid": sid(1), "kind": "contained", "path": path}));
    let (large, image) = (read("large"), read("image"));
    assert!(
        large["truncated"] == true
            && large["size"] == 1_200_000
            && large["content"] == "緑".repeat((1 << 20) / 3)
    );
    assert_eq!(json!([image["binary"], image["content"], image["truncated"]]), json!([true, "", false]));
}
