//! Topics across instances.

use std::fs;

use rustix::process::Signal;

use crate::{
    fleet::{Fleet, NATS_CONFIG},
    network::Stranger,
    support::{records::*, *},
};

fn next_of(user: &mut Peer, topic: &str, instance: &str) -> Value {
    user.next_where(|frame| {
        frame["topic"] == topic && frame["ev"] == "topic" && frame["instance"] == instance
    })
}

#[test]
#[ignore = "needs nats-server"]
fn a_late_joiner_gets_each_instances_value_and_a_lost_ones_rows_go() {
    let fleet = Fleet::start();
    let _sessions = [0, 1, 2].map(|at| FakeSession::start(&fleet.homes[at], &sid(at as u32)));
    fleet.homes[2].transcript(&sid(2)).add([api_error("Overloaded")]);
    let lists =
        [("agents", "agents"), ("peers", "peers"), ("sessions", "sessions"), ("session_errors", "errors")];
    let mut users = [fleet.brokers[0].user(), fleet.brokers[0].user()];
    for user in &mut users {
        for (topic, rows) in lists {
            user.ok("topic_subscribe", json!({"topic": topic}));
            let frames = ["ws://a", "ws://b", "ws://c"].map(|instance| next_of(user, topic, instance));
            assert!(frames.iter().all(|frame| frame["snapshot"] == true));
            assert_eq!(pluck(&frames[2]["data"][rows], "sid"), json!([sid(2)]));
        }
    }
    for (is_cut, expected) in [(true, json!([])), (false, json!([sid(2)]))] {
        fleet.cable.set_cut(is_cut);
        for (topic, rows) in lists {
            assert_eq!(
                pluck(&next_of(&mut users[1], topic, "ws://c")["data"][rows], "sid"),
                expected,
                "{topic}"
            );
        }
    }
}

#[test]
#[ignore = "needs nats-server"]
fn a_remote_transcript_stays_exact_through_every_outage() {
    let mut fleet = Fleet::start();
    let transcript = fleet.homes[2].transcript(&sid(1));
    transcript.append("");
    let mut user = fleet.brokers[0].user();
    user.subscribe(&transcript.topic());
    user.subscribe(&transcript.status_topic());
    let (mut received, mut round) = (String::new(), 0);
    let mut write = || {
        round += 1;
        transcript.append(filler(300_000)).add(task(&round.to_string(), &"big ".repeat(20_000)));
    };
    let mut check = |todos: usize| {
        received +=
            &user.appended(&transcript.topic(), received.len() as u64, transcript.text().len() as u64);
        assert!(received == transcript.text());
        user.until(&transcript.status_topic(), |status| status["todos"].as_array().unwrap().len() == todos);
    };
    write();
    check(1);

    fleet.nats = fleet.nats.restart(NATS_CONFIG, &mut write);
    check(2);

    fleet.cable.set_cut(true);
    write();
    fleet.brokers[0].sees(2);
    fleet.cable.set_cut(false);
    check(3);

    fleet.brokers[2].child.kill();
    write();
    fleet.restart(2);
    check(4);

    fs::write(&transcript.path, "replaced\n").unwrap();
    assert_eq!(user.frame(&transcript.topic())["snapshot"], true);
    user.refused("topic_subscribe", json!({"topic": format!("transcript:{}", sid(9))}), "session_not_found");
}

#[test]
#[ignore = "needs nats-server"]
fn a_topic_crosses_once_for_each_instance_and_only_while_someone_listens() {
    let fleet = Fleet::start();
    let transcript = fleet.homes[1].transcript(&sid(1));
    transcript.append("");
    let mut users: Vec<Peer> = (0..10).map(|_| fleet.brokers[0].user()).collect();
    // The catalogue has watches of its own, which are set by the time that it answers.
    fleet.brokers[1].user().ok("session_search", json!({}));
    let idle_watches = fleet.brokers[1].child.watches();
    for (offset, user) in users.iter_mut().enumerate() {
        user.subscribe(&transcript.topic());
        assert_eq!(user.frame(transcript.append("\n").topic().as_str())["data"]["start"], offset);
    }
    let mut stranger = Stranger::listening(fleet.nats.address("nats"));
    let mut carried = || stranger.overheard().iter().map(|(_, payload)| payload.len()).sum::<usize>();
    let line = "x".repeat(100_000);
    transcript.append(format!("{line}\n"));
    users.iter_mut().for_each(|user| drop(user.until(&transcript.topic(), |data| data["end"] == 100_011)));
    // A frame may pass a read that was already on its way, but never ten.
    assert!((100_000..250_000).contains(&carried()));

    drop(users);
    if cfg!(target_os = "linux") {
        eventually("the relay to end", || (fleet.brokers[1].child.watches() <= idle_watches).then_some(()));
        transcript.append(format!("{line}\n"));
        fleet.brokers[0].user().ok("instance_ping", json!({"to_instance": "ws://b"}));
        assert!(carried() < 20_000);
    }
}

#[test]
#[ignore = "needs nats-server"]
fn a_workspace_serves_a_person_and_an_agent_on_other_instances() {
    let fleet = Fleet::start();
    let document = fleet.homes[1].write("docs/a.md", "# Title\n\nOld words.\n");
    fleet.brokers[1].user().ok("live_workspace_add", json!({"name": "docs", "dir": document.parent()}));
    let at = |more: Value| with(json!({"workspace": "docs"}), more);
    let token =
        fleet.brokers[2].user().ok("token_create", json!({"name": "bot", "workspaces": ["docs"]}))["token"]
            .take();
    let (mut person, mut agent) =
        (fleet.brokers[0].user(), fleet.brokers[2].session_with(token.as_str().unwrap(), &sid(1)));
    agent.ok("live_attach", at(json!({})));
    agent.subscribe("live_requests:docs");
    assert_eq!(person.subscribe("live:docs")["attached"], true);

    let snapshot = person.ok("live_snapshot", at(json!({"path": "a.md"})));
    let ask = json!({"kind": "generate", "path": "a.md", "block_ref": snapshot["blocks"][1]["ref"], "base_revision": snapshot["revision"], "instruction": "Renew"});
    person.ok("live_request", at(ask));
    let request =
        agent.until("live_requests:docs", |data| data["requests"][0]["state"] == "delivered")["requests"][0]
            .take();
    let variants =
        json!([{"label": "a", "markdown": "New words."}, {"label": "b", "markdown": "Other words."}]);
    let submit = json!({"live_request_id": request["live_request_id"], "preview_id": request["preview_id"], "variants": variants});
    let accept = at(
        json!({"preview_id": request["preview_id"], "action": "accept", "variant_id": agent.ok("live_submit_markdown", at(submit))["variant_ids"][0]}),
    );
    agent.refused("live_resolve", accept.clone(), "forbidden");
    person.ok("live_resolve", accept);
    assert_eq!(fs::read_to_string(document).unwrap(), "# Title\n\nNew words.\n");
    agent.until("live_requests:docs", |data| data["requests"][0]["outcome"] == "accepted");
    drop(agent);
    person.until("live:docs", |data| data["attached"] == false);
}

#[test]
#[ignore = "needs nats-server"]
fn a_topic_that_is_slow_to_open_holds_up_nothing_else() {
    let mut fleet = Fleet::start();
    let topic = fleet.homes[1].transcript(&sid(1)).append("\n").topic();
    let mut user = fleet.brokers[0].user();
    fleet.brokers[1].child.signal(Signal::STOP);
    let asked = ["topic_subscribe", "topic_unsubscribe", "topic_subscribe"]
        .map(|op| user.send(op, json!({"topic": topic, "to_instance": "ws://b"})));
    user.ok("instance_ping", json!({}));
    assert!(user.backlog.is_empty(), "{:?}", user.backlog);

    fleet.brokers[1].child.signal(Signal::CONT);
    for id in asked {
        assert_eq!(user.next_where(|frame| frame["request_id"].is_string())["request_id"], id);
    }
}
