//! Each event, and what it does to a request and its preview. Expiry is tested on the engine's clock.

use crate::bed::*;

#[test]
fn a_request_moves_from_pending_to_reverted() {
    let mut bed = Bed::new();
    let asked = bed.person.ask();
    assert_eq!(bed.standing(&asked), json!(["pending", null, "requested"]));
    let mut agent = bed.agent();
    agent.hear_when(&asked, |it| it["state"] == "delivered");
    assert_eq!(bed.standing(&asked), json!(["delivered", null, "requested"]));
    agent.report(&asked, "working");
    assert_eq!(bed.standing(&asked), json!(["working", null, "requested"]));
    bed.person.refused("live_resolve", accepting(&asked, "v1"), "invalid_state");
    agent.propose(&asked);
    assert_eq!(agent.report(&asked, "done"), "resolved");
    bed.person.refused("live_resolve", accepting(&asked, "v9"), "invalid_args");
    assert_eq!(bed.standing(&asked), json!(["resolved", null, "ready"]));
    let accepted = bed.person.ok("live_resolve", accepting(&asked, "v1"));
    assert_eq!(bed.standing(&asked), json!(["resolved", "accepted", "accepted"]));
    let mut edit = accepted;
    for outcome in ["reverted", "accepted", "reverted"] {
        edit = bed.person.ok("live_revert", json!({"edit_id": edit["edit_id"]}));
        assert_eq!(bed.standing(&asked), json!(["resolved", outcome, "accepted"]));
    }
}

#[test]
fn every_ending_frees_the_slot_reaches_the_agent_and_is_final() {
    type Event = fn(&mut Bed, &mut Member, &Value);
    let discarded = json!(["resolved", "discarded", "discarded"]);
    let endings: [(Event, Value); 8] = [
        (|_, agent, asked| drop(agent.report(asked, "done")), json!(["resolved", "completed", "discarded"])),
        (|_, agent, asked| drop(agent.report(asked, "error")), json!(["error", null, "invalidated"])),
        (|_, agent, asked| drop(agent.report(asked, "stale")), json!(["stale", null, "invalidated"])),
        (|bed, _, asked| drop(bed.person.ok("live_resolve", discarding(asked))), discarded.clone()),
        (
            |bed, agent, asked| {
                agent.propose(asked);
                bed.person.ok("live_resolve", discarding(asked));
            },
            discarded.clone(),
        ),
        (
            |bed, agent, asked| {
                let steered = bed.person.ok("live_request", steering(asked, "Warmer"));
                agent.report(&steered, "done");
            },
            discarded,
        ),
        (
            |bed, agent, asked| {
                agent.propose(asked);
                bed.write("doc.md", DOC.replace("cups", "pots"));
                bed.person.refused("live_resolve", accepting(asked, "v1"), "base_drift");
                assert_eq!(bed.read("doc.md"), DOC.replace("cups", "pots"));
            },
            json!(["resolved", "invalidated", "invalidated"]),
        ),
        (
            |bed, agent, asked| {
                agent.propose(asked);
                bed.person.ok("live_resolve", accepting(asked, "v1"));
            },
            json!(["resolved", "accepted", "accepted"]),
        ),
    ];
    let mut bed = Bed::new();
    let mut agent = bed.agent();
    for (event, end) in endings {
        let asked = bed.person.ask();
        event(&mut bed, &mut agent, &asked);
        agent.hear_when(&asked, |it| it["state"] == end[0] && it["outcome"] == end[1]);
        for late in ["working", "done", "error", "stale"] {
            assert_eq!(agent.report(&asked, late), end[0]);
        }
        agent.refused(
            "live_submit_markdown",
            with(ids(&asked), json!({"variants": variants()})),
            "invalid_state",
        );
        bed.person.refused("live_resolve", accepting(&asked, "v2"), "invalid_state");
        bed.person.refused("live_resolve", discarding(&asked), "invalid_state");
        assert_eq!(bed.standing(&asked), end);
    }
}

#[test]
fn a_cancel_frees_the_slot_of_an_agent_that_died_working() {
    let mut bed = Bed::new();
    let asked = bed.person.ask();
    bed.agent().report(&asked, "working");
    bed.person.ok("live_resolve", discarding(&asked));
    let next = bed.person.ask();
    assert_eq!(bed.standing(&next)[2], "requested");
}

#[test]
fn racing_decisions_have_one_winner() {
    let mut bed = Bed::new();
    let (mut agent, asked) = (bed.agent(), bed.person.ask());
    agent.propose(&asked);
    let mut people = [(); 3].map(|()| bed.person_in("shop"));
    let decisions = [accepting(&asked, "v1"), accepting(&asked, "v2"), discarding(&asked)];
    let sent: Vec<_> =
        people.iter_mut().zip(decisions).map(|(it, args)| it.send("live_resolve", args)).collect();
    let won: Vec<bool> = people.iter_mut().zip(sent).map(|(it, id)| it.reply(&id)["ok"] == true).collect();
    let expected = match won[..] {
        [true, false, false] => doc_with("We sell."),
        [false, true, false] => doc_with("We *love* tea."),
        [false, false, true] => DOC.to_owned(),
        _ => panic!("not one winner: {won:?}"),
    };
    assert_eq!(bed.read("doc.md"), expected);
}
