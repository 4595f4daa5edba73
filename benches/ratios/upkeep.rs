//! What following a topic costs the broker on the large machine, while files grow.

use std::{
    fs::File,
    io::{self, Write},
    os::unix::net::UnixStream,
    thread,
    time::{Duration, Instant},
};

use crate::{
    machine::{Machine, WIDE},
    measure::*,
    support::{json, records::*, sid},
};

const APPENDING: Duration = Duration::from_secs(10);

pub(crate) fn run() {
    let machine = Machine::large();
    let scratch = &machine.scratch;
    // Otherwise the broker reads all history by itself, a minute after its start.
    scratch.run(&["search", "ticket"]).ok();
    let append_to = |number: u32, tokens: u32| {
        scratch.transcript(&sid(number)).add([reply_using("More.", 1000 + u64::from(tokens))]);
    };
    for topic in ["running_sessions", "sessions", "peers"] {
        let measure = format!("`{topic}`, 100 appends a second");
        follow(&machine, &measure, topic, |number| append_to(number % 200, number));
    }

    let wide = scratch.transcript(&sid(WIDE));
    for number in 0..5000 {
        wide.add(task(&number.to_string(), "Fix")).add(shell(&format!("b{number}"), "Build"));
    }
    let read = |number| tool("Read", json!({"file_path": format!("/usr/lib/{number}.rs")}), json!({}));
    wide.add((0..20_000).flat_map(read));
    let measure = "a status of 32,000 items, 100 appends a second";
    follow(&machine, measure, &wide.status_topic(), |number| append_to(WIDE, number));

    let folder = scratch.home.join("pictures");
    for number in 0..20_000 {
        scratch.write(folder.join(format!("{number}.png")), "");
    }
    let beside_a_log = scratch.transcript(&sid(30_000));
    beside_a_log.add([with(prompt("go"), json!({"cwd": folder}))]);
    let mut log = File::create(folder.join("out.log")).unwrap();
    let measure = "a status while a log grows among 20,000 files";
    follow(&machine, measure, &beside_a_log.status_topic(), |number| writeln!(log, "{number}").unwrap());
}

/// Reports the share of a core that the broker takes while `append` is called 100 times a second.
fn follow(machine: &Machine, measure: &str, topic: &str, mut append: impl FnMut(u32)) {
    let mut socket = UnixStream::connect(&machine.broker.socket).unwrap();
    let hello = json!({"op": "hello", "request_id": "h", "role": "user", "protocol_version": 2});
    let subscribe = json!({"op": "topic_subscribe", "request_id": "s", "topic": topic});
    writeln!(socket, "{hello}\n{subscribe}").unwrap();
    let mut frames = socket.try_clone().unwrap();
    thread::spawn(move || io::copy(&mut frames, &mut io::sink()));
    thread::sleep(Duration::from_secs(2));

    let before = cpu_seconds(&machine.broker.child);
    let began = Instant::now();
    for number in (0..).take_while(|_| began.elapsed() < APPENDING) {
        append(number);
        thread::sleep(Duration::from_millis(10));
    }
    let share = (cpu_seconds(&machine.broker.child) - before) / began.elapsed().as_secs_f64();
    socket.shutdown(std::net::Shutdown::Both).unwrap();
    report(&format!("Upkeep of {measure}"), "", "", share * 100.0, "% of a core");
}
