//! The fold of a session's own transcript.

use std::fs;

use crate::support::{records::*, *};

fn fold_text(text: impl AsRef<[u8]>) -> Value {
    let scratch = Scratch::new();
    let topic = scratch.transcript(&sid(1)).append(text).status_topic();
    scratch.serve().value(&topic)
}

fn fold(records: &[&[Value]]) -> Value {
    fold_text(lines(records.concat()))
}

#[test]
fn tasks_keep_both_ends_of_their_edges() {
    let mut refused = task_update("1", json!({"status": "deleted"}));
    refused[1]["toolUseResult"]["success"] = json!(false);
    let reminder = json!({"type": "task_reminder", "content": [{"id": "4", "subject": "From a teammate", "status": "in_progress", "owner": "qa"}]});
    let status = fold(&[
        &task("1", "Design"),
        &task("2", "Build"),
        &task("3", "Ask"),
        &task_update("2", json!({"addBlockedBy": ["1", "3", "9"], "owner": "lead", "subject": "Build it"})),
        &task_update("3", json!({"status": "deleted"})),
        &task_update("1", json!({"status": "completed", "addBlocks": ["2"]})),
        &refused,
        &[record("attachment", json!({"attachment": reminder}))],
    ]);
    let expected = json!([
        {"id": "1", "subject": "Design", "status": "completed", "blocked_by": [], "blocks": ["2"]},
        {"id": "2", "subject": "Build it", "status": "pending", "owner": "lead", "blocked_by": ["1"], "blocks": []},
        {"id": "4", "subject": "From a teammate", "status": "in_progress", "owner": "qa", "blocked_by": [], "blocks": []},
    ]);
    assert_eq!(status["todos"], expected);
}

#[test]
fn todo_write_replaces_the_list() {
    let write = |names: &[&str]| {
        tool(
            "TodoWrite",
            json!({}),
            json!({"newTodos": names.iter().map(|it| json!({"content": it, "status": "pending"})).collect::<Value>()}),
        )
    };
    let todos = &fold(&[&write(&["a", "b", "c"]), &write(&["c", "d"])])["todos"];
    assert_eq!((pluck(todos, "id"), pluck(todos, "subject")), (json!(["1", "2"]), json!(["c", "d"])));
}

#[test]
fn background_work_runs_until_it_is_reported_to_have_ended() {
    let stop = |id| tool("TaskStop", json!({"task_id": id}), json!({"task_id": id}));
    let monitor = |id| tool("Monitor", json!({"description": id}), json!({"taskId": id}));
    let event = |id, text| {
        enqueued(&format!(
            "<task-notification>\n<task-id>{id}</task-id>\n<summary>e</summary>\n<event>{text}</event>"
        ))
    };
    let [quick_call, quick_result] = shell("quick", "");
    let call_id = quick_call["message"]["content"][0]["id"].as_str().unwrap();
    let quick_end = enqueued(
        &notification_text("quick", "failed")
            .replace("<status>", &format!("<tool-use-id>{call_id}</tool-use-id><status>")),
    );
    let twice = notification("twice", "completed");
    let status = fold(&[
        &agent("receipt", ""),
        &shell("twice", ""),
        &[notification("twice", "failed"), twice.clone(), injected(&notification_text("twice", "failed"))],
        &agent("as-a-turn", ""),
        &[
            injected(&notification_text("as-a-turn", "completed")),
            prompt(&notification_text("receipt", "failed")),
        ],
        &agent("stopped-first", ""),
        &stop("stopped-first"),
        &[notification("stopped-first", "killed")],
        &agent("killed-first", ""),
        &[notification("killed-first", "killed")],
        &stop("killed-first"),
        &agent("resumed", ""),
        &[notification("resumed", "completed")],
        &tool("SendMessage", json!({"to": "resumed"}), json!({"success": true, "resumedAgentId": "resumed"})),
        &[injected(&notification_text("resumed", "completed")), notification("nested", "completed")],
        &monitor("chatty"),
        &monitor("silent"),
        &[event("chatty", "<status>failed</status>"), event("silent", "[Monitor expired after 2s]")],
        &[quick_call.clone(), quick_end, quick_result],
    ]);
    let states = json!([
        "running",
        "completed",
        "completed",
        "stopped",
        "stopped",
        "running",
        "running",
        "expired",
        "failed"
    ]);
    assert_eq!(pluck(&status["background"], "status"), states);
    assert_eq!(status["background"][1]["ended_at"], time_of(&twice));
    assert_eq!(status["background"][5].get("ended_at"), None);
    assert_eq!(status["background"][8]["started_at"], time_of(&quick_call));
}

#[test]
fn teammates_are_known_by_the_name_that_they_were_given() {
    let spawn = |name| {
        tool(
            "Agent",
            json!({"name": "qa"}),
            json!({"status": "teammate_spawned", "name": name, "color": "blue"}),
        )
    };
    let from = |name, body| {
        format!("<teammate-message teammate_id=\"{name}\" summary=\"a > b\">\n{body}\n</teammate-message>\n")
    };
    let messages =
        [from("qa", r#"{"type":"idle_notification"}"#), from("system", "x"), from("guest", "hello")].concat();
    let heard = injected(&format!("Another Claude session sent a message:\n{messages}"));
    let sent = tool("SendMessage", json!({"to": "qa-2"}), json!({"success": true}));
    let stop = tool(
        "TaskStop",
        json!({"task_id": "qa-2"}),
        json!({"task_id": "t1", "task_type": "in_process_teammate"}),
    );
    let status = fold(&[&spawn("qa"), &spawn("qa-2"), std::slice::from_ref(&heard), &sent, &stop]);
    let team = &status["teammates"];
    assert_eq!(pluck(team, "name"), json!(["qa", "qa-2", "guest"]));
    assert_eq!(pluck(team, "state"), json!(["idle", "stopped", "active"]));
    assert_eq!(pluck(team, "spawned"), json!([true, true, false]));
    assert_eq!(
        (&team[0]["last_received_at"], &team[1]["last_sent_at"]),
        (&json!(time_of(&heard)), &json!(time_of(&sent[1])))
    );
    assert_eq!(status["background"], json!([]));
}

#[test]
fn context_is_the_last_real_reading_of_the_main_conversation() {
    let row = |tokens| {
        let mut row = reply_using("part", tokens);
        row["message"]["id"] = json!("msg_1");
        row
    };
    let (partial, full) = (row(10), row(900_000));
    let noise = [reply_using("zero", 0), with(reply_using("agent", 5), json!({"isSidechain": true}))];
    let expected =
        json!({"tokens": 900_000, "model": "model-a", "effort": "high", "observed_at": time_of(&full)});
    assert_eq!(fold(&[&[partial, full.clone()], &noise])["context"], expected);

    let compaction = record("system", json!({"subtype": "compact_boundary"}));
    assert_eq!(fold(&[&[full, compaction], &noise]).get("context"), None);

    let mut summed = reply_using("sum", 9000);
    summed["message"]["usage"]["iterations"] = json!([{"type": "message", "input_tokens": 4000}, {"type": "message", "input_tokens": 4500}, {"type": "advisor", "input_tokens": 500}]);
    assert_eq!(fold(&[&[summed]])["context"]["tokens"], 4500);
}

#[test]
fn context_history_is_thinned_evenly_and_ends_with_the_latest() {
    let scratch = Scratch::new();
    scratch.transcript(&sid(1)).add((1..=3000).map(|number| reply_using("", number)));
    let readings =
        scratch.serve().user().ok("session_context_history", json!({"sid": sid(1)}))["readings"].take();
    assert_eq!(pluck(&readings, "tokens"), (1..3000).step_by(4).chain([3000]).collect::<Value>());
}

#[test]
fn only_a_last_turn_that_ended_on_an_error_is_flagged() {
    let error = api_error("Prompt is too long");
    let mut synthetic = reply("No response requested.");
    synthetic["message"]["model"] = json!("<synthetic>");
    let expected = json!({"text": "Prompt is too long", "occurred_at": time_of(&error)});
    assert_eq!(fold(&[&[reply("hi"), error.clone(), prompt("again"), synthetic]])["api_error"], expected);

    let retrying = record("system", json!({"subtype": "api_error", "retryAttempt": 1}));
    let in_an_agent = with(api_error("agent failed"), json!({"isSidechain": true}));
    assert_eq!(
        fold(&[&[error, reply("API Error: only quoting"), retrying, in_an_agent]]).get("api_error"),
        None
    );
}

#[test]
fn a_record_appended_again_counts_once() {
    let (created, old) = (task("1", "Once"), reply_using("old", 50));
    let status = fold(&[
        &created,
        std::slice::from_ref(&old),
        &task_update("1", json!({"status": "completed"})),
        &created,
        std::slice::from_ref(&old),
    ]);
    assert_eq!(
        (&status["todos"][0]["status"], &status["context"]["tokens"]),
        (&json!("completed"), &json!(1000))
    );
}

#[test]
fn damage_and_odd_shapes_cost_nothing_but_their_own_line() {
    let mut odd = task("2", "odd fields");
    odd[0] =
        with(odd[0].take(), json!({"cwd": 7, "isSidechain": "no", "effort": {"a": [1]}, "origin": null}));
    odd[1]["message"]["content"][0]["content"] = json!([{"type": "text", "text": "a"}, {"type": "image"}, 3]);
    let text = [
        lines(task("1", "cut HALF emoji")).replace("HALF", "\\ud83d").into_bytes(),
        [0; 700].to_vec(),
        b"\n{\"type\":\"atis-latch\"}\n[1]\nnull\n\xff\xfe\n{\"type\":\"user\",\"message\":{\"content\":\"torn\n".to_vec(),
        format!("{{\"type\":\"user\",\"deep\":{}{}}}\n", "[".repeat(200_000), "]".repeat(200_000)).into_bytes(),
        lines(odd).into_bytes(),
        filler(3 << 20).into_bytes(),
    ];
    assert_eq!(
        pluck(&fold_text(text.concat())["todos"], "subject"),
        json!(["cut \u{fffd} emoji", "odd fields"])
    );
}

#[test]
fn a_transcript_saved_by_another_editor_folds_the_same() {
    let clean = lines([task("1", "決済 💳"), shell("b1", "Сборка")].concat());
    for saved in [
        format!("\u{feff}{clean}"),
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\n\n \n"),
        clean.replace("\":", "\" : "),
    ] {
        assert_eq!(fold_text(saved), fold_text(&clean));
    }
}

#[test]
fn a_status_is_sent_only_when_it_changed_and_the_last_value_always_comes() {
    let scratch = Scratch::new();
    let transcript = scratch.transcript(&sid(1));
    transcript.add([reply_using("", 1)]);
    let broker = scratch.serve();
    let mut user = broker.user();
    let mut previous = user.subscribe(&transcript.status_topic());
    for tokens in 2..=1000 {
        transcript.add([prompt("changes nothing")]).add([reply_using("", tokens)]);
    }
    while previous["context"]["tokens"] != 1000 {
        let frame = user.frame(&transcript.status_topic());
        assert!(frame.get("snapshot").is_none() && frame["data"] != previous);
        previous = frame["data"].clone();
    }
    fs::write(&transcript.path, lines(task("1", "restored")) + &filler(2 << 20)).unwrap();
    let refolded = user.until(&transcript.status_topic(), |status| status["todos"] != json!([]));
    assert_eq!(refolded, fold_text(transcript.text()));
}

#[test]
fn a_checkpoint_never_changes_an_answer() {
    let scratch = Scratch::new();
    let transcript = scratch.transcript(&sid(1));
    let ([call, result], first) = (task("2", "spans the checkpoint"), task("1", "early"));
    transcript
        .add(first.clone())
        .add(task_update("1", json!({"status": "completed"})))
        .append(filler(5 << 20))
        .add([call]);
    let restarted = || scratch.serve().value(&transcript.status_topic());
    let checkpoint = || fs::read_dir(scratch.state("cache")).unwrap().next().unwrap().unwrap().path();
    restarted();
    let stored = fs::read(checkpoint()).unwrap();

    transcript.add([result]).add(first);
    let expected = fold_text(transcript.text());
    assert_eq!(pluck(&expected["todos"], "status"), json!(["completed", "pending"]));
    assert_eq!(restarted(), expected);
    assert!(fs::read(checkpoint()).unwrap() == stored, "it was used, not rebuilt");

    let at = stored.windows(5).position(|bytes| bytes == b"early").unwrap();
    for damaged in [[&stored[..at], b"wrong", &stored[at + 5..]].concat(), stored[..at].to_vec(), Vec::new()]
    {
        fs::write(checkpoint(), damaged).unwrap();
        assert_eq!(restarted(), expected);
    }
    fs::write(&transcript.path, transcript.text().replace("early", "other")).unwrap();
    assert_eq!(restarted()["todos"][0]["subject"], "other");
}

#[test]
fn a_file_large_enough_to_be_parsed_in_parallel_loses_and_reorders_nothing() {
    let gaps = [0, 4000, 250_000, 262_144, 700_000].into_iter().cycle();
    let text: String = (0..450)
        .zip(gaps)
        .map(|(number, gap)| {
            lines(task(&number.to_string(), &"x".repeat(gap / 100))) + &format!("\"{}\"\n", "y".repeat(gap))
        })
        .collect();
    assert!(text.len() > 100 << 20);
    assert_eq!(
        pluck(&fold_text(text)["todos"], "id"),
        (0..450).map(|number| number.to_string()).collect::<Value>()
    );
}
