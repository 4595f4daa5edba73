//! Commands among 20,000 sessions of which 200 run, beside the same among 10, and the upkeep of topics.

use std::{
    io::{self, Write},
    os::unix::net::UnixStream,
    thread,
    time::{Duration, Instant},
};

use crate::{
    measure::*,
    support::{Broker, FakeSession, Scratch, Transcript, json, records::*, sid},
};

/// So that the ended list is as long as a busy week's.
const ENDED: u32 = 5000;
const APPENDING: Duration = Duration::from_secs(10);

struct Machine {
    broker: Broker,
    _running: Vec<FakeSession>,
    scratch: Scratch,
}

impl Machine {
    /// The first `running` sessions run, each with tasks and 2 MB of transcript.
    fn with(sessions: u32, running: u32) -> Self {
        let scratch = Scratch::new();
        // It turns the archive off, whose first copying would be timed with everything else.
        scratch.write(".claude/settings.json", r#"{"cleanupPeriodDays": 3650}"#);
        for file in ["objects/.keep", "refs/.keep"] {
            scratch.write(format!("shop/.git/{file}"), "");
        }
        scratch.write("shop/.git/HEAD", "ref: refs/heads/main\n");
        let talk = |number| {
            [prompt(&format!("Look into ticket {number} of the shop")), reply(&"It is fixed. ".repeat(30))]
        };
        for number in running..sessions {
            scratch.write(
                format!(".claude/projects/-srv-{}/{}.jsonl", number % 500, sid(number)),
                lines(talk(number)),
            );
        }
        let start = |number| {
            scratch.transcript(&sid(number)).add(task("1", "Fix")).append(filler(2 << 20)).add(talk(number));
            FakeSession::start(&scratch, &sid(number))
        };
        let running = (0..running).map(start).collect();
        Self { broker: scratch.serve(), _running: running, scratch }
    }

    /// Has sessions greet and leave.
    fn end(&self, numbers: std::ops::Range<u32>) {
        for batch in numbers.collect::<Vec<_>>().chunks(250) {
            let _greeted: Vec<_> = batch.iter().map(|number| self.broker.session(&sid(*number))).collect();
            self.broker.value("agents");
        }
    }

    /// The share of a core that the broker takes while a topic is followed and `append` is called 100 times a second.
    fn upkeep(&self, topic: &str, mut append: impl FnMut(u32)) -> f64 {
        let mut socket = UnixStream::connect(&self.broker.socket).unwrap();
        let hello = json!({"op": "hello", "request_id": "h", "role": "user", "protocol_version": 2});
        writeln!(socket, "{hello}\n{}", json!({"op": "topic_subscribe", "request_id": "s", "topic": topic}))
            .unwrap();
        let mut frames = socket.try_clone().unwrap();
        thread::spawn(move || io::copy(&mut frames, &mut io::sink()));
        thread::sleep(Duration::from_secs(2));
        let before = cpu_seconds(&self.broker.child);
        let began = Instant::now();
        for number in (0..).take_while(|_| began.elapsed() < APPENDING) {
            append(number);
            thread::sleep(Duration::from_millis(10));
        }
        let share = (cpu_seconds(&self.broker.child) - before) / began.elapsed().as_secs_f64();
        socket.shutdown(std::net::Shutdown::Both).unwrap();
        share
    }
}

pub(crate) fn run() {
    let machines = [Machine::with(20_000, 200), Machine::with(10, 10)];
    let [many, _] = &machines;
    many.end(200..200 + ENDED);
    let rows = many.scratch.run(&["ls", "--json"]).json();
    assert_eq!(rows.as_array().unwrap().iter().filter(|row| row["todos"]["total"] == 1).count(), 200);

    let title = "look into ticket 7 of the shop";
    for (name, args) in [
        ("`ls`", &["ls"][..]),
        ("`ls --json`", &["ls", "--json"]),
        ("`status` by prefix", &["status", "00000007"]),
        ("`status` by title", &["status", title]),
        ("`tail` by prefix", &["tail", "00000007"]),
        ("`tail` by title", &["tail", title]),
    ] {
        let time = |machine: &Machine| seconds(|| drop(machine.scratch.run(args).ok()));
        let [many, few] = medians(101, || machines.each_ref().map(time));
        let measure = format!("{name}, 20,000 sessions of which 200 run");
        report(
            &measure,
            &ms(many),
            &format!("10 sessions {}", ms(few)),
            many / few,
            "x the time",
            Goal::AtMost(2.0),
        );
    }

    let report_upkeep = |measure: &str, share: f64| {
        report(&format!("Upkeep of {measure}"), "", "", share * 100.0, "% of a core", Goal::AtMost(10.0));
    };
    let append_to = |number: u32, tokens: u32| {
        many.scratch.transcript(&sid(number)).add([reply_using("More.", 1000 + u64::from(tokens))]);
    };
    for topic in ["running_sessions", "sessions", "peers"] {
        let share = many.upkeep(topic, |number| append_to(number % 200, number));
        report_upkeep(&format!("`{topic}`, 5,000 ended, 100 appends a second"), share);
    }
    let wide = many.scratch.transcript(&sid(0));
    widen(&many.scratch, &wide);
    let share = many.upkeep(&wide.status_topic(), |number| append_to(0, number));
    report_upkeep("a status of 32,000 items, 100 appends a second", share);

    let folder = many.scratch.home.join("pictures");
    for number in 0..20_000 {
        many.scratch.write(folder.join(format!("{number}.png")), "");
    }
    let beside_a_log = many.scratch.transcript(&sid(30_000));
    beside_a_log.add([with(prompt("go"), json!({"cwd": folder}))]);
    let mut log = std::fs::File::create(folder.join("out.log")).unwrap();
    let share = many.upkeep(&beside_a_log.status_topic(), |number| writeln!(log, "{number}").unwrap());
    report_upkeep("a status while a log grows among 20,000 files", share);
}

fn widen(scratch: &Scratch, transcript: &Transcript) {
    let tasks = (0..5000)
        .flat_map(|number| [task(&number.to_string(), "Fix"), shell(&format!("b{number}"), "Build")]);
    let read = |number| tool("Read", json!({"file_path": format!("/usr/lib/{number}.rs")}), json!({}));
    transcript.add(tasks.chain((0..20_000).map(read)).flatten());
    for number in 0..2000 {
        scratch.write(transcript.beside(&format!("subagents/agent-a{number:016x}.meta.json")), "{}");
        scratch
            .write(transcript.beside(&format!("subagents/agent-a{number:016x}.jsonl")), lines([reply("x")]));
    }
}
