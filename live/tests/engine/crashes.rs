//! Kills a real process at each step of a commit, then looks at what the next one finds.

#![cfg(debug_assertions)]

use std::{
    env, fs,
    io::Read,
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
    panic!("outlived the step: {answer:?}");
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
    let mut command = job(&bed, "accept", &ids);
    command.env(crash::PAUSE_VARIABLE, crash::RENAMED).env(crash::VARIABLE, crash::RESTORED);
    let mut child = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stderr.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    bed.write("doc.md", "Mine.\n");
    child.wait().unwrap();
    let bed = bed.restart();
    assert_eq!(folder(&bed), with(untouched(), json!({"doc.md": "Mine.\n"})));
}
