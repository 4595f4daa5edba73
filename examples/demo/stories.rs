//! What the sessions have done before the demo starts, and what they do while it runs.

use std::{io, path::Path};

use serde_json::json;

use crate::session::Session;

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

pub(crate) struct Cast {
    retries: Session,
    search: Session,
    notes: Session,
    /// The session that the live editor's agent speaks for.
    pub(crate) editor: Session,
    _still: [Session; 3],
}

pub(crate) fn begin(root: &Path) -> io::Result<Cast> {
    let mut migration = Session::start(root, "Split the orders table", ("billing", "orders-split"), 7)?;
    migration.prompt("Move shipping addresses out of `orders` into a table of their own.")?;
    migration
        .plan(&["Write the migration", "Backfill old rows", "Run it on staging", "Drop the columns"], 2)?;
    migration.edit("migrations/addresses.sql", "", "CREATE TABLE addresses (id bigint PRIMARY KEY);\n")?;
    migration.say("The migration and the backfill pass locally. Staging is next.")?;
    migration.call("Bash", json!({"command": "make migrate ENV=staging"}))?;
    migration.status("waiting", Some("permission prompt"))?;

    let mut upgrade = Session::start(root, "Upgrade the build tools", ("storefront", "tooling"), 12)?;
    upgrade.prompt("Upgrade the bundler and fix whatever breaks.")?;
    upgrade.plan(&["Upgrade the bundler", "Replace removed plugins", "Check the bundle size"], 1)?;
    upgrade.run("npm run build", "error: plugin \"legacy-css\" is no longer supported")?;
    upgrade.fail("API Error: 529 The service is overloaded")?;
    upgrade.status("idle", None)?;

    let mut search = Session::start(root, "Speed up product search", ("catalog", "search-index"), 3)?;
    search.prompt("Product search takes two seconds on large shops. Find out why, and fix it.")?;
    search.plan(&SEARCH_PLAN, 0)?;
    search.say("I will measure first, so that the fix can be compared with something.")?;
    search.status("busy", None)?;

    let mut flaky = Session::start(root, "Fix the flaky upload test", ("media", "main"), 41)?;
    flaky.prompt("The upload test fails about one run in ten.")?;
    flaky.plan(&["Reproduce the failure", "Wait for the write to finish"], 2)?;
    flaky.run("cargo test upload", "test result: ok. 12 passed")?;
    flaky.say("It read the file before the write had finished. Now it waits:\n\n```rust\nupload.flush().await?;\n```")?;
    flaky.status("idle", None)?;

    let mut editor = Session::start(root, "Polish the handbook", ("handbook", "wording"), 18)?;
    editor.prompt("Attach to ccmsg live.")?;
    editor.say("Attached. Open **Live**, select a block and ask for a change.")?;
    editor.status("idle", None)?;

    let mut notes = Session::start(root, "Draft the release notes", ("storefront", "main"), 2)?;
    notes.prompt("Draft release notes from this week's commits.")?;
    notes.say("- Checkout remembers the delivery address.\n- Exports include refunds.")?;
    notes.status("idle", None)?;

    Ok(Cast { retries: retries(root)?, search, notes, editor, _still: [migration, upgrade, flaky] })
}

fn retries(root: &Path) -> io::Result<Session> {
    let mut session = Session::start(root, "Stop double charges on retry", ("checkout", "safe-retries"), 2)?;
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
    session.plan(&RETRY_PLAN, 2)?;
    session.status("busy", None)?;
    Ok(session)
}

impl Cast {
    /// Moves the story on by one beat. It goes round in circles.
    pub(crate) fn advance(&mut self, beat: usize) -> io::Result<()> {
        let Self { retries, search, notes, .. } = self;
        retries.catch_up();
        search.catch_up();
        if beat == 0 {
            notes.end()?;
        }
        match beat % 12 {
            0 => retries.run("npm test -- payments", "18 passed")?,
            2 => retries.edit(
                "src/payments/retry.ts",
                "await sleep(100);\n",
                "await sleep(100 * 2 ** attempt);\n",
            )?,
            4 => retries.plan(&RETRY_PLAN, 3)?,
            6 => retries.think("The test has to let the charge land, and only then drop the reply.")?,
            8 => retries
                .say("With the reply dropped, the gateway sees two requests and makes **one** charge.")?,
            10 => retries.plan(&RETRY_PLAN, 4)?,
            1 | 3 | 5 => {
                search.run("make benchmark", &format!("median {} ms", 1900 / (beat % 12)))?;
                search.plan(&SEARCH_PLAN, beat % 12 / 2 + 1)?;
            }
            7 => {
                search.say("Should results that are out of stock be hidden, or listed last?")?;
                search.status("waiting", Some("input needed"))?;
            }
            11 => {
                search.prompt("List them last.")?;
                search.status("busy", None)?;
            }
            _ => {}
        }
        Ok(())
    }
}
