//! The archive beside zstd, ripgrep and live transcripts.

use std::{fs, os::unix::fs::symlink, path::Path, process::Command, thread::sleep, time::Duration};

use crate::{
    corpus::Corpus,
    measure::*,
    support::{Broker, Ran, Scratch, archive::files_below, json, shared},
};

/// A broker on a home that has the transcripts of `home`, all of them archived.
fn archive(home: &Path) -> (Scratch, Broker, f64) {
    let scratch = Scratch::new();
    fs::create_dir(scratch.config_home()).unwrap();
    symlink(home.join("projects"), scratch.config_home().join("projects")).unwrap();
    let broker = scratch.serve();
    let took = seconds(|| drop(scratch.sync()));
    (scratch, broker, took)
}

/// An empty folder takes the place of `projects`, which leaves only the copies.
fn take_originals_away(scratch: &Scratch) {
    let projects = scratch.config_home().join("projects");
    fs::remove_file(&projects).unwrap();
    fs::create_dir(&projects).unwrap();
    let state = scratch.sync();
    assert_eq!(state["archived_sessions"], state["sessions"]);
}

pub(crate) fn run() {
    size();
    page();
    search_and_footprint();
}

fn size() {
    let home = shared("public-transcripts/home");
    let (scratch, _broker, _) = archive(&home);
    let (mut ours, mut anchor) = (0, 0);
    for original in files_below(&home.join("projects")) {
        let place = scratch.config_home().join(original.strip_prefix(&home).unwrap());
        if let Some(copy) = scratch.copy_of(&place) {
            ours += copy.metadata().unwrap().len();
            anchor += Command::new("zstd").args(["-3", "-c"]).arg(original).output().unwrap().stdout.len();
        }
    }
    let (label, anchor_label) = (format!("{} kB", ours / 1000), format!("zstd -3 {} kB", anchor / 1000));
    let ratio = ours as f64 / anchor as f64;
    report("Archive of real transcripts", &label, &anchor_label, ratio, "x the size");
}

/// At random offsets, so that no page finds its frame unpacked already.
fn page() {
    let corpus = Corpus::of(500, 1);
    let (sid, session) = corpus.sessions().next().unwrap();
    let len = corpus.file(session).metadata().unwrap().len();
    let (scratch, archived, _) = archive(&corpus.home);
    take_originals_away(&scratch);
    let live_scratch = Scratch::new();
    let live = corpus.serve(&live_scratch);
    let mut users = [archived.user(), live.user()];
    let mut random = fastrand::Rng::with_seed(1);
    let [ours, anchor] = medians(201, || {
        let args = json!({"sid": sid, "before": random.u64(..len)});
        let [ours, anchor] = users.each_mut().map(|user| ask(user, "transcript_read", args.clone()));
        assert!(ours.1["lines"].is_array() && ours.1["lines"] == anchor.1["lines"]);
        [ours.0, anchor.0]
    });
    let anchor_label = format!("live {}", ms(anchor));
    report("A page of an archived 500 MB", &ms(ours), &anchor_label, ours / anchor, "x the time");
}

fn search_and_footprint() {
    const WATCHED: Duration = Duration::from_secs(10);
    let corpus = Corpus::of(1000, 400);
    let (scratch, broker, took) = archive(&corpus.home);
    report("Archiving 1 GB", &ms(took), "", 1000.0 / took, " MB/s");
    take_originals_away(&scratch);

    let query = corpus.manifest["needles"]["rare"]["query"].as_str().unwrap();
    let mut user = broker.user();
    let mut rg = Command::new("rg");
    rg.args(["-zilF", "--no-ignore", "--", query]).arg(scratch.state("archive"));
    let [ours, anchor] = medians(5, || {
        let (took, reply) = ask(&mut user, "session_search", json!({"query": query, "look_in": ["output"]}));
        assert_eq!(reply["ok"], true);
        [took, seconds(|| drop(Ran::of(&mut rg).ok()))]
    });
    let anchor_label = format!("rg -z {}", ms(anchor));
    report("Search of archived tool output", &ms(ours), &anchor_label, ours / anchor, "x the time");
    let peak = megabytes(&broker.child, "VmHWM");
    report("Peak memory for both", "", "", peak, " MB");

    let before = cpu_seconds(&broker.child);
    sleep(WATCHED);
    let share = (cpu_seconds(&broker.child) - before) / WATCHED.as_secs_f64();
    report("Idle CPU afterwards", "", "", share * 100.0, "% of a core");
}
