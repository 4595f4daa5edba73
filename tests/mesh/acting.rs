//! Ops that run code, asked for by another machine.

use std::fs;

use crate::support::*;

#[test]
#[ignore = "needs nats-server"]
fn a_machine_takes_no_op_that_runs_code_until_its_own_config_says_so() {
    let nats = Nats::start("");
    let here = Scratch::new();
    let there = Scratch::new();
    // Trusting the others gives a machine no power over them.
    let broker = here.serve_in_mesh("here", nats.address("nats"), &["--trust-mesh"]);
    let distrustful = there.serve_in_mesh("there", nats.address("nats"), &[]);
    let _session = FakeSession::start(&there, &sid(1));
    broker.sees(2);

    let arguments = json!({
        "to_instance": "ws://there", "sid": sid(1), "text": "hello", "cwd": "/no/such/folder",
        "ask_id": "one", "decision": "allow",
    });
    let table = ccmsg_protocol::table::OPS.iter();
    let ops: Vec<&str> = table
        .filter(|op| op.effect == ccmsg_protocol::table::Effect::RunsCode)
        .map(|op| op.row.name)
        .collect();
    for op in ["session_send", "session_retry", "session_interrupt", "session_new", "session_resume"] {
        assert!(ops.contains(&op), "{op}");
    }
    for op in &ops {
        assert!(broker.user().refused(op, arguments.clone(), "forbidden").contains("`trust-mesh = true`"));
    }
    assert_eq!(fs::read_to_string(there.state("audit.log")).unwrap().lines().count(), ops.len());
    distrustful.user().refused("session_new", arguments.clone(), "not_found");

    distrustful.stop();
    broker.sees(1);
    there.write(".config/ccmsg/config.toml", "trust-mesh = true\n");
    let _trusting = there.serve_in_mesh("there", nats.address("nats"), &[]);
    broker.sees(2);
    assert!(broker.user().refused("session_new", arguments, "not_found").contains("no folder"));
}

#[test]
#[ignore = "needs nats-server, Claude Code and tmux"]
fn a_session_on_another_machine_is_started_sent_to_interrupted_and_resumed() {
    let nats = Nats::start("");
    let here = Scratch::new();
    let there = Scratch::new();
    let _tmux = Tmux::usual(&there);
    let script = json!({"greet me": [{"text": "Good morning."}], "take your time": [{"delay": 100, "text": "At last."}]});
    let path = Claude::launcher(&there, script, &[]);
    there.write("shop/README.md", "");
    let mut serve = there.ccmsg(&["serve", "--json", "--listen", "127.0.0.1:0", "--trust-mesh"]);
    serve.args(["--instance", "ws://there", "--nats", nats.address("nats")]);
    let _far = Broker::start(&there, serve.env("CCMSG_MESH_KEY", MESH_KEY).env("PATH", path));
    let near = here.serve_in_mesh("here", nats.address("nats"), &[]);
    near.sees(2);

    let started = here.run(&["new", "--on", "there", "--json", "~/shop", "take your time"]).json();
    assert_eq!(started["instance"], "ws://there");
    let sid = started["start"]["sid"].as_str().unwrap();
    here.run(&["interrupt", sid]).ok();
    assert_eq!(here.run(&["send", sid, "--wait", "greet me"]).ok(), "Good morning.\n");
    here.run(&["attach", sid]).fails(1, "ssh -t");
    here.run(&["resume", sid]).fails(4, "already running");
    here.run(&["kill", sid]).ok();
    here.run(&["resume", sid]).ok();
    assert_eq!(here.run(&["send", sid, "--wait", "greet me"]).ok(), "Good morning.\n");
    here.run(&["kill", sid]).ok();
}
