//! The parts of a status that come from files other than the transcript.

use std::os::unix::fs::symlink;

use crate::support::{records::*, *};

const RUN: &str = "wf_0123abcd-4ef";

fn outline(nodes: &Value) -> String {
    let node = |it: &Value| {
        format!("{}@{}({})", it["agent_id"].as_str().unwrap(), it["spawn_depth"], outline(&it["children"]))
    };
    nodes.as_array().unwrap().iter().map(node).collect::<Vec<_>>().join(" ")
}

#[test]
fn agents_nest_by_parent_and_none_is_ever_dropped() {
    let scratch = Scratch::new();
    let transcript = scratch.transcript(&sid(1));
    transcript.add(agent("aouter", "Outer"));
    let broker = scratch.serve();
    let mut user = broker.user();
    user.subscribe(&transcript.status_topic());

    let inner_call = agent("aoldstyle", "");
    scratch.write(transcript.beside("subagents/agent-ainner.jsonl"), lines(inner_call.clone()));
    for (id, meta) in [
        ("aouter", json!({"agentType": "scout", "spawnDepth": 1})),
        ("ainner", json!({"parentAgentId": "aouter"})),
        ("aoldstyle", json!({"toolUseId": inner_call[0]["message"]["content"][0]["id"], "finished": true})),
        ("aorphan", json!({"parentAgentId": "agone"})),
        ("aloop1", json!({"parentAgentId": "aloop2"})),
        ("aloop2", json!({"parentAgentId": "aloop1"})),
        ("adamaged", json!("not an object")),
        (
            "aqa-01",
            json!({"taskKind": "in_process_teammate", "name": "qa", "agentType": "qa", "spawnedAgentType": "tester"}),
        ),
        ("azhelper", json!({"parentAgentId": "aqa-01"})),
    ] {
        scratch.write(transcript.beside(&format!("subagents/agent-{id}.meta.json")), meta.to_string());
    }
    let status = user.until(&transcript.status_topic(), |it| {
        outline(&it["agent_tree"]["teammates"]) == "aqa-01@0(azhelper@1())"
    });
    let tree = &status["agent_tree"];
    assert_eq!(
        outline(&tree["agents"]),
        "adamaged@0() aorphan@0() aouter@0(ainner@1(aoldstyle@2())) aloop2@0(aloop1@1())"
    );
    assert_eq!(
        (&tree["teammates"][0]["teammate_name"], &tree["teammates"][0]["agent_type"]),
        (&json!("qa"), &json!("tester"))
    );
    let (outer, inner) = (&tree["agents"][2], &tree["agents"][2]["children"][0]);
    assert_eq!(
        [&outer["state"], &inner["state"], &inner["children"][0]["state"]],
        ["running", "active", "completed"]
    );
    assert!(inner["last_activity_at"].is_u64());
}

#[test]
fn a_workflow_is_followed_through_its_journal_and_then_its_record() {
    let scratch = Scratch::new();
    let transcript = scratch.transcript(&sid(1));
    transcript.add(tool(
        "Workflow",
        json!({}),
        json!({"taskId": "w1", "runId": RUN, "scriptPath": format!("/s/audit-{RUN}.js")}),
    ));
    let broker = scratch.serve();
    let (mut user, topic) = (broker.user(), transcript.status_topic());
    assert_eq!(user.subscribe(&topic)["workflows"][0]["name"], "audit");

    let in_run = |name: &str| transcript.beside(&format!("subagents/workflows/{RUN}/{name}"));
    scratch.write(in_run("agent-afirst.meta.json"), "{}");
    scratch.write(in_run("agent-asecond.meta.json"), "{}");
    let journal = [
        json!({"type": "started", "agentId": "afirst", "label": "cart", "phase": "Scan"}),
        json!({"type": "started", "agentId": "asecond"}),
        json!({"type": "result", "agentId": "afirst", "result": "Clean."}),
    ];
    scratch.write(in_run("journal.jsonl"), lines(journal));
    let running = user.until(&topic, |it| {
        it["agent_tree"]["workflows"][0]["done"] == 1 && it["agent_tree"]["workflows"][0]["total"] == 2
    });
    let first = json!({"agent_id": "afirst", "label": "cart", "phase_title": "Scan", "state": "done", "result_preview": "Clean."});
    assert_eq!(
        running["workflows"][0]["agents"],
        json!([first, {"agent_id": "asecond", "state": "running"}])
    );
    assert_eq!(outline(&running["agent_tree"]["workflows"][0]["unassigned"]), "afirst@0() asecond@0()");

    let member = |id, phase, state| json!({"type": "workflow_agent", "agentId": id, "phaseIndex": phase, "state": state, "tokens": 5});
    let record = json!({"phases": [{"title": "Scan"}, {"title": "Fix"}], "workflowProgress": [member("afirst", 1, "done"), member("asecond", 2, "error")]});
    scratch.write(transcript.beside(&format!("workflows/{RUN}.json")), record.to_string());
    let ended = user.until(&topic, |it| it["workflows"][0]["phases"] != json!([]));
    assert_eq!(
        ended["workflows"][0]["phases"],
        json!([{"title": "Scan", "done": 1, "total": 1}, {"title": "Fix", "done": 0, "total": 1}])
    );
    assert_eq!(outline(&ended["agent_tree"]["workflows"][0]["phases"][1]["members"]), "asecond@0()");
}

#[test]
fn external_files_are_those_used_outside_the_repository() {
    let scratch = Scratch::new();
    scratch.write("shop/.git/HEAD", "");
    scratch.write("shop/src/a.rs", "");
    let [note, sibling, refused] =
        ["notes/議事録.md", "shop-api/routes.txt", "notes/refused.md"].map(|path| scratch.write(path, ""));
    symlink(&note, scratch.home.join("shop/link.md")).unwrap();
    let read = |path: Value| tool("Read", json!({"file_path": path}), json!({}));
    let mut denied = read(json!(refused));
    denied[1]["message"]["content"][0]["is_error"] = json!(true);
    let [unanswered, _] = read(json!(refused));
    let transcript = scratch.transcript(&sid(1));
    transcript
        .add([with(prompt("go"), json!({"cwd": scratch.home.join("shop/src")}))])
        .add([record("attachment", json!({"attachment": {"type": "file", "filename": note}}))])
        .add(
            ["shop/README.md", "shop/link.md", "shop-api/routes.txt"]
                .into_iter()
                .flat_map(|it| read(json!(scratch.home.join(it)))),
        )
        .add([read(json!("../x")), read(json!("~/x")), denied].concat())
        .add([unanswered]);
    let expected = json!([{"path": note, "origin": "attachment"}, {"path": sibling, "origin": "tool"}]);
    assert_eq!(scratch.serve().value(&transcript.status_topic())["external_files"], expected);
}

#[test]
fn workspace_folders_follow_the_editor_file_however_it_is_saved() {
    let scratch = Scratch::new();
    let (shop, notes) =
        (scratch.home.join("shop"), scratch.write("заметки/a", "").parent().unwrap().to_owned());
    symlink(&notes, scratch.home.join("current")).unwrap();
    scratch.write("shop/a.code-workspace", "{ broken");
    let transcript = scratch.transcript(&sid(1));
    transcript.add([with(prompt("go"), json!({"cwd": shop}))]);
    let broker = scratch.serve();
    let mut user = broker.user();
    assert_eq!(user.subscribe(&transcript.status_topic())["workspace_folders"], json!([]));
    let saved = "\u{feff}{\r\n// note\r\n\"folders\": [{\"path\": \".\"}, {\"name\": \"A // b\", \"path\": \"../заметки/\"},\r\n\r\n{\"path\": \"../current\"}, {\"path\": \"../gone\"}, {\"uri\": \"x\"},],}";
    scratch.write("shop/b.code-workspace", saved);
    let expected = json!([{"name": "shop", "path": shop}, {"name": "A // b", "path": notes}]);
    assert_eq!(user.frame(&transcript.status_topic())["data"]["workspace_folders"], expected);
}
