//! Kills a real process at each step of a commit, then looks at what the next one finds.

#![cfg(debug_assertions)]

use std::{
    env, fs,
    io::{BufRead, BufReader, Write},
    os::unix::process::ExitStatusExt,
    path::Path,
    process::{Command, Stdio},
};

use ccmsg_live::crash::{self, STEPS};
use serde_json::{Value, json};

use crate::bed::*;

const JOB: &str = "CCMSG_TEST_JOB";
const PATCH: &[(&str, &str)] = &[("page.html", "<h1>New</h1>\n"), ("doc.md", "New.\n"), ("new.css", "h1{}")];

/// Runs the calling test again in a child, where [`do_job`] takes over.
fn job(bed: &Bed, op: &str, args: &Value) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--nocapture", "--exact", std::thread::current().name().unwrap()]).stdout(Stdio::piped());
    command.env(JOB, json!([bed.root, op, args]).to_string());
    command
}

fn crash_at(step: &str, bed: &Bed, op: &str, args: &Value) {
    let child = job(bed, op, args).env(crash::VARIABLE, step).output().unwrap();
    assert_eq!(child.status.signal(), Some(9), "{step}: {child:?}");
}

fn do_job() {
    let Ok(job) = env::var(JOB) else { return };
    let (root, op, args): (String, String, Value) = serde_json::from_str(&job).unwrap();
    let bed = Bed::open_at(Path::new(&root));
    let answer = match op.as_str() {
        "commit" => bed.commit(args),
        "revert" => bed.revert(&args),
        action => bed.resolve(&args, action),
    };
    println!("{answer:?}");
    std::process::exit(0);
}

/// Runs a job, and calls `meanwhile` with each of `steps` as the job comes to it. Returns the answer.
fn paused_at(steps: &[&str], mut job: Command, meanwhile: impl Fn(&str)) -> String {
    job.env(crash::PAUSE_VARIABLE, steps.join(" ")).stdin(Stdio::piped()).stderr(Stdio::piped());
    let mut child = job.spawn().unwrap();
    let mut reached = BufReader::new(child.stderr.take().unwrap()).lines();
    for step in steps {
        assert_eq!(reached.next().unwrap().unwrap(), *step);
        meanwhile(step);
        writeln!(child.stdin.as_ref().unwrap()).unwrap();
    }
    String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap()
}

/// The same job on a local disk, and on one that cannot exchange files.
fn on_each_disk(test: impl Fn(&dyn Fn(Command) -> Command)) {
    test(&|job| job);
    test(&|mut job| {
        job.env(crash::NETWORK_DISK_VARIABLE, "1");
        job
    });
}

fn lands(step: &str) -> bool {
    ![crash::JOURNALED, crash::STAGED].contains(&step)
}

/// Every file's name and text, so that a leftover shows.
fn folder(bed: &Bed) -> Value {
    let names =
        fs::read_dir(bed.path("")).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.map(|name| (name.clone(), bed.read(&name))).collect()
}

fn untouched() -> Value {
    json!({"doc.md": DOC, "page.html": PAGE})
}

fn patched() -> Value {
    PATCH.iter().copied().collect()
}

#[test]
fn file_revision_history_and_key_agree() {
    do_job();
    for step in STEPS {
        let bed = Bed::new();
        let args = bed.op("append", 0, "More.");
        let edited = with(untouched(), json!({"doc.md": format!("{DOC}\nMore.\n")}));
        crash_at(step, &bed, "commit", &args);
        let bed = bed.restart();
        assert_eq!(folder(&bed), if lands(step) { edited.clone() } else { untouched() }, "{step}");
        assert_eq!(bed.snapshot("doc.md").unwrap()["revision"], u64::from(lands(step)));
        assert_eq!(bed.history("doc.md").len(), usize::from(lands(step)));

        let replay = bed.commit(args).unwrap();
        let history = bed.history("doc.md");
        assert_eq!((folder(&bed), history.len(), &history[0]["edit_id"]), (edited, 1, &replay["edit_id"]));
    }
}

#[test]
fn a_patch_lands_whole_or_not_at_all() {
    do_job();
    for step in STEPS {
        let bed = Bed::new();
        let ids = bed.ready_web(bed.patch(PATCH));
        crash_at(step, &bed, "accept", &ids);
        let bed = bed.restart();
        if !lands(step) {
            assert_eq!((folder(&bed), bed.states(&ids)), (untouched(), "resolved - ready".into()), "{step}");
            bed.resolve(&ids, "accept").unwrap();
        }
        assert_eq!(
            (folder(&bed), bed.states(&ids)),
            (patched(), "resolved accepted accepted".into()),
            "{step}"
        );

        crash_at(step, &bed, "revert", &bed.history("new.css")[0]);
        let bed = bed.restart();
        assert_eq!(folder(&bed), if lands(step) { untouched() } else { patched() }, "{step}");
        assert_eq!(bed.history("new.css").len(), 1 + usize::from(lands(step)));
    }
}

#[test]
fn an_outside_edit_to_a_waiting_file_undoes_the_patch_even_if_recovery_dies() {
    do_job();
    let bed = Bed::new();
    let ids = bed.ready_web(bed.patch(PATCH));
    crash_at(crash::RENAMED, &bed, "accept", &ids);
    assert_eq!(bed.read("page.html"), PATCH[0].1);
    bed.write("doc.md", "Mine.\n");
    crash_at(crash::RESTORED, &bed, "accept", &ids);
    let bed = bed.restart();
    assert_eq!(folder(&bed), with(untouched(), json!({"doc.md": "Mine.\n"})));
    assert_eq!((bed.history("page.html"), bed.states(&ids)), (vec![], "resolved - ready".into()));
}

#[test]
fn an_outside_edit_to_a_landed_file_comes_after_the_patch() {
    do_job();
    let bed = Bed::new();
    let ids = bed.ready_web(bed.patch(PATCH));
    crash_at(crash::RENAMED, &bed, "accept", &ids);
    bed.write("page.html", "Mine.\n");
    let bed = bed.restart();
    assert_eq!(folder(&bed), with(patched(), json!({"page.html": "Mine.\n"})));
    assert_eq!(bed.history("page.html")[0]["revision"], 1);
    assert_eq!(bed.snapshot("page.html").unwrap()["revision"], 2);
}

#[test]
fn a_save_while_the_earlier_files_of_a_patch_land_is_kept() {
    do_job();
    let bed = Bed::new();
    let ids = bed.ready_web(bed.patch(&PATCH[..2]));
    paused_at(&[crash::RENAMED], job(&bed, "accept", &ids), |_| bed.write("doc.md", "Mine.\n"));
    assert_eq!(folder(&bed), with(untouched(), json!({"doc.md": "Mine.\n"})));
}

#[test]
fn a_save_after_the_last_check_is_kept_however_it_is_made() {
    do_job();
    let in_place: fn(&Bed, &str) = |bed, path| bed.write(path, "Mine.\n");
    let by_rename: fn(&Bed, &str) = |bed, path| {
        bed.write("saving", "Mine.\n");
        fs::rename(bed.path("saving"), bed.path(path)).unwrap();
    };
    on_each_disk(|disk| {
        for (save, path) in [(in_place, "doc.md"), (by_rename, "page.html"), (in_place, "new.css")] {
            let bed = Bed::new();
            let ids = bed.ready_web(bed.patch(PATCH));
            let answer = paused_at(&[crash::CHECKED], disk(job(&bed, "accept", &ids)), |_| save(&bed, path));
            assert!(answer.contains("BaseDrift"), "{answer}");
            assert_eq!(folder(&bed), with(untouched(), json!({path: "Mine.\n"})));
        }
        let bed = Bed::new();
        let edit = bed.resolve(&bed.ready_web(bed.patch(PATCH)), "accept").unwrap();
        paused_at(&[crash::CHECKED], disk(job(&bed, "revert", &edit)), |_| in_place(&bed, "new.css"));
        assert_eq!(folder(&bed), with(patched(), json!({"new.css": "Mine.\n"})));
    });
}

#[test]
fn a_save_after_the_last_check_is_kept_through_a_crash() {
    do_job();
    let bed = Bed::new();
    let mut job = job(&bed, "commit", &bed.op("append", 0, "More."));
    job.env(crash::VARIABLE, crash::RENAMED);
    paused_at(&[crash::CHECKED], job, |_| bed.write("doc.md", "Mine.\n"));
    let bed = bed.restart();
    assert_eq!(
        (folder(&bed), bed.history("doc.md")),
        (with(untouched(), json!({"doc.md": "Mine.\n"})), vec![])
    );
}

#[test]
fn two_saves_around_the_exchange_are_both_kept() {
    do_job();
    let bed = Bed::new();
    let job = job(&bed, "commit", &bed.op("append", 0, "More."));
    let answer = paused_at(&[crash::CHECKED, crash::RENAMED], job, |step| bed.write("doc.md", step));
    let files = folder(&bed);
    let (copy, text) = files.as_object().unwrap().iter().find(|(name, _)| name.contains("conflict")).unwrap();
    assert_eq!([&files["doc.md"], text], [crash::RENAMED, crash::CHECKED]);
    assert!(answer.contains(copy), "{answer}");
}

#[test]
fn a_disk_that_can_neither_exchange_nor_fully_sync_takes_a_patch_through_any_crash() {
    do_job();
    for step in [crash::SET_ASIDE, crash::RENAMED, "none"] {
        let bed = Bed::new();
        let ids = bed.ready_web(bed.patch(PATCH));
        let mut job = job(&bed, "accept", &ids);
        let ended = job.env(crash::NETWORK_DISK_VARIABLE, "1").env(crash::VARIABLE, step).output().unwrap();
        assert_eq!(ended.status.success(), step == "none");
        let bed = bed.restart();
        assert_eq!(
            (folder(&bed), bed.states(&ids)),
            (patched(), "resolved accepted accepted".into()),
            "{step}"
        );
    }
}
