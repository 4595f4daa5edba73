//! `file_read` and `dir_list`.

use std::os::unix::fs::symlink;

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
