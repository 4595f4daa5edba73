//! Who may do what.

use std::{fs, os::unix::fs::symlink};

use crate::{bed::*, support::records::prompt};

#[test]
fn an_agent_neither_decides_nor_writes_without_the_grant() {
    let mut bed = Bed::new();
    let (proposer, writer) =
        (bed.token(json!({"name": "bot"})), bed.token(json!({"name": "bo", "write": true})));
    let asked = bed.person.ask();
    bed.agent().propose(&asked);
    for token in [&bed.broker.token, &proposer, &writer] {
        let mut agent = bed.session(token, 1);
        for op in [
            "live_resolve",
            "live_request",
            "live_revert",
            "live_workspace_add",
            "live_workspace_remove",
            "token_create",
            "token_list",
            "token_revoke",
        ] {
            agent.refused(op, accepting(&asked, "v1"), "forbidden");
        }
        agent.refused("topic_subscribe", json!({"topic": "live:shop"}), "forbidden");
        agent.refused(
            "live_commit",
            with(appending("k", 0, "More."), json!({"workspace": "lab"})),
            "forbidden",
        );
    }
    bed.agent().refused("live_commit", appending("k", 0, "More."), "forbidden");
    bed.session(&proposer, 1).refused("live_commit", appending("k", 0, "More."), "forbidden");
    assert_eq!(bed.read("doc.md"), DOC);
    bed.session(&writer, 1).ok("live_commit", appending("k", 0, "More."));
    assert_eq!(bed.read("doc.md"), format!("{DOC}\nMore.\n"));
}

#[test]
fn only_the_attached_agent_hears_and_answers() {
    let mut bed = Bed::new();
    let token = bed.token(json!({"name": "bot"}));
    let (_agent, asked) = (bed.agent(), bed.person.ask());
    for mut other in [bed.session(&token, 1), bed.session(&bed.broker.token, 2), bed.person_in("shop")] {
        assert_eq!(other.call("live_attach", json!({"workspace": "shop"}))["ok"], false);
        other.refused("topic_subscribe", json!({"topic": "live_requests:shop"}), "forbidden");
        other.refused("live_reply", with(ids(&asked), json!({"status": "done"})), "forbidden");
        other.refused(
            "live_submit_markdown",
            with(ids(&asked), json!({"variants": variants()})),
            "forbidden",
        );
    }
    assert_eq!(bed.standing(&asked)[2], "requested");
}

#[test]
fn an_owners_session_reaches_only_the_workspace_that_it_attached_to() {
    let bed = Bed::new();
    let mut session = bed.session(&bed.broker.token, 1);
    session.refused("live_snapshot", json!({"path": "doc.md"}), "forbidden");
    let mut session = session.attached();
    session.snapshot("doc.md");
    session.refused("live_snapshot", json!({"path": "doc.md", "workspace": "lab"}), "forbidden");
    session.ok("live_attach", json!({"workspace": "lab"}));
    session.refused("live_snapshot", json!({"path": "doc.md"}), "forbidden");
    session.refused("live_attach", json!({"workspace": "nowhere"}), "workspace_not_found");
}

#[test]
fn a_token_greets_only_as_a_session_and_sees_no_peers_files_or_transcripts() {
    let mut bed = Bed::new();
    let token = bed.token(json!({"name": "bot"}));
    bed.scratch.transcript(&sid(1)).add([prompt("private")]);
    let as_user = json!({"role": "user", "protocol_version": 2});
    Peer::websocket(&bed.broker.url, &token).refused("hello", as_user, "forbidden");
    let mut agent = bed.session(&token, 1);
    for op in [
        "transcript_read",
        "file_read",
        "dir_list",
        "live_workspace_list",
        "live_asset_read",
        "session_search",
    ] {
        agent.refused(op, json!({"sid": sid(1), "path": "doc.md"}), "forbidden");
    }
    for topic in ["peers", "sessions", "live_workspaces", &format!("transcript:{}", sid(1))] {
        agent.refused("topic_subscribe", json!({"topic": topic}), "forbidden");
    }
}

#[test]
fn a_token_for_a_sid_greets_as_that_sid_and_reads_its_transcript() {
    let mut bed = Bed::new();
    let token = bed.token(json!({"name": "bot", "sid": sid(1)}));
    for number in [1, 2] {
        bed.scratch.transcript(&sid(number)).add([prompt("hello there")]);
    }
    let as_another = json!({"role": "session", "sid": sid(2), "protocol_version": 2});
    Peer::websocket(&bed.broker.url, &token).refused("hello", as_another, "forbidden");
    let mut agent = bed.session(&token, 1);
    assert!(agent.ok("transcript_read", json!({"sid": sid(1)}))["lines"].to_string().contains("hello there"));
    agent.refused("transcript_read", json!({"sid": sid(2)}), "forbidden");
    agent.refused("file_read", json!({"sid": sid(1), "path": "doc.md"}), "forbidden");
}

#[test]
fn a_tokens_hello_changes_nothing_that_is_known_of_a_session() {
    let mut bed = Bed::new();
    let token = bed.token(json!({"name": "bot"}));
    let _running = FakeSession::start(&bed.scratch, &sid(1));
    let peers = || bed.broker.value("peers")["peers"].take();
    let before = peers();
    assert_eq!(pluck(&before, "sid"), json!([sid(1)]));
    let _claims = [1, 2].map(|number| {
        let hello = json!({"role": "session", "sid": sid(number), "cwd": "/elsewhere", "repo": "forged"});
        Peer::websocket(&bed.broker.url, &token).greeting(hello)
    });
    assert_eq!(peers(), before);
}

#[test]
fn a_token_is_stored_hashed_survives_a_restart_and_is_revoked_at_once() {
    let mut bed = Bed::new();
    let token =
        Ran::of(&mut bed.ccmsg_in("shop", &["token", "create", "bot", "--write"])).ok().trim().to_owned();
    bed.restart();
    let files =
        fs::read_dir(bed.scratch.state("")).unwrap().filter_map(|file| fs::read(file.unwrap().path()).ok());
    let stored: String = files.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).collect();
    assert!(stored.contains("bot") && !stored.contains(&token));

    let mut agent = bed.session(&token, 1).attached();
    agent.ok("live_commit", appending("k", 0, "More."));
    bed.scratch.run(&["token", "revoke", "bot"]).ok();
    let last = std::iter::from_fn(|| agent.receive()).last().unwrap();
    assert_eq!(last["error"]["msg"], "the token was revoked");
    for _ in ["now", "after a restart"] {
        let refusal =
            Peer::handshake(&bed.broker.url, &[("Authorization", &format!("Bearer {token}"))]).err();
        assert_eq!(refusal, Some(401));
        bed.restart();
    }
}

#[test]
fn tokens_are_created_listed_and_revoked_by_name() {
    let bed = Bed::new();
    let token = |args: &[&str]| Ran::of(bed.scratch.ccmsg(&["token"]).args(args));
    token(&["create", "bot"]).fails(1, "lab, shop");
    let created = token(&["create", "bot", "-w", "shop", "-w", "lab", "--json"]).json();
    assert_eq!(
        (&created["grant"]["workspaces"], &created["grant"]["write"]),
        (&json!(["shop", "lab"]), &json!(false))
    );
    token(&["create", "bot", "-w", "shop"]).fails(2, "taken");
    assert!(token(&["create", "typo", "-w", "shpo"]).err.contains("no workspace named shpo"));
    token(&["create", "reader", "--sid", &sid(1)]).ok();
    token(&["revoke", "typo"]).ok();
    token(&["revoke", "typo"]).fails(1, "no token");
    assert_eq!(pluck(&token(&["list", "--json"]).json()["tokens"], "name"), json!(["bot", "reader"]));
    let (listed, secret) = (token(&["list"]).ok(), created["token"].as_str().unwrap());
    assert!(listed.contains("shop, lab") && !listed.contains(secret), "{listed}");
    Ran::of(bed.ccmsg_in("shop", &["live", "accept", "1"]).env("CCMSG_TOKEN", secret))
        .fails(4, "agent token");
}

#[test]
fn no_path_leaves_the_workspace_or_enters_git() {
    let mut bed = Bed::new();
    bed.write(".git/doc.md", DOC);
    symlink("../lab", bed.path("out")).unwrap();
    symlink(bed.scratch.home.join("lab/doc.md"), bed.path("link.md")).unwrap();
    let ((mut agent, _), asked) = (bed.writer(), bed.person.ok("live_request", tweaking()));
    let absolute = bed.scratch.home.join("lab/doc.md");
    for path in
        ["../lab/doc.md", "out/doc.md", "out/new.md", "link.md", ".git/doc.md", absolute.to_str().unwrap()]
    {
        agent.refused("live_snapshot", json!({"path": path}), "path_forbidden");
        agent.refused("live_history", json!({"path": path}), "path_forbidden");
        agent.refused(
            "live_commit",
            with(appending("k", 0, "More."), json!({"path": path})),
            "path_forbidden",
        );
        let variant = json!({
            "label": "x", "base_files": [{"path": path, "sha256": NO_BYTES}],
            "candidate_source_patch": {"summary": "x", "files": [{"path": path, "content": "x"}]},
        });
        agent.refused("live_submit_web", with(ids(&asked), json!({"variants": [variant]})), "path_forbidden");
    }
    assert_eq!(bed.read("../lab/doc.md"), DOC);
}

#[test]
fn what_is_oversized_is_refused_with_the_field_and_the_limit() {
    #[track_caller]
    fn check(member: &mut Member, op: &str, args: Value, words: [&str; 2]) {
        let why = member.refused(op, args, "invalid_args");
        assert!(words.iter().all(|word| why.contains(word)) && why.len() < 500, "{why:.500}");
    }
    let mut bed = Bed::new();
    let (mut agent, huge) = (bed.agent(), "x".repeat((4 << 20) + 1));
    let wordy = with(bed.person.asking(1), json!({"instruction": huge[..16_385]}));
    check(&mut bed.person, "live_request", wordy, ["instruction", "16384"]);

    let asked = bed.person.ask();
    let offering = |count, markdown: &str| {
        with(ids(&asked), json!({"variants": vec![json!({"label": "x", "markdown": markdown}); count]}))
    };
    check(&mut agent, "live_submit_markdown", offering(1, "x"), ["variants", "2"]);
    check(&mut agent, "live_submit_markdown", offering(6, "x"), ["variants", "5"]);
    check(&mut agent, "live_submit_markdown", offering(2, &huge[..131_073]), ["markdown", "131072"]);
    check(&mut agent, "live_submit_markdown", offering(2, &"é".repeat(70_000)), ["markdown", "131072"]);
    agent.propose(&asked);

    let asked = bed.person.ok("live_request", tweaking());
    let mut variant = agent.red_variant();
    variant["candidate_source_patch"]["files"][0]["content"] = json!(huge);
    check(
        &mut agent,
        "live_submit_web",
        with(ids(&asked), json!({"variants": [variant]})),
        ["content", "4194304"],
    );
    variant["candidate_source_patch"]["files"] = json!(vec![json!({"path": "a", "content": ""}); 17]);
    check(&mut agent, "live_submit_web", with(ids(&asked), json!({"variants": [variant]})), ["files", "16"]);

    bed.write("huge.md", &huge);
    check(&mut agent, "live_snapshot", json!({"path": "huge.md"}), ["huge.md", "4194304"]);
}
