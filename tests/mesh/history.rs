//! Naming and the archive reach every machine.

use crate::{
    fleet::Fleet,
    support::{records::*, *},
};

#[test]
#[ignore = "needs nats-server"]
fn a_name_is_resolved_on_every_machine_or_not_at_all() {
    let mut fleet = Fleet::start();
    fleet.homes[0].transcript(&sid(1)).add([title("deploy"), prompt("here")]);
    fleet.homes[1].transcript(&sid(2)).add([title("twin"), prompt("there")]);
    fleet.homes[2].transcript(&sid(3)).add([title("twin")]);
    for number in 100..130 {
        fleet.homes[1].transcript(&sid(number)).add([title("deploy the shop")]);
    }
    let here = &fleet.homes[0];
    assert!(here.run(&["tail", "deploy"]).ok().contains("here"));
    here.run(&["tail", "deplo"]).fails(2, "names 31 sessions");
    here.run(&["kill", "twin"]).fails(2, &sid(3));
    assert!(here.run(&["tail", "twin", "--on", "b"]).ok().contains("there"));

    fleet.brokers[2].child.kill();
    for name in ["twin", "unknown"] {
        here.run(&["tail", name]).fails(4, "ws://c");
    }
    assert!(here.run(&["tail", "00000002"]).ok().contains("there"));
}

#[test]
#[ignore = "needs nats-server"]
fn another_machines_archived_session_is_found_read_restored_and_removed() {
    let fleet = Fleet::start();
    let [here, there, _] = &fleet.homes;
    let transcript = there.transcript(&sid(1));
    let text = transcript.add([prompt("the needle")]).text();
    there.clean_up(&transcript);

    let mut user = fleet.brokers[0].user();
    let hit = user.ok("session_search", json!({"query": "needle"}))["hits"][0].take();
    assert_eq!(json!([hit["instance"], hit["archived"]]), json!(["ws://b", true]));
    assert_eq!(user.subscribe(&transcript.topic())["size"], text.len());
    assert_eq!(here.run(&["tail", "--raw", "needle"]).ok(), text);
    assert_eq!(here.run(&["archive", "--on", "b", "--json"]).json()["archived_sessions"], 1);
    assert_eq!(here.run(&["archive", "restore", "needle", "--json"]).json()["instance"], "ws://b");
    assert_eq!(transcript.text(), text);
    assert_eq!(here.run(&["archive", "rm", "the needle", "--json"]).json()["sessions"], 1);
}
