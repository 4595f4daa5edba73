//! From an answer to the tool starting, on a real Claude Code.

use std::{thread::sleep, time::Duration};

use crate::{
    measure::*,
    support::{Asking, Child, Route, Scratch, Value, bash, json},
};

const ROUNDS: usize = 9;

pub(crate) fn run() {
    for (route, name) in [(Route::Terminal, "in tmux"), (Route::Hook, "by the hook")] {
        let scratch = Scratch::new();
        let broker = scratch.serve();
        let mut session = Asking::start(&scratch, &broker, route, &[]);
        let calls: Vec<Value> =
            (0..3 * ROUNDS).map(|step| bash(&format!("touch step-{step}-done"))).collect();
        session.prompt("take the steps", json!(calls));

        let mut page = broker.user();
        let mut steps = 0..;
        let [typed, op, command, start_up] = medians(ROUNDS, || {
            let typed = time_step(&mut session, &mut steps, |session, _| {
                session.claude.tmux.run(&["send-keys", "1"])
            });
            let op = time_step(&mut session, &mut steps, |session, ask| {
                page.send("session_answer", session.allowing(ask))
            });
            let command = time_step(&mut session, &mut steps, |session, _| {
                Child::spawn(&mut scratch.ccmsg(&["answer", &session.claude.sid, "--allow"]))
            });
            [typed, op, command, seconds(|| drop(scratch.run(&["--version"])))]
        });
        let keys = format!("The key typed into tmux {}", ms(typed));
        report(&format!("An answer from the page, {name}"), &ms(op), &keys, op / typed, "x");
        let anchor = format!("{keys}, start-up {}", ms(start_up));
        let ratio = (command - start_up) / typed;
        report(&format!("`ccmsg answer`, {name}"), &ms(command), &anchor, ratio, "x");
    }
}

/// What `answer` returns is kept until the tool has run.
fn time_step<T>(
    session: &mut Asking<'_>,
    steps: &mut impl Iterator<Item = usize>,
    answer: impl FnOnce(&Asking<'_>, &Value) -> T,
) -> f64 {
    let file = format!("step-{}-done", steps.next().unwrap());
    let ask = session.asks(&file);
    // A person takes at least this long, and a younger dialog may drop keys.
    sleep(Duration::from_millis(1300));
    let mut _kept = None;
    let took = seconds(|| {
        _kept = Some(answer(session, &ask));
        while !session.has(&file) {
            sleep(Duration::from_micros(200));
        }
    });
    // A command takes a moment more to learn that its answer was taken.
    sleep(Duration::from_millis(200));
    took
}
