//! Naming among many sessions beside naming among few, and what keeping track of many costs.

use std::{thread::sleep, time::Duration};

use crate::{
    measure::*,
    support::{Scratch, records::*, sid},
};

/// Long enough to take in each task that the broker repeats every minute or more often.
const WATCHED: Duration = Duration::from_secs(60);

fn home_of(sessions: u32) -> Scratch {
    let scratch = Scratch::new();
    for number in 0..sessions {
        let records = [prompt(&format!("Please look into ticket {number} of the shop")), reply("Done.")];
        scratch
            .write(format!(".claude/projects/-srv-{}/{}.jsonl", number % 500, sid(number)), lines(records));
    }
    scratch
}

pub(crate) fn run() {
    let homes = [20_000, 10].map(home_of);
    let brokers = homes.each_ref().map(Scratch::serve);
    for (way, name, code) in [
        ("id", "00000007", 0),
        ("title", "please look into ticket 7 of the shop", 0),
        ("a mistyped name", "tikcet", 1),
    ] {
        let tail = |home: &Scratch| seconds(|| assert_eq!(home.run(&["tail", name]).code, code));
        let [many, few] = medians(41, || homes.each_ref().map(tail));
        let measure = format!("`tail` by {way}, 20,000 sessions");
        report_times(&measure, "10 sessions", [many, few]);
    }

    homes[0].sync();
    let child = &brokers[0].child;
    let before = cpu_seconds(child);
    sleep(WATCHED);
    let share = (cpu_seconds(child) - before) / WATCHED.as_secs_f64();
    let memory = format!("{:.0} MB", megabytes(child, "VmRSS"));
    report("Idle CPU with them all archived", &memory, "", share * 100.0, "% of a core");
}
