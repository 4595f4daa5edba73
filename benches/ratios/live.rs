//! Live collaboration: dispatch, and the cost of a commit.

use std::{fs::File, io::Write};

use crate::{
    measure::*,
    support::{Scratch, json, records::with, sid},
};

pub(crate) fn run() {
    let scratch = Scratch::new();
    let paragraphs = |count| {
        (0..count)
            .map(|number| format!("Paragraph {number}: {}\n\n", "some *words* ".repeat(14)))
            .collect::<String>()
    };
    for (name, count) in [("short", 3), ("100k", 500), ("1m", 5000)] {
        scratch.write(format!("docs/{name}.md"), paragraphs(count));
    }
    let broker = scratch.serve_with(&["--workspace", "docs=docs"]);
    let at = |more| with(json!({"workspace": "docs"}), more);
    let (mut person, mut agent) = (broker.user(), broker.session(&sid(1)));
    agent.ok("live_attach", at(json!({})));
    agent.subscribe("live_requests:docs");

    let snapshot = person.ok("live_snapshot", at(json!({"path": "short.md"})));
    let (mut log, mut round) = (File::create(scratch.state("durable")).unwrap(), 0);
    let [dispatch, ping, write] = medians(200, || {
        round += 1;
        let instruction = format!("Round {round}.");
        let ask = json!({"kind": "generate", "path": "short.md", "block_ref": snapshot["blocks"][0]["ref"], "base_revision": snapshot["revision"], "instruction": instruction});
        let (line, id) = person.line("live_request", at(ask));
        pause();
        let dispatch = seconds(|| {
            person.send_text(&line);
            while !agent.socket().read().unwrap().into_text().unwrap().contains(&instruction) {}
        });
        let discard = at(json!({"preview_id": person.reply(&id)["preview_id"], "action": "discard"}));
        person.ok("live_resolve", discard);
        [
            dispatch,
            ping(&mut person),
            seconds(|| log.write_all(&[0; 4096]).and_then(|()| log.sync_all()).unwrap()),
        ]
    });
    let allowed = 10.0 * ping + write;
    report_times("A live request reaches the agent", "10 pings and a durable write", [dispatch, allowed]);

    let [small, large] = medians(21, || {
        ["100k.md", "1m.md"].map(|path| {
            round += 1;
            let snapshot = person.ok("live_snapshot", at(json!({"path": path})));
            let ops = json!([{"type": "block.replace", "ref": snapshot["blocks"][250]["ref"], "markdown": format!("Edit {round}.")}]);
            let commit = at(json!({"path": path, "base_revision": snapshot["revision"], "idempotency_key": round.to_string(), "ops": ops}));
            seconds(|| drop(person.ok("live_commit", commit)))
        })
    });
    report_times("A commit to 1 MB", "100 KB", [large, small]);
}
