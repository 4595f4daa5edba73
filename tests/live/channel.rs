//! What the channel between a person and an agent promises, on frames.

use std::time::{Duration, Instant};

use ccmsg_live::limits::LEASE;

use crate::bed::*;

#[test]
fn an_agent_attaches_and_is_present() {
    let mut bed = Bed::new();
    assert_eq!(bed.person.subscribe("live:shop")["attached"], false);
    let mut agent = bed.agent();
    let session = &bed.person.until("live:shop", |view| view["attached"] == true)["session"];
    assert_eq!((&session["sid"], &session["agent_name"]), (&json!(sid(1)), &json!("Bot")));
    assert_eq!(agent.ok("live_attach", json!({}))["session_id"], session["session_id"]);
    assert_eq!(pluck(&bed.broker.value("live_workspaces")["workspaces"], "attached"), json!([false, true]));
}

#[test]
fn a_dispatch_reaches_the_waiting_agent_at_once() {
    let mut bed = Bed::new();
    let (mut agent, asking) = (bed.agent(), bed.person.asking(1));
    let asked = bed.person.ok("live_request", asking.clone());
    let stored = Instant::now();
    let request = agent.hear(&asked);
    assert!(stored.elapsed() < Duration::from_secs(1));
    assert_eq!(with(request.clone(), asking), request);
    assert_eq!(request["block_markdown"], "We sell things.");
    assert_eq!(request["idempotency_key"], format!("live:{}", asked["live_request_id"].as_str().unwrap()));
}

#[test]
fn an_agents_edit_lands_as_clean_markdown_and_names_its_request() {
    let mut bed = Bed::new();
    let ((mut agent, _), asked) = (bed.writer(), bed.person.ask());
    let request = agent.hear(&asked);
    let committed = agent.ok("live_commit", answering(&request, "We sell."));
    assert_eq!((bed.read("doc.md"), &committed["revision"]), (doc_with("We sell."), &json!(1)));
    let edit = &bed.person.history("doc.md")[0];
    assert_eq!(edit["in_response_to"], request["idempotency_key"]);
    assert_eq!(edit["live_request_id"], asked["live_request_id"]);
    assert_eq!(edit["live_session_id"], bed.broker.value("live:shop")["session"]["session_id"]);
    assert_eq!(edit["by"]["token"], "writer");
}

#[test]
fn a_steer_reaches_the_agent_while_it_works_and_after() {
    let mut bed = Bed::new();
    let (mut agent, first) = (bed.agent(), bed.person.ask());
    agent.report(&first, "working");
    let second = bed.person.ok("live_request", steering(&first, "Warmer"));
    let request = agent.hear(&second);
    assert_eq!(
        (&request["kind"], &request["earlier"]["instruction"]),
        (&json!("steer"), &json!("Shorten this"))
    );
    agent.refused(
        "live_submit_markdown",
        with(ids(&first), json!({"variants": variants()})),
        "invalid_state",
    );

    agent.propose(&second);
    let third = bed.person.ok("live_request", steering(&second, "Less so"));
    assert_eq!(pluck(&agent.hear(&third)["earlier"]["variants"], "label"), json!(["Short", "Warm"]));
    agent.propose(&third);
    bed.person.ok("live_resolve", accepting(&third, "v1"));
    assert_eq!(bed.read("doc.md"), doc_with("We sell."));
}

#[test]
fn an_accept_and_a_revert_are_reported_to_the_agent() {
    let mut bed = Bed::new();
    let (mut agent, asked) = (bed.agent(), bed.person.ask());
    agent.propose(&asked);
    assert_eq!(bed.read("doc.md"), DOC);
    let accepted = bed.person.ok("live_resolve", accepting(&asked, "v2"));
    assert_eq!(bed.read("doc.md"), doc_with("We *love* tea."));
    assert_eq!(agent.hear_when(&asked, |it| it["outcome"] == "accepted")["state"], "resolved");
    bed.person.ok("live_revert", json!({"edit_id": accepted["edit_id"]}));
    assert_eq!(bed.read("doc.md"), DOC);
    assert_eq!(agent.hear_when(&asked, |it| it["outcome"] == "reverted")["state"], "resolved");
}

#[test]
fn stale_intent_fails_closed() {
    let mut bed = Bed::new();
    let ((mut agent, _), asked) = (bed.writer(), bed.person.ask());
    let (request, edited) = (agent.hear(&asked), DOC.replace("Shop", "Store"));
    bed.write("doc.md", &edited);
    agent.refused("live_commit", answering(&request, "We sell."), "stale_revision");
    assert_eq!(agent.report(&asked, "error"), "stale");
    let rebased =
        with(answering(&request, "We sell."), json!({"base_revision": 1, "anchor_policy": "recover"}));
    agent.refused("live_commit", rebased, "stale_revision");
    assert_eq!(bed.standing(&asked), json!(["stale", null, "invalidated"]));
    assert_eq!(bed.read("doc.md"), edited);
}

#[test]
fn an_agent_that_crashed_replays_its_commit_without_a_second_edit() {
    let mut bed = Bed::new();
    let ((mut agent, token), asked) = (bed.writer(), bed.person.ask());
    let commit = answering(&agent.hear(&asked), "We sell things.\n\nAnd more.");
    let first = agent.ok("live_commit", commit.clone());
    drop(agent);

    let mut agent = bed.session(&token, 1).attached();
    assert_eq!(answering(&agent.hear(&asked), "We sell things.\n\nAnd more."), commit);
    let second = agent.ok("live_commit", commit);
    assert_eq!((&second["edit_id"], &second["revision"]), (&first["edit_id"], &first["revision"]));
    assert_eq!(bed.read("doc.md"), doc_with("We sell things.\n\nAnd more."));
    assert_eq!(bed.person.history("doc.md").len(), 1);
}

#[test]
fn one_request_is_open_at_a_time_and_a_refused_one_leaves_nothing() {
    let mut bed = Bed::new();
    let (mut agent, asked) = (bed.agent(), bed.person.ask());
    for another in [bed.person.asking(0), tweaking()] {
        let why = bed.person.refused("live_request", another, "outstanding_request");
        assert!(why.contains(asked["live_request_id"].as_str().unwrap()), "{why}");
    }
    assert_eq!(pluck(&bed.broker.value("live:shop")["previews"], "preview_id"), json!([asked["preview_id"]]));
    bed.person_in("lab").ask();

    agent.propose(&asked);
    bed.person.ok("live_request", tweaking());
    bed.person.refused("live_request", steering(&asked, "Warmer"), "outstanding_request");
    assert_eq!(bed.standing(&asked), json!(["resolved", null, "ready"]));
}

#[test]
fn presence_lapses_after_the_lease_and_the_next_agent_inherits_the_request() {
    let mut bed = Bed::new();
    let (mut first, asked) = (bed.agent(), bed.person.ask());
    let mut second = bed.session(&bed.broker.token, 2);
    second.refused("live_attach", json!({}), "invalid_state");
    first.report(&asked, "working");
    let left = Instant::now();
    first.peer.ok("topic_unsubscribe", json!({"topic": "live_requests:shop"}));
    bed.view_when(|view| view["attached"] == false);
    assert!(left.elapsed() >= LEASE - Duration::from_millis(10), "{:?}", left.elapsed());

    let mut second = bed.session(&bed.broker.token, 2).attached();
    assert_eq!(second.hear(&asked)["state"], "pending");
    let mut returned = bed.session(&bed.broker.token, 1);
    returned.refused("live_attach", json!({}), "invalid_state");
    second.propose(&asked);
}

#[test]
fn presence_holds_through_long_work_but_not_through_unanswered_pings() {
    let bed = Bed::new();
    let mut working = Member { workspace: "lab", ..bed.session(&bed.broker.token, 2) }.attached();
    let asked = bed.person_in("lab").ask();
    working.report(&asked, "working");
    // A peer answers pings only while it reads.
    let _frozen = bed.agent();
    std::thread::scope(|scope| {
        scope.spawn(|| working.hear_when(&asked, |it| it["outcome"] == "discarded"));
        bed.view_when(|view| view["attached"] == false);
        assert_eq!(bed.broker.value("live:lab")["attached"], true);
        bed.person_in("lab").ok("live_resolve", discarding(&asked));
    });
}

#[test]
fn an_agent_hears_and_reaches_only_its_own_workspace() {
    let mut bed = Bed::new();
    let token = bed.token(json!({"name": "bot"}));
    let mut agent = bed.session(&token, 1).attached();
    let (elsewhere, asked) = (bed.person_in("lab").ask(), bed.person.ask());
    let heard = agent.until("live_requests:shop", |data| data["requests"] != json!([]));
    assert_eq!(pluck(&heard["requests"], "live_request_id"), json!([asked["live_request_id"]]));

    let args = with(ids(&elsewhere), json!({"path": "doc.md", "status": "done", "variants": variants()}));
    for op in
        ["live_attach", "live_snapshot", "live_history", "live_files", "live_reply", "live_submit_markdown"]
    {
        agent.refused(op, with(args.clone(), json!({"workspace": "lab"})), "forbidden");
        bed.broker.connect().refused(op, with(args.clone(), json!({"workspace": "lab"})), "hello_required");
    }
    agent.refused("topic_subscribe", json!({"topic": "live_requests:lab"}), "forbidden");
    for op in ["live_reply", "live_submit_markdown", "live_preview_read"] {
        agent.refused(op, args.clone(), "not_found");
    }
    bed.person.refused("live_resolve", discarding(&elsewhere), "not_found");
}
