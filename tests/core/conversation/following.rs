//! The `conversation` topic.

use super::*;

/// The entries of the frames up to the end of the file, each of which must start where the last ended.
fn appended(
    user: &mut Peer,
    topic: &str,
    offset: &mut u64,
    path: &std::path::Path,
) -> (Vec<String>, Vec<String>) {
    let (mut entries, mut queued) = (Vec::new(), Vec::new());
    while *offset < path.metadata().unwrap().len() {
        let data = user.frame(topic)["data"].take();
        assert_eq!(data["start"], *offset, "{data}");
        *offset = data["end"].as_u64().unwrap();
        entries.extend(outline(&data["entries"]));
        queued = outline(&data["queued"]);
    }
    (entries, queued)
}

#[test]
fn a_follower_hears_of_a_rewind_and_resumes_with_no_gap() {
    let scratch = Scratch::new();
    let topic = format!("conversation:{}", sid(1));
    let mut chain = Chain::default();
    let transcript = scratch.transcript(&sid(1));
    transcript.add(chain.link([prompt("a"), reply("A")]));
    let place = chain.tip.clone();
    let abandoned = chain.link([prompt("b"), reply("B")]);
    transcript.add(abandoned.clone());
    let broker = scratch.serve();
    let mut user = broker.user();
    let start = user.subscribe(&topic);
    let mut offset = start["size"].as_u64().unwrap();

    chain.tip = place;
    transcript.add(abandoned).add(chain.link([prompt("c")]));
    assert_eq!(appended(&mut user, &topic, &mut offset, &transcript.path).0, ["rewind", "c"]);

    broker.kill();
    transcript.append(filler(1 << 20)).add(chain.link([reply("C")]));
    let broker = scratch.serve();
    let mut user = broker.user();
    assert_eq!(
        user.subscribe_with(&topic, json!({"from": offset, "file_id": start["file_id"]}))["size"],
        offset
    );
    assert_eq!(appended(&mut user, &topic, &mut offset, &transcript.path).0, ["C"]);

    std::fs::write(&transcript.path, lines([prompt("anew")])).unwrap();
    let again = user.frame(&topic);
    assert!(again["snapshot"] == true && again["data"]["file_id"] != start["file_id"]);
}

#[test]
fn a_queued_prompt_shows_until_it_is_delivered_and_then_once() {
    let scratch = Scratch::new();
    let topic = format!("conversation:{}", sid(1));
    let transcript = scratch.transcript(&sid(1));
    transcript.add([prompt("work")]);
    let broker = scratch.serve();
    let mut user = broker.user();
    let mut offset = user.subscribe(&topic)["size"].as_u64().unwrap();
    let mut step = |records: Vec<Value>, entries: &[&str], queued: &[&str]| {
        transcript.add(records);
        let heard = appended(&mut user, &topic, &mut offset, &transcript.path);
        assert!(heard.0 == entries && heard.1 == queued, "{heard:?}");
        assert_eq!(outline(&read(&mut user, json!({}))["queued"]), queued);
    };
    step(
        vec![notification("b1", "completed"), enqueued("one"), enqueued("two"), enqueued("three")],
        &[],
        &["one", "two", "three"],
    );
    let removed = with(enqueued("two"), json!({"operation": "remove"}));
    let absorbed =
        json!({"attachment": {"type": "queued_command", "commandMode": "prompt", "prompt": "two"}});
    step(vec![removed, record("attachment", absorbed)], &["two"], &["one", "three"]);
    step(vec![dequeued(), prompt("one")], &["one"], &["three"]);
    // The process was killed with "three" in its queue.
    step(vec![prompt("resumed")], &["resumed"], &[]);
    assert_eq!(outline(&read(&mut user, json!({}))["entries"]), ["work", "two", "one", "resumed"]);
}

#[test]
fn an_agent_has_a_topic_of_its_own() {
    let scratch = Scratch::new();
    let transcript = scratch.transcript(&sid(1));
    transcript.add([prompt("go")]);
    let path = scratch
        .write(transcript.beside("subagents/agent-ascout.jsonl"), of_agent([injected("Look around.")]));
    let broker = scratch.serve();
    let mut user = broker.user();
    let topic = format!("conversation:{}/ascout", sid(1));
    let mut offset = user.subscribe(&topic)["size"].as_u64().unwrap();
    Transcript { path: path.clone(), ..scratch.transcript(&sid(1)) }.append(of_agent([reply("Nails.")]));
    assert_eq!(appended(&mut user, &topic, &mut offset, &path).0, ["Nails."]);

    user.refused(
        "topic_subscribe",
        json!({"topic": format!("conversation:{}/anobody", sid(1))}),
        "not_found",
    );
    user.refused(
        "topic_subscribe",
        json!({"topic": format!("conversation:{}/a/../x", sid(1))}),
        "topic_unknown",
    );
    broker.session(&sid(2)).refused("conversation_read", json!({"sid": sid(1)}), "forbidden");
}
