//! The conversation as entries: on the wire, in `tail` and in a hand-off.

mod following;
mod hand_off;
mod kinds;
mod paging;
mod real;
mod tail;

use crate::support::{records::*, *};

const REFUSAL: &str = "The user doesn't want to proceed with this tool use. The tool use was rejected.";

/// Links records by their parents, as Claude Code does. Setting `tip` back is a rewind.
#[derive(Default)]
struct Chain {
    tip: Value,
}

impl Chain {
    fn link(&mut self, records: impl IntoIterator<Item = Value>) -> Vec<Value> {
        let linked = records.into_iter().map(|mut record| {
            if record["uuid"].is_string() {
                record["parentUuid"] = std::mem::replace(&mut self.tip, record["uuid"].clone());
            }
            record
        });
        linked.collect()
    }
}

/// A call whose result has this output.
fn printing(name: &str, input: Value, output: &str) -> [Value; 2] {
    let [call, mut result] = tool(name, input, json!({}));
    result["message"]["content"][0]["content"] = json!(output);
    [call, result]
}

fn failing(name: &str, input: Value, output: &str, marks: Value) -> [Value; 2] {
    let [call, mut result] = printing(name, input, output);
    result["message"]["content"][0]["is_error"] = json!(true);
    [call, with(result, marks)]
}

fn refused(name: &str, input: Value, reason: &str) -> [Value; 2] {
    failing(name, input, REFUSAL, json!({"toolDenialKind": "user-rejected", "userFeedback": reason}))
}

fn approved_with(command: &str, note: &str) -> [Value; 2] {
    let [call, mut result] = tool("Bash", json!({"command": command}), json!({}));
    result["message"]["content"].as_array_mut().unwrap().push(json!({"type": "text", "text": note}));
    [call, result]
}

fn answered(question: &str, answer: &str) -> [Value; 2] {
    let options = json!([{"label": "Oak", "description": "Heavy"}, {"label": "Pine"}]);
    let questions =
        json!([{"question": question, "header": "Wood", "multiSelect": true, "options": options}]);
    tool(
        "AskUserQuestion",
        json!({"questions": questions}),
        json!({"questions": questions, "answers": {question: answer}}),
    )
}

fn approved_plan(plan: &str) -> [Value; 2] {
    tool("ExitPlanMode", json!({"plan": plan}), json!({"plan": plan, "isAgent": false}))
}

fn from_peer(text: &str) -> Value {
    let wrapped = format!(
        "Another Claude session sent a message:\n{text}\n\nThis came from another Claude session. Take care."
    );
    with(injected(&wrapped), json!({"isMeta": true, "origin": {"kind": "peer"}}))
}

fn dequeued() -> Value {
    json!({"type": "queue-operation", "operation": "dequeue"})
}

fn of_agent(records: impl IntoIterator<Item = Value>) -> String {
    lines(records.into_iter().map(|record| with(record, json!({"isSidechain": true}))))
}

fn read(user: &mut Peer, args: Value) -> Value {
    user.ok("conversation_read", with(json!({"sid": sid(1)}), args))
}

/// Each entry as its text or else its kind, with `~` before those that were rewound.
fn outline(entries: &Value) -> Vec<String> {
    let entries = entries.as_array().map_or(&[][..], Vec::as_slice);
    let lines = entries.iter().map(|entry| {
        let body = &entry["body"];
        let text = body["text"].as_str().or(body["kind"].as_str()).unwrap();
        format!("{}{text}", if entry["rewound"] == true { "~" } else { "" })
    });
    lines.collect()
}
