//! Restarts, replays and kills.

use crate::bed::*;

#[test]
fn a_replay_after_a_restart_gives_the_first_answer_and_one_edit() {
    let mut bed = Bed::new();
    let (mut agent, token) = bed.writer();
    let first = agent.ok("live_commit", appending("k", 0, "More."));
    bed.restart();
    let second = bed.session(&token, 2).ok("live_commit", appending("k", 0, "More."));
    assert_eq!((&second["edit_id"], &second["revision"]), (&first["edit_id"], &json!(1)));
    assert_eq!(bed.read("doc.md"), format!("{DOC}\nMore.\n"));
}

#[test]
fn a_replay_that_races_the_original_gives_one_edit() {
    let mut bed = Bed::new();
    let token = bed.token(json!({"name": "writer", "write": true}));
    let mut agents = [(); 6].map(|()| bed.session(&token, 1));
    let commit = with(appending("k", 0, "More."), json!({"anchor_policy": "recover"}));
    let sent = agents.each_mut().map(|agent| agent.send("live_commit", commit.clone()));
    let edits: Vec<_> =
        agents.iter_mut().zip(sent).map(|(agent, id)| agent.reply(&id)["edit_id"].take()).collect();
    assert_eq!(edits, vec![bed.person.history("doc.md")[0]["edit_id"].clone(); 6]);
    assert_eq!(bed.read("doc.md"), format!("{DOC}\nMore.\n"));
}

#[test]
fn a_key_gives_its_answer_to_no_other_path_or_agent() {
    let mut bed = Bed::new();
    bed.write("other.md", DOC);
    let (mut agent, _) = bed.writer();
    let commit = appending("k", 0, "More.");
    agent.ok("live_commit", commit.clone());
    agent.refused("live_commit", with(commit.clone(), json!({"path": "other.md"})), "idempotency_key_reused");
    let rival = bed.token(json!({"name": "rival", "write": true}));
    bed.session(&rival, 1).refused("live_commit", commit.clone(), "stale_revision");
    let stranger = bed.token(json!({"name": "stranger", "write": true, "workspaces": ["lab"]}));
    bed.session(&stranger, 1).refused("live_commit", commit, "forbidden");
}

#[test]
fn a_request_made_while_the_agent_is_away_is_delivered_when_it_comes() {
    let mut bed = Bed::new();
    let asked = bed.person.ask();
    bed.restart();
    assert_eq!(bed.agent().hear(&asked)["instruction"], "Shorten this");
}

#[test]
fn a_request_in_flight_and_then_its_variants_survive_restarts() {
    let mut bed = Bed::new();
    let asked = bed.person.ask();
    bed.agent().report(&asked, "working");
    bed.restart();
    let mut agent = bed.agent();
    assert_eq!(agent.hear(&asked)["state"], "working");
    agent.propose(&asked);
    bed.restart();
    bed.person.ok("live_resolve", accepting(&asked, "v1"));
    assert_eq!(bed.read("doc.md"), doc_with("We sell."));
    assert_eq!(bed.agent().hear(&asked)["outcome"], "accepted");
}

/// Only a debug build can be told to kill itself.
#[cfg(debug_assertions)]
mod killed {
    use std::{fs, os::unix::process::ExitStatusExt};

    use ccmsg_live::crash;

    use super::*;

    /// Has the broker die at a step of the op, starts another, and says whether the edit should be there.
    fn die_at(bed: &mut Bed, step: &str, op: &str, args: &Value) -> bool {
        bed.restart_with(&[(crash::VARIABLE, step)]);
        bed.person.send(op, args.clone());
        assert_eq!(bed.broker.child.wait().signal(), Some(9), "{step}");
        bed.restart();
        let names = fs::read_dir(bed.path("")).unwrap().map(|file| file.unwrap().file_name());
        assert_eq!(names.filter(|name| name.to_string_lossy().starts_with('.')).count(), 0, "{step}");
        ![crash::JOURNALED, crash::STAGED].contains(&step)
    }

    #[track_caller]
    fn check_file(bed: &mut Bed, path: &str, text: &str, edits: usize) {
        let (snapshot, history) = (bed.person.snapshot(path), bed.person.history(path));
        assert_eq!(
            (bed.read(path).as_str(), &snapshot["revision"], history.len()),
            (text, &json!(edits), edits)
        );
        assert!(history.iter().all(|edit| edit["sha256_after"] == snapshot["sha256"]));
    }

    #[test]
    fn at_each_step_of_a_commit_file_revision_history_and_key_agree() {
        for step in crash::STEPS {
            let (mut bed, commit, new) = (Bed::new(), appending("k", 0, "More."), format!("{DOC}\nMore.\n"));
            let landed = die_at(&mut bed, step, "live_commit", &commit);
            check_file(&mut bed, "doc.md", if landed { &new } else { DOC }, landed.into());
            let replayed = bed.person.ok("live_commit", commit);
            check_file(&mut bed, "doc.md", &new, 1);
            assert_eq!(replayed["edit_id"], bed.person.history("doc.md")[0]["edit_id"]);
        }
    }

    #[test]
    fn at_each_step_of_an_accept_the_preview_is_accepted_or_still_ready() {
        for step in crash::STEPS {
            let mut bed = Bed::new();
            let asked = bed.person.ask();
            bed.agent().propose(&asked);
            if !die_at(&mut bed, step, "live_resolve", &accepting(&asked, "v1")) {
                check_file(&mut bed, "doc.md", DOC, 0);
                bed.person.ok("live_resolve", accepting(&asked, "v1"));
            }
            check_file(&mut bed, "doc.md", &doc_with("We sell."), 1);
            assert_eq!(bed.standing(&asked), json!(["resolved", "accepted", "accepted"]), "{step}");
        }
    }

    #[test]
    fn at_each_step_of_a_patch_all_of_its_files_land_or_none() {
        for step in crash::STEPS {
            let mut bed = Bed::new();
            let asked = bed.person.ok("live_request", tweaking());
            bed.agent().propose_red(&asked);
            if !die_at(&mut bed, step, "live_resolve", &accepting(&asked, "v1")) {
                check_file(&mut bed, "index.html", PAGE, 0);
                check_file(&mut bed, "style.css", STYLE, 0);
                assert!(!bed.path("css").exists(), "{step}");
                bed.person.ok("live_resolve", accepting(&asked, "v1"));
            }
            red_files().iter().for_each(|(path, content)| check_file(&mut bed, path, content, 1));
            assert_eq!(bed.standing(&asked), json!(["resolved", "accepted", "accepted"]), "{step}");
        }
    }
}
