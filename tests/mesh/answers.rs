//! Answering a real Claude Code on another machine.

use crate::support::*;

#[test]
#[ignore = "needs nats-server, Claude Code and tmux"]
fn a_machine_takes_answers_from_others_only_once_its_config_says_so() {
    let nats = Nats::start("");
    let [laptop, server] = [Scratch::new(), Scratch::new()];
    let near = laptop.serve_in_mesh("laptop", nats.address("nats"), &[]);
    for route in [Route::Terminal, Route::Hook] {
        server.write(".config/ccmsg/config.toml", "");
        let far = server.serve_in_mesh("server", nats.address("nats"), &[]);
        near.sees(2);
        let mut session = Asking::start(&server, &far, route, &[]);
        let sid = session.claude.sid.clone();
        let [first, second] = ["first", "second"].map(|name| format!("{name}-{route:?}"));
        session
            .prompt("two steps", json!([bash(&format!("touch {first}")), bash(&format!("touch {second}"))]));
        session.asks(&first);
        laptop.run(&["answer", &sid, "--allow"]).fails(4, "`trust-mesh = true`");
        assert!(!session.has(&first));

        far.stop();
        near.sees(1);
        server.write(".config/ccmsg/config.toml", "trust-mesh = true");
        let far = server.serve_in_mesh("server", nats.address("nats"), &[]);
        near.sees(2);
        session.follow(&near);
        session.allow_in_terminal(&first);
        let ask = session.asks(&second);
        laptop.run(&["answer", &sid, "--ask", ask["id"].as_str().unwrap(), "--allow"]).ok();
        session.makes(&second);
        far.stop();
        near.sees(1);
    }
}
