//! A dialog's entry, records and hook are written apart, and a fast machine shows them in every order.

use std::{
    io::{BufRead, BufReader, Write},
    os::unix::net::UnixStream,
    time::Instant,
};

use ccmsg_protocol::{now_ms, state_files::HOOK_SOCKET};

use super::{Bed, at_time_of, decision, request, shell_call};
use crate::support::{records::*, *};

fn id_of(call: &Value) -> &Value {
    &call["message"]["content"][0]["id"]
}

fn now() -> String {
    format!("{:.3}", jiff::Timestamp::now())
}

fn started(call: &Value) -> Value {
    json!({"type": "call-started", "timestamp": now(), "toolUseId": id_of(call)})
}

/// A result as of now, which says how its dialog was answered.
fn decided(result: &Value, decision: &str, source: &str) -> Value {
    let permission = json!({"decision": decision, "source": source});
    let mut result = with(result.clone(), json!({"timestamp": now(), "permissionDecision": permission}));
    result["message"]["content"][0]["is_error"] = json!(decision == "reject");
    result
}

fn answer(ask: &Value, decision: &str) -> Value {
    json!({"sid": sid(1), "ask_id": ask["id"], "decision": decision})
}

impl Bed {
    #[track_caller]
    fn offers(&self, call: &Value) -> Value {
        self.ask(|ask| ask["route"] == "hook" && ask["call"]["call_id"] == *id_of(call))
    }

    fn waits_anew(&mut self) {
        self.session.set(json!({"statusUpdatedAt": now_ms()}));
    }
}

#[test]
fn the_hook_of_a_call_that_was_allowed_in_the_terminal_is_not_given_the_next_calls_answer() {
    // The second may be taken for one that only reads, and so for one that is asked about together with its twin.
    for command in ["echo ran >> count", "sed -i s/a/aa/ count"] {
        let mut bed = Bed::new();
        let [[first, first_result], [second, second_result]] = [command, command].map(shell_call);
        bed.waits("permission prompt", &[&first, &at_time_of(&second, &first)]);
        let _outlasting = bed.hook(&first, json!({}));
        let seen = bed.offers(&first);

        bed.transcript.add([started(&first)]);
        bed.ask(|ask| ask["route"].is_null());
        let mut user = bed.broker.user();
        user.refused("session_answer", answer(&seen, "allow"), "stale_revision");

        bed.transcript.add([decided(&first_result, "accept", "user_temporary")]);
        let hook = bed.hook(&second, json!({}));
        let sent = user.send("session_answer", answer(&bed.offers(&second), "allow"));
        assert_eq!(decision(&hook)["behavior"], "allow");
        bed.transcript.add([decided(&second_result, "accept", "hook")]);
        assert_eq!(user.reply(&sent)["ok"], true);
    }
}

#[test]
fn a_new_wait_is_not_put_down_to_the_last_call_while_its_result_is_on_the_way() {
    let mut bed = Bed::new();
    let [call, _] = tool("Read", json!({"file_path": "/srv/notes"}), json!({}));
    bed.waits("permission prompt", &[&call]);
    let seen = bed.ask(|ask| ask["call"].is_object());
    eventually("the call to be withdrawn", || {
        bed.waits_anew();
        bed.ask(|_| true)["call"].is_null().then_some(())
    });
    // No result comes, so it was the same dialog after all.
    assert_eq!(bed.ask(|ask| ask["call"].is_object())["id"], seen["id"]);
}

#[test]
fn an_answer_succeeds_only_if_the_record_bears_it_out() {
    for (given, recorded, source, refusal) in [
        ("allow", "accept", "hook", None),
        ("deny", "reject", "hook", None),
        ("allow", "accept", "user_temporary", Some("just been allowed")),
        ("deny", "accept", "user_temporary", Some("just been allowed")),
        ("deny", "accept", "hook", Some("just been allowed")),
        ("allow", "reject", "user_reject", Some("just been refused")),
    ] {
        let mut bed = Bed::new();
        let [call, result] = shell_call("cat ../notes");
        bed.waits("permission prompt", &[&call]);
        let hook = bed.hook(&call, json!({}));
        let mut user = bed.broker.user();
        let sent = user.send("session_answer", answer(&bed.offers(&call), given));
        assert_eq!(decision(&hook)["behavior"], given);
        if given == "deny" {
            bed.session.set(json!({"status": "busy"}));
        }
        bed.transcript.add([decided(&result, recorded, source), reply("Noted.")]);

        let reply = user.reply(&sent);
        assert_eq!(reply["ok"], refusal.is_none(), "{given}, {recorded} by {source}: {reply}");
        assert!(refusal.is_none_or(|words| reply["error"]["msg"].as_str().unwrap().contains(words)));
    }
}

/// It might be the hook of an identical next call, which only the transcript would show.
#[test]
fn a_hook_that_has_only_just_come_is_not_answered_before_the_transcript_has_had_time() {
    let mut bed = Bed::new();
    let [call, _] = shell_call("make");
    bed.waits("permission prompt", &[&call]);
    let began = Instant::now();
    let hook = bed.hook(&call, json!({}));
    let mut user = bed.broker.user();
    user.send("session_answer", answer(&bed.offers(&call), "allow"));
    decision(&hook);
    assert!(began.elapsed().as_millis() >= 200);
}

#[test]
fn the_hook_of_a_foreground_agent_may_come_before_any_of_its_files() {
    const AGENT: &str = "a0123456789abcdef";
    let mut bed = Bed::new();
    let [spawn, _] = agent(AGENT, "Purge");
    let [call, _] = shell_call("rm -r cache");
    let file = bed.transcript.beside(&format!("subagents/agent-{AGENT}.jsonl"));
    let meta = json!({"description": "Purge", "requestShape": "foreground", "toolUseId": id_of(&spawn)});

    let mut hook = UnixStream::connect(bed.scratch.state(HOOK_SOCKET)).unwrap();
    let asking = with(request(&call), json!({"agent_id": AGENT}));
    writeln!(hook, "{}\n{asking}", bed.session.child.pid()).unwrap();
    bed.scratch.write(file.with_extension("meta.json"), meta.to_string());
    let mut greeting = String::new();
    BufReader::new(&hook).read_line(&mut greeting).unwrap();
    assert_eq!(greeting, "\n");

    bed.waits("permission prompt", &[&spawn]);
    bed.scratch.write(&file, lines([prompt("Purge it")]));
    bed.ask(|ask| ask.is_object() && ask["call"].is_null() && ask["candidates"].is_null());
    bed.scratch.write(&file, lines([prompt("Purge it"), call.clone()]));
    assert_eq!(bed.offers(&call)["call"]["agent_name"], "Purge");
}

#[test]
fn a_call_that_has_started_is_no_candidate_for_an_agents_dialog() {
    let mut bed = Bed::new();
    let [[running, _], [next, _], [purge, _]] = ["make test", "rm -r out", "rm -r cache"].map(shell_call);
    bed.add_agent("a0123456789abcdef", "Purge", &at_time_of(&purge, &running));
    bed.transcript.add([running.clone(), started(&running)]);
    bed.waits("permission prompt", &[&at_time_of(&next, &running)]);
    bed.asks_to_run("rm -r cache");
}
