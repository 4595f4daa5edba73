//! Search beside ripgrep, and pings while the broker works.

use std::{fs, process::Command};

use crate::{
    corpus::Corpus,
    measure::*,
    support::{Peer, Ran, Scratch, Value, json, pluck},
};

fn rg(corpus: &Corpus, needle: &Value) -> f64 {
    let mode = if needle["regex"] == true { "-il" } else { "-ilF" };
    let mut command = Command::new("rg");
    command
        .args([mode, "--no-ignore", "--", needle["query"].as_str().unwrap()])
        .arg(corpus.home.join("projects"));
    seconds(|| assert!(Ran::of(&mut command).code < 2))
}

/// Seconds until the reply, whose hits must be the manifest's `copies` times over.
fn search(user: &mut Peer, needle: &Value, copies: usize) -> f64 {
    let (line, mut reply) = (
        user.line("session_search", json!({"query": needle["query"], "regex": needle["regex"]})).0,
        String::new(),
    );
    let took = seconds(|| {
        user.send_text(&line);
        while !reply.starts_with('{') {
            reply = user.socket().read().unwrap().into_text().unwrap().to_string();
        }
    });
    let mut found: Vec<String> =
        serde_json::from_value(pluck(&serde_json::from_str::<Value>(&reply).unwrap()["hits"], "sid"))
            .unwrap();
    found.sort();
    let said_by = needle["said_by"].as_object().unwrap().keys();
    assert!(found.iter().eq(said_by.flat_map(|sid| std::iter::repeat_n(sid, copies))), "{needle}");
    took
}

pub(crate) fn run() {
    let corpus = Corpus::of(1000, 400);
    let needles = &corpus.manifest["needles"];
    let [first, anchor] = medians(7, || {
        let scratch = Scratch::new();
        [search(&mut corpus.serve(&scratch).user(), &needles["rare"], 1), rg(&corpus, &needles["rare"])]
    });
    report(
        "First search, 1 GB",
        &ms(first),
        &format!("rg {}", ms(anchor)),
        first / anchor,
        "x the time",
        Goal::AtMost(2.0),
    );

    let scratch = Scratch::new();
    let broker = corpus.serve(&scratch);
    let mut user = broker.user();
    // So that every search that is timed is a repeat.
    search(&mut user, &needles["rare"], 1);
    for (name, needle) in needles.as_object().unwrap() {
        let [ours, anchor] = medians(21, || [search(&mut user, needle, 1), rg(&corpus, needle)]);
        report(
            &format!("Repeated search, {}", name.replace('_', " ")),
            &ms(ours),
            &format!("rg {}", ms(anchor)),
            anchor / ours,
            "x faster",
            Goal::AtLeast(10.0),
        );
    }
}

/// Ten links to each file stand in for ten times the history.
pub(crate) fn tenfold() {
    let corpus = Corpus::of(1000, 400);
    let [usual, large] = [1, 10].map(|copies| {
        medians(3, || {
            let scratch = Scratch::new();
            for (copy, (sid, session)) in
                (0..copies).flat_map(|copy| corpus.sessions().map(move |it| (copy, it)))
            {
                let folder = scratch.config_home().join(format!("projects/{copy}"));
                fs::create_dir_all(&folder).unwrap();
                std::os::unix::fs::symlink(corpus.file(session), folder.join(format!("{sid}.jsonl")))
                    .unwrap();
            }
            let broker = scratch.serve();
            let [first, repeated] =
                [(); 2].map(|()| search(&mut broker.user(), &corpus.manifest["needles"]["rare"], copies));
            [first, repeated, megabytes(&broker.child, "VmHWM")]
        })
    });
    for (figure, label) in ["First search, 10 GB", "Repeated search, 10 GB"].into_iter().enumerate() {
        report(
            label,
            &ms(large[figure]),
            &format!("1 GB {}", ms(usual[figure])),
            large[figure] / usual[figure],
            "x the time",
            Goal::AtMost(11.0),
        );
    }
    report(
        "Its peak memory",
        &format!("{:.0} MB", large[2]),
        &format!("1 GB {:.0} MB", usual[2]),
        large[2] / usual[2],
        "x",
        Goal::AtMost(10.0),
    );
}

pub(crate) fn pings_under_load() {
    let (one, many) = (Corpus::of(500, 1), Corpus::of(1000, 400));
    let [idle, busy] = medians(5, || {
        let scratch = Scratch::new();
        let broker = scratch.serve_with(&[
            "--config-home",
            one.home.to_str().unwrap(),
            "--config-home",
            many.home.to_str().unwrap(),
        ]);
        let mut user = broker.user();
        let idle = median((0..300).map(|_| ping(&mut user)));
        user.send(
            "topic_subscribe",
            json!({"topic": format!("session_status:{}", one.sessions().next().unwrap().0)}),
        );
        user.send("session_search", json!({"query": "quokkaflux"}));
        // Until the subscribe's reply, its snapshot and the search's reply are all in.
        [idle, median(std::iter::from_fn(|| (user.backlog.len() < 3).then(|| ping(&mut user))))]
    });
    report(
        "Ping during a fold and a search",
        &ms(busy),
        &format!("idle {}", ms(idle)),
        busy / idle,
        "x",
        Goal::AtMost(3.0),
    );
}
