//! What the sessions have done before the demo starts, and what they do while it runs.

use std::io;

use serde_json::json;

use crate::session::{Session, Status};

/// The session that the live editor's agent speaks for.
pub(crate) const EDITOR_SID: &str = "ed170400-0000-4000-8000-000000000000";

pub(crate) struct Story {
    pub(crate) sid: &'static str,
    title: &'static str,
    pub(crate) repo: &'static str,
    pub(crate) branch: &'static str,
    pub(crate) in_tmux: bool,
    minutes_ago: u64,
    so_far: fn(&mut Session) -> io::Result<()>,
    /// Moves it on by one beat, while the session is busy.
    pub(crate) advance: Option<fn(&mut Session, usize) -> io::Result<()>>,
}

impl Story {
    pub(crate) fn begin(&self, session: &mut Session) -> io::Result<()> {
        session.go_back(self.minutes_ago);
        session.rename(self.title)?;
        (self.so_far)(session)
    }
}

pub(crate) static STORIES: [Story; 7] = [
    Story {
        sid: "5b117000-0000-4000-8000-000000000000",
        title: "Split the orders table",
        repo: "billing",
        branch: "orders-split",
        in_tmux: true,
        minutes_ago: 7,
        so_far: migration,
        advance: None,
    },
    Story {
        sid: "b011d000-0000-4000-8000-000000000000",
        title: "Upgrade the build tools",
        repo: "storefront",
        branch: "tooling",
        in_tmux: true,
        minutes_ago: 12,
        so_far: upgrade,
        advance: None,
    },
    Story {
        sid: "5ea4c400-0000-4000-8000-000000000000",
        title: "Speed up product search",
        repo: "catalog",
        branch: "search-index",
        in_tmux: true,
        minutes_ago: 3,
        so_far: search,
        advance: Some(search_goes_on),
    },
    Story {
        sid: "c4a49e00-0000-4000-8000-000000000000",
        title: "Stop double charges on retry",
        repo: "checkout",
        branch: "safe-retries",
        in_tmux: true,
        minutes_ago: 2,
        so_far: retries,
        advance: Some(retries_go_on),
    },
    Story {
        sid: "f1a4e000-0000-4000-8000-000000000000",
        title: "Fix the flaky upload test",
        repo: "media",
        branch: "main",
        in_tmux: false,
        minutes_ago: 41,
        so_far: flaky,
        advance: None,
    },
    Story {
        sid: EDITOR_SID,
        title: "Polish the handbook",
        repo: "handbook",
        branch: "wording",
        in_tmux: false,
        minutes_ago: 18,
        so_far: editor,
        advance: None,
    },
    Story {
        sid: "407e5000-0000-4000-8000-000000000000",
        title: "Draft the release notes",
        repo: "storefront",
        branch: "main",
        in_tmux: false,
        minutes_ago: 2,
        so_far: notes,
        advance: Some(notes_end),
    },
];

const RETRY_PLAN: [&str; 5] = [
    "Find where charges are retried",
    "Send an idempotency key with each charge",
    "Back off between attempts",
    "Test a timeout after the charge landed",
    "Update the payments guide",
];
const SEARCH_PLAN: [&str; 4] =
    ["Measure the slow queries", "Add the index", "Page by cursor", "Compare before and after"];
const CHARGE_BEFORE: &str = "export function charge(order: Order) {
  return retry(() => gateway.charge(order.total));
}
";
const CHARGE_AFTER: &str = "export function charge(order: Order) {
  const idempotencyKey = `order-${order.id}`;
  return retry(() => gateway.charge(order.total, { idempotencyKey }));
}
";
const DIAGNOSIS: &str =
    "The double charge comes from `src/payments/charge.ts`. A timeout is retried even when \
the gateway has already taken the money.

| Failure | Retried | Safe |
|---|---|---|
| Connection refused | yes | yes |
| Timeout | yes | **no** |

A key that stays the same across attempts lets the gateway drop the repeat.";

const CURSOR_PLAN: &str = "## Page by cursor

1. Order results by `(rank, id)`, so that every row has one place.
2. Return the last pair as `next`, and accept it as `after`.
3. Keep `page=` working until the apps have moved.";

fn migration(session: &mut Session) -> io::Result<()> {
    session.prompt("Move shipping addresses out of the orders table, into one of their own.")?;
    session
        .tasks(&["Write the migration", "Backfill old rows", "Run it on staging", "Drop the columns"], 2)?;
    session.edit("migrations/addresses.sql", "", "CREATE TABLE addresses (id bigint PRIMARY KEY);\n")?;
    session.say("The migration and the backfill pass locally. Staging is next.")?;
    let command = "make backup ENV=staging &&\n  make migrate ENV=staging";
    session.ask("Bash", json!({"command": command, "description": "Back up staging, then migrate it"}))
}

fn upgrade(session: &mut Session) -> io::Result<()> {
    session.prompt("Upgrade the bundler and fix whatever breaks.")?;
    session.tasks(&["Upgrade the bundler", "Replace removed plugins", "Check the bundle size"], 1)?;
    session.run("npm run build", "error: plugin \"legacy-css\" is no longer supported")?;
    session.fail("API Error: 529 The service is overloaded")
}

fn search(session: &mut Session) -> io::Result<()> {
    session.prompt("Product search takes two seconds on large shops. Find out why, and fix it.")?;
    session.tasks(&SEARCH_PLAN, 0)?;
    session.say("I will measure first, so that the fix can be compared with something.")?;
    session.set_status(Status::Busy)
}

fn search_goes_on(session: &mut Session, beat: usize) -> io::Result<()> {
    let question = json!({
        "question": "What should happen to results that are out of stock?",
        "header": "Stock",
        "multiSelect": false,
        "options": [
            {"label": "List them last", "description": "Shoppers can still ask to be told when they return"},
            {"label": "Hide them", "description": "The shortest list, and the fastest query"},
        ],
    });
    match beat {
        1 | 3 | 5 => {
            session.run("make benchmark", &format!("median {} ms", 1900 / beat))?;
            session.tasks(&SEARCH_PLAN, beat / 2)
        }
        7 => session.ask("AskUserQuestion", json!({"questions": [question]})),
        8 => session.ask("ExitPlanMode", json!({"plan": CURSOR_PLAN})),
        9 => {
            session.tasks(&SEARCH_PLAN, SEARCH_PLAN.len())?;
            session.say("Search now takes 380 ms on the largest shop, down from 1,900.")?;
            session.set_status(Status::Idle)
        }
        10.. => session.set_status(Status::Idle),
        _ => Ok(()),
    }
}

fn retries(session: &mut Session) -> io::Result<()> {
    session
        .prompt("Some customers were charged twice last night. Find the cause and fix it, with a test.")?;
    session.think("Two charges for one order suggests a retry after a request that did succeed.")?;
    session.tool("Grep", json!({"pattern": "retry\\("}), "src/payments/charge.ts:2", json!({}))?;
    session.delegate(
        "Explore",
        "Read last night's gateway logs",
        "Every double charge follows a **timeout**.",
    )?;
    session.say(DIAGNOSIS)?;
    session.edit("src/payments/charge.ts", CHARGE_BEFORE, CHARGE_AFTER)?;
    let watch = json!({"command": "npm test -- --watch", "description": "Watch the payment tests"});
    session.tool("Bash", watch, "Running in the background.", json!({"backgroundTaskId": "watch"}))?;
    session.tasks(&RETRY_PLAN, 2)?;
    session.set_status(Status::Busy)
}

/// It goes round in circles, until it is stopped.
fn retries_go_on(session: &mut Session, beat: usize) -> io::Result<()> {
    match beat % 12 {
        0 => session.run("npm test -- payments", "18 passed"),
        2 => {
            session.edit("src/payments/retry.ts", "await sleep(100);\n", "await sleep(100 * 2 ** attempt);\n")
        }
        4 => session.tasks(&RETRY_PLAN, 3),
        6 => session.think("The test has to let the charge land, and only then drop the reply."),
        8 => session.say("With the reply dropped, the gateway sees two requests and makes one charge."),
        10 => session.tasks(&RETRY_PLAN, 4),
        _ => Ok(()),
    }
}

fn flaky(session: &mut Session) -> io::Result<()> {
    session.prompt("The upload test fails about one run in ten.")?;
    session.tasks(&["Reproduce the failure", "Wait for the write to finish"], 2)?;
    session.run("cargo test upload", "test result: ok. 12 passed")?;
    session.say("It read the file before the write had finished.\n\n```rust\nupload.flush().await?;\n```")
}

fn editor(session: &mut Session) -> io::Result<()> {
    session.prompt("Attach to ccmsg live.")?;
    session.say("Attached. Open Live, select a block and ask for a change.")
}

fn notes(session: &mut Session) -> io::Result<()> {
    session.prompt("Draft release notes from this week's commits.")?;
    session.say("- Checkout remembers the delivery address.\n- Exports include refunds.")?;
    session.set_status(Status::Busy)
}

fn notes_end(session: &mut Session, _beat: usize) -> io::Result<()> {
    session.has_ended = true;
    Ok(())
}
