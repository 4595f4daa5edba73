//! Pages agree wherever they start, on what depends on records outside them too.

use super::*;

fn outline_of(records: Vec<Value>) -> Vec<String> {
    let scratch = Scratch::new();
    scratch.transcript(&sid(1)).add(records);
    outline(&read(&mut scratch.serve().user(), json!({}))["entries"])
}

#[test]
fn a_rewind_is_found_wherever_the_next_prompt_hangs() {
    let pause = || record("system", json!({"subtype": "turn_duration"}));
    let mut chain = Chain::default();
    let mut records = chain.link([prompt("a"), reply("A"), pause()]);
    let (after_reply, after_pause) = (records[1]["uuid"].clone(), chain.tip.clone());
    records.extend(chain.link([prompt("b"), reply("B"), pause(), prompt("c"), reply("C")]));
    chain.tip = after_pause;
    records.extend(chain.link([prompt("d"), reply("D")]));
    assert_eq!(outline_of(records.clone()), ["a", "A", "~b", "~B", "~c", "~C", "rewind", "d", "D"]);

    chain.tip = after_reply;
    records.extend(chain.link([record("attachment", json!({})), prompt("e"), reply("E")]));
    assert_eq!(outline_of(records.clone())[6..], ["~rewind", "~d", "~D", "rewind", "e", "E"]);

    chain.tip = Value::Null;
    records.extend(chain.link([prompt("f")]));
    let standing: Vec<String> =
        outline_of(records).into_iter().filter(|line| !line.starts_with('~')).collect();
    assert_eq!(standing, ["rewind", "f"]);
}

#[test]
fn other_branches_are_no_rewind() {
    let command = |name: &str| injected(&format!("<command-name>{name}</command-name>"));
    let mut chain = Chain::default();
    let ([first_call, first_result], [second_call, second_result]) = (task("1", "x"), task("2", "y"));
    let mut records = chain.link([prompt("parallel"), first_call.clone(), second_call, second_result]);
    chain.tip = first_call["uuid"].clone();
    records.extend(chain.link([first_result, reply("both")]));

    let boundary = json!({"subtype": "compact_boundary", "logicalParentUuid": chain.tip.take()});
    records.extend(chain.link([record("system", boundary), prompt("compacted"), reply("yes")]));

    let caveat = with(injected("Caveat: the messages below were generated."), json!({"isMeta": true}));
    records.extend(chain.link([caveat.clone(), command("/doctor")]));
    chain.tip = caveat["uuid"].clone();
    records.extend(chain.link([command("/status"), reply("fine")]));

    // A resume writes old records again, and two processes of one session take turns.
    records.extend(records.clone());
    let mut other = Chain { tip: chain.tip.clone() };
    records.extend(chain.link([prompt("left"), reply("L")]));
    records.extend(other.link([prompt("right"), reply("R")]));
    records.extend(chain.link([prompt("left again")]));

    let said = [
        "both",
        "compaction",
        "compacted",
        "yes",
        "/doctor",
        "/status",
        "fine",
        "left",
        "L",
        "right",
        "R",
        "left again",
    ];
    assert_eq!(outline_of(records), [&["parallel", "call", "call", "done", "done"][..], &said].concat());
}

#[test]
fn a_page_stands_alone() {
    let scratch = Scratch::new();
    let [call, result] = tool("Bash", json!({"command": "make shelf"}), json!({}));
    let mut chain = Chain::default();
    let transcript = scratch.transcript(&sid(1));
    transcript.append("\u{feff}").add(chain.link([prompt("a"), reply("A")]));
    let place = chain.tip.clone();
    transcript.add(chain.link([prompt("b"), call])).append(b"\xff\xfe\n\0\0\r\n").append(filler(1 << 20));
    transcript.add(chain.link([result])).append(filler(1 << 20));
    chain.tip = place;
    transcript.add(chain.link([prompt("c")])).append(filler(1 << 20));
    let broker = scratch.serve();
    let mut user = broker.user();

    let first = read(&mut user, json!({"after": 0, "limit": 4}));
    assert_eq!(outline(&first["entries"]), ["a", "A", "~b", "~call"]);
    let next = read(&mut user, json!({"after": first["end"], "limit": 1}));
    let heading = json!({"offset": first["entries"][3]["offset"], "tool": "Bash", "summary": "make shelf"});
    assert_eq!(next["entries"][0]["body"]["call"], heading);
    let last = read(&mut user, json!({"limit": 1}));
    assert!(outline(&last["entries"]) == ["rewind", "c"] && last["end"] == last["size"]);
    assert_eq!(last["entries"][0]["body"]["since"], first["entries"][2]["offset"]);

    user.refused("conversation_read", json!({"sid": sid(1), "before": 1, "after": 0}), "invalid_args");
    user.refused("conversation_read", json!({"sid": sid(2)}), "not_found");
}

#[test]
fn a_stored_index_goes_on_where_it_stopped() {
    let scratch = Scratch::new();
    let mut chain = Chain::default();
    let opening = chain.link([prompt("a"), reply("A"), prompt("b")]);
    let transcript = scratch.transcript(&sid(1));
    transcript
        .add(opening.clone())
        .add(chain.link(task("1", "Oil it")))
        .add([enqueued("next")])
        .append(filler(9 << 20));
    let broker = scratch.serve();
    read(&mut broker.user(), json!({}));
    broker.kill();
    let stored = std::fs::read_dir(scratch.state("cache")).unwrap();
    assert!(stored.flatten().any(|file| file.file_name().to_string_lossy().contains(".index")));

    chain.tip = opening[1]["uuid"].clone();
    transcript.add(opening).add([dequeued()]).add(chain.link([prompt("next")]));
    let page = read(&mut scratch.serve().user(), json!({}));
    assert_eq!(outline(&page["entries"]), ["a", "A", "~b", "~call", "~done", "rewind", "next"]);
    assert!(page["entries"][4]["body"]["call"]["summary"] == "Oil it" && page["queued"].is_null());
}

#[test]
fn a_result_that_was_written_before_its_call_still_answers_it() {
    let scratch = Scratch::new();
    let [call, result] = tool("Bash", json!({"command": "make shelf"}), json!({}));
    scratch.transcript(&sid(1)).add([prompt("go"), result, call]);
    let broker = scratch.serve();
    assert_eq!(read(&mut broker.user(), json!({}))["entries"][1]["body"]["call"]["summary"], "make shelf");
    let dump = std::fs::read_to_string(scratch.run(&["dump", "00000001"]).ok().trim()).unwrap();
    assert!(dump.contains("succeeded:\n  > $ make shelf") && !dump.contains("Pending"), "{dump}");
}

#[test]
#[cfg(target_os = "linux")]
fn the_end_of_a_large_transcript_opens_without_the_rest_unless_it_depends_on_it() {
    let scratch = Scratch::new();
    let mut chain = Chain::default();
    let opening = chain.link([prompt("a"), reply("A"), prompt("b"), reply("B")]);
    let ending = chain.link([prompt("c"), reply("C")]);
    chain.tip = opening[1]["uuid"].clone();
    let rewinding = chain.link([prompt("d")]);
    for (number, more) in [(1, Vec::new()), (2, opening.clone()), (3, rewinding)] {
        let transcript = scratch.transcript(&sid(number));
        transcript.add(opening.clone()).append(filler(24 << 20)).add(ending.clone()).append(filler(4 << 20));
        transcript.add(Chain { tip: ending[1]["uuid"].clone() }.link([reply("more")])).add(more);
        transcript.append(filler(3 << 20));
    }
    let broker = scratch.serve();
    let mut user = broker.user();
    let mut last = |number| outline(&read(&mut user, json!({"sid": sid(number), "limit": 3}))["entries"]);
    assert_eq!(last(2), ["c", "C", "more"]);
    assert_eq!(last(3), ["~more", "rewind", "d"]);

    let bytes_read = || {
        let io = std::fs::read_to_string(format!("/proc/{}/io", broker.child.pid())).unwrap();
        io.lines().find_map(|line| line.strip_prefix("rchar: ")).unwrap().parse::<u64>().unwrap()
    };
    // Giving the file its id is no part of this.
    user.ok("transcript_read", json!({"sid": sid(1), "max_bytes": 1}));
    let before = bytes_read();
    assert_eq!(outline(&read(&mut user, json!({"limit": 1}))["entries"]), ["more"]);
    assert!(bytes_read() - before < 16 << 20, "{}", bytes_read() - before);
    assert_eq!(outline(&read(&mut user, json!({}))["entries"]), ["a", "A", "b", "B", "c", "C", "more"]);
}
