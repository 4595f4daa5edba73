//! Transcript records, shaped as Claude Code writes them.

use std::sync::atomic::{AtomicU64, Ordering};

use super::{Value, json};

/// 2026-01-01, in Unix milliseconds. Each record is a second later than the one made before it.
const EPOCH: u64 = 1_767_225_600_000;

/// `base` with the fields of `more` laid over it.
pub fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

pub fn lines(records: impl IntoIterator<Item = Value>) -> String {
    records.into_iter().map(|record| format!("{record}\n")).collect()
}

pub fn time_of(record: &Value) -> u64 {
    record["timestamp"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_millisecond() as u64
}

pub fn record(kind: &str, fields: Value) -> Value {
    thread_local!(static CLOCK: AtomicU64 = const { AtomicU64::new(0) });
    let number = CLOCK.with(|clock| clock.fetch_add(1, Ordering::Relaxed));
    let timestamp =
        format!("{:.3}", jiff::Timestamp::from_millisecond((EPOCH + number * 1000) as i64).unwrap());
    with(
        json!({"type": kind, "uuid": format!("u-{number}"), "timestamp": timestamp, "cwd": "/srv/shop", "isSidechain": false}),
        fields,
    )
}

pub fn prompt(text: &str) -> Value {
    record("user", json!({"message": {"role": "user", "content": text}, "origin": {"kind": "human"}}))
}

/// A user record that Claude Code wrote, or that an old version left with no origin.
pub fn injected(text: &str) -> Value {
    record("user", json!({"message": {"role": "user", "content": text}}))
}

pub fn assistant(block: Value, tokens: u64) -> Value {
    let usage = json!({"input_tokens": tokens / 10, "cache_read_input_tokens": tokens - tokens / 10, "output_tokens": 7});
    record(
        "assistant",
        json!({"effort": "high", "message": {"model": "model-a", "content": [block], "usage": usage}}),
    )
}

pub fn reply(text: &str) -> Value {
    reply_using(text, 1000)
}

pub fn reply_using(text: &str, tokens: u64) -> Value {
    assistant(json!({"type": "text", "text": text}), tokens)
}

pub fn thinking(text: &str) -> Value {
    assistant(json!({"type": "thinking", "thinking": text}), 1000)
}

pub fn api_error(text: &str) -> Value {
    let message = json!({"model": "<synthetic>", "content": [{"type": "text", "text": text}], "usage": {"input_tokens": 0}});
    record("assistant", json!({"isApiErrorMessage": true, "message": message}))
}

pub fn title(title: &str) -> Value {
    json!({"type": "custom-title", "customTitle": title})
}

/// A call and its result.
pub fn tool(name: &str, input: Value, outcome: Value) -> [Value; 2] {
    let mut call = assistant(json!({"type": "tool_use", "name": name, "input": input}), 1000);
    let id = format!("toolu_{}", call["uuid"].as_str().unwrap());
    call["message"]["content"][0]["id"] = json!(id);
    let block = json!({"type": "tool_result", "tool_use_id": id, "content": "done"});
    [call, record("user", json!({"message": {"role": "user", "content": [block]}, "toolUseResult": outcome}))]
}

pub fn task(id: &str, subject: &str) -> [Value; 2] {
    tool("TaskCreate", json!({"subject": subject}), json!({"task": {"id": id, "subject": subject}}))
}

pub fn task_update(id: &str, change: Value) -> [Value; 2] {
    tool("TaskUpdate", with(json!({"taskId": id}), change), json!({"success": true}))
}

pub fn shell(task_id: &str, description: &str) -> [Value; 2] {
    tool(
        "Bash",
        json!({"command": "make", "description": description}),
        json!({"stdout": "", "backgroundTaskId": task_id}),
    )
}

pub fn agent(agent_id: &str, description: &str) -> [Value; 2] {
    let input = json!({"description": description, "prompt": "Look around.", "subagent_type": "scout"});
    tool("Agent", input, json!({"status": "async_launched", "agentId": agent_id}))
}

pub fn notification_text(task_id: &str, status: &str) -> String {
    format!(
        "<task-notification>\n<task-id>{task_id}</task-id>\n<status>{status}</status>\n<summary>over</summary>\n</task-notification>"
    )
}

pub fn enqueued(content: &str) -> Value {
    let timestamp = record("", json!({}))["timestamp"].take();
    json!({"type": "queue-operation", "operation": "enqueue", "timestamp": timestamp, "content": content})
}

pub fn notification(task_id: &str, status: &str) -> Value {
    enqueued(&notification_text(task_id, status))
}

/// Records of an unknown type that add up to about this many bytes.
pub fn filler(bytes: usize) -> String {
    format!("{}\n", json!({"type": "padding", "text": "x".repeat(4000)})).repeat(bytes / 4000)
}
