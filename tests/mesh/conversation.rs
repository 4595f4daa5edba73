//! A conversation on another machine.

use crate::{
    fleet::Fleet,
    support::{records::*, *},
};

#[test]
#[ignore = "needs nats-server"]
fn a_remote_agents_conversation_is_paged_and_followed_through_an_outage() {
    let fleet = Fleet::start();
    let session = fleet.homes[2].transcript(&sid(1));
    session.add([prompt("go")]);
    let path = fleet.homes[2].write(session.beside("subagents/agent-ascout.jsonl"), "");
    let agent = Transcript { sid: sid(1), path };
    let essay = "word ".repeat(20_000);
    agent.add([reply(&essay)]);

    let mut user = fleet.brokers[0].user();
    let whose = json!({"sid": sid(1), "agent_id": "ascout"});
    let page = user.ok("conversation_read", whose.clone());
    assert_eq!(page["entries"][0]["cut"], true);
    assert_eq!(
        user.ok("conversation_entry_read", with(whose, json!({"offset": 0})))["entry"]["body"]["text"],
        essay
    );

    let topic = format!("conversation:{}/ascout", sid(1));
    agent.add([reply("one")]);
    user.subscribe_with(&topic, json!({"from": page["end"], "file_id": page["file_id"]}));
    let mut offset = page["end"].clone();
    let mut heard = || {
        let mut texts = Vec::new();
        while offset != agent.text().len() {
            let data = user.frame(&topic)["data"].take();
            assert_eq!(data["start"], offset);
            offset = data["end"].clone();
            texts.extend(
                data["entries"].as_array().unwrap().iter().map(|entry| entry["body"]["text"].clone()),
            );
        }
        texts
    };
    assert_eq!(heard(), ["one"]);
    agent.add([reply("two")]);
    assert_eq!(heard(), ["two"]);
    fleet.cable.set_cut(true);
    agent.add([reply("three")]).append(filler(600_000)).add([reply("four")]);
    fleet.cable.set_cut(false);
    assert_eq!(heard(), ["three", "four"]);
}
