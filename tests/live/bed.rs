//! A broker with two workspaces, and the steps that most tests take.

use std::{
    fs,
    ops::{Deref, DerefMut},
    path::PathBuf,
    process::Command,
};

pub(crate) use crate::support::{records::with, *};

pub(crate) const DOC: &str = "# Shop\n\nWe sell things.\n\n* tea\n* cups\n";
pub(crate) const PAGE: &str = "<link rel=stylesheet href=style.css>\n<h1>Shop</h1>\n<p>Welcome.</p>\n";
pub(crate) const STYLE: &str = "h1 { color: black }\n";
/// The hash that a file has before it is created.
pub(crate) const NO_BYTES: &str = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";

/// `HOME/shop` has `doc.md`, `index.html` and `style.css`, and `HOME/lab` has `doc.md`.
pub(crate) struct Bed {
    pub(crate) person: Member,
    pub(crate) broker: Broker,
    pub(crate) scratch: Scratch,
}

/// A connection whose ops are about one workspace.
pub(crate) struct Member {
    pub(crate) peer: Peer,
    pub(crate) workspace: &'static str,
}

/// The document once its paragraph reads otherwise.
pub(crate) fn doc_with(paragraph: &str) -> String {
    DOC.replace("We sell things.", paragraph)
}

pub(crate) fn variants() -> Value {
    json!([{"label": "Short", "markdown": "We sell."}, {"label": "Warm", "markdown": "We *love* tea."}])
}

/// The ids of a request, from anything that has them.
pub(crate) fn ids(asked: &Value) -> Value {
    json!({"live_request_id": asked["live_request_id"], "preview_id": asked["preview_id"]})
}

pub(crate) fn accepting(asked: &Value, variant_id: &str) -> Value {
    with(ids(asked), json!({"action": "accept", "variant_id": variant_id}))
}

pub(crate) fn discarding(asked: &Value) -> Value {
    with(ids(asked), json!({"action": "discard"}))
}

pub(crate) fn steering(asked: &Value, instruction: &str) -> Value {
    json!({"kind": "steer", "preview_id": asked["preview_id"], "instruction": instruction})
}

pub(crate) fn tweaking() -> Value {
    let element = json!({"selector": "h1", "tag": "h1", "snippet": "<h1>Shop</h1>", "text": "Shop"});
    json!({"kind": "web.tweak", "path": "index.html", "instruction": "Make it red", "element": element})
}

/// A commit that answers a request by replacing its block.
pub(crate) fn answering(request: &Value, markdown: &str) -> Value {
    json!({
        "path": request["path"], "base_revision": request["base_revision"],
        "idempotency_key": request["idempotency_key"], "in_response_to": request["idempotency_key"],
        "ops": [{"type": "block.replace", "ref": request["block_ref"], "markdown": markdown}],
    })
}

pub(crate) fn appending(key: &str, base_revision: u64, markdown: &str) -> Value {
    let ops = json!([{"type": "block.append", "markdown": markdown}]);
    json!({"path": "doc.md", "base_revision": base_revision, "idempotency_key": key, "ops": ops})
}

/// The entry of a list that belongs to a request.
pub(crate) fn entry(list: &Value, asked: &Value) -> Value {
    let mut entries = list.as_array().unwrap().iter();
    entries.find(|it| it["live_request_id"] == asked["live_request_id"]).cloned().unwrap_or_default()
}

impl Bed {
    pub(crate) fn new() -> Self {
        let scratch = Scratch::new();
        for (path, text) in
            [("shop/doc.md", DOC), ("shop/index.html", PAGE), ("shop/style.css", STYLE), ("lab/doc.md", DOC)]
        {
            scratch.write(path, text);
        }
        let broker = Broker::start(&scratch, &mut serve(&scratch));
        Self { person: Member { peer: broker.user(), workspace: "shop" }, broker, scratch }
    }

    /// Kills the broker, unless it is dead, and starts another.
    pub(crate) fn restart(&mut self) {
        self.restart_with(&[]);
    }

    pub(crate) fn restart_with(&mut self, env: &[(&str, &str)]) {
        self.broker.child.kill();
        self.broker = Broker::start(&self.scratch, serve(&self.scratch).envs(env.iter().copied()));
        self.person = self.person_in("shop");
    }

    pub(crate) fn person_in(&self, workspace: &'static str) -> Member {
        Member { peer: self.broker.user(), workspace }
    }

    /// A session in `shop` that has not attached.
    pub(crate) fn session(&self, token: &str, number: u32) -> Member {
        Member { peer: self.broker.session_with(token, &sid(number)), workspace: "shop" }
    }

    /// An agent with the owner's credential, listening in `shop`.
    pub(crate) fn agent(&self) -> Member {
        self.session(&self.broker.token, 1).attached()
    }

    /// An agent with the write grant, listening in `shop`, and its token.
    pub(crate) fn writer(&mut self) -> (Member, String) {
        let token = self.token(json!({"name": "writer", "write": true}));
        (self.session(&token, 1).attached(), token)
    }

    /// A token for `shop`, unless the grant says otherwise.
    pub(crate) fn token(&mut self, grant: Value) -> String {
        let created = self.person.peer.ok("token_create", with(json!({"workspaces": ["shop"]}), grant));
        created["token"].as_str().unwrap().to_owned()
    }

    pub(crate) fn path(&self, path: &str) -> PathBuf {
        self.scratch.home.join("shop").join(path)
    }

    pub(crate) fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    pub(crate) fn write(&self, path: &str, text: impl AsRef<[u8]>) {
        self.scratch.write(self.path(path), text);
    }

    /// The command line, in a folder below HOME.
    pub(crate) fn ccmsg_in(&self, dir: &str, args: &[&str]) -> Command {
        let mut command = self.scratch.ccmsg(args);
        command.current_dir(self.scratch.home.join(dir));
        command
    }

    /// `ccmsg live` in `shop`.
    pub(crate) fn live(&self, args: &[&str]) -> Ran {
        Ran::of(self.ccmsg_in("shop", &["live"]).args(args))
    }

    /// A request's state and outcome, and its preview's state.
    #[track_caller]
    pub(crate) fn standing(&self, asked: &Value) -> Value {
        let view = self.broker.value("live:shop");
        let request = entry(&view["requests"], asked);
        json!([request["state"], request["outcome"], entry(&view["previews"], asked)["state"]])
    }

    /// The person's view, once it is as wanted.
    #[track_caller]
    pub(crate) fn view_when(&self, wanted: impl Fn(&Value) -> bool) -> Value {
        let mut watcher = self.broker.user();
        Some(watcher.subscribe("live:shop"))
            .filter(&wanted)
            .unwrap_or_else(|| watcher.until("live:shop", wanted))
    }
}

fn serve(scratch: &Scratch) -> Command {
    scratch.ccmsg(&[
        "serve",
        "--json",
        "--listen",
        "127.0.0.1:0",
        "--workspace",
        "shop=shop",
        "--workspace",
        "lab=lab",
    ])
}

impl Member {
    #[track_caller]
    pub(crate) fn ok(&mut self, op: &str, args: Value) -> Value {
        self.peer.ok(op, self.here(args))
    }

    #[track_caller]
    pub(crate) fn refused(&mut self, op: &str, args: Value, code: &str) -> String {
        self.peer.refused(op, self.here(args), code)
    }

    pub(crate) fn send(&mut self, op: &str, args: Value) -> String {
        self.peer.send(op, self.here(args))
    }

    /// Attaches and subscribes. The snapshot is left to be read.
    #[track_caller]
    pub(crate) fn attached(mut self) -> Self {
        self.ok("live_attach", json!({"agent_name": "Bot"}));
        self.peer.ok("topic_subscribe", json!({"topic": self.requests()}));
        self
    }

    #[track_caller]
    pub(crate) fn snapshot(&mut self, path: &str) -> Value {
        self.ok("live_snapshot", json!({"path": path}))
    }

    #[track_caller]
    pub(crate) fn history(&mut self, path: &str) -> Vec<Value> {
        self.ok("live_history", json!({"path": path}))["edits"].as_array().unwrap().clone()
    }

    /// A request about a block of `doc.md` as it is now.
    #[track_caller]
    pub(crate) fn asking(&mut self, block: usize) -> Value {
        let doc = self.snapshot("doc.md");
        json!({
            "kind": "generate", "path": "doc.md", "instruction": "Shorten this",
            "block_ref": doc["blocks"][block]["ref"], "base_revision": doc["revision"],
        })
    }

    /// Asks about the paragraph of `doc.md`.
    #[track_caller]
    pub(crate) fn ask(&mut self) -> Value {
        let request = self.asking(1);
        self.ok("live_request", request)
    }

    /// The request, from the next frame that lists it.
    #[track_caller]
    pub(crate) fn hear(&mut self, asked: &Value) -> Value {
        self.hear_when(asked, Value::is_object)
    }

    #[track_caller]
    pub(crate) fn hear_when(&mut self, asked: &Value, wanted: impl Fn(&Value) -> bool) -> Value {
        let data = self.peer.until(&self.requests(), |data| wanted(&entry(&data["requests"], asked)));
        entry(&data["requests"], asked)
    }

    /// Returns the request's state.
    #[track_caller]
    pub(crate) fn report(&mut self, asked: &Value, status: &str) -> Value {
        self.ok("live_reply", with(ids(asked), json!({"status": status})))["state"].take()
    }

    #[track_caller]
    pub(crate) fn propose(&mut self, asked: &Value) {
        self.ok("live_submit_markdown", with(ids(asked), json!({"variants": variants()})));
    }

    /// A web variant that changes both of the page's files and adds a third.
    #[track_caller]
    pub(crate) fn red_variant(&mut self) -> Value {
        let mut base = |path: &str| json!({"path": path, "sha256": self.snapshot(path)["sha256"]});
        let files = red_files().map(|(path, content)| json!({"path": path, "content": content}));
        json!({
            "label": "Red", "dom_preview_ops": [{"type": "setStyle", "prop": "color", "value": "red"}],
            "candidate_source_patch": {"summary": "A red heading", "files": files},
            "base_files": [base("index.html"), base("style.css"), {"path": "css/red.css", "sha256": NO_BYTES}],
        })
    }

    #[track_caller]
    pub(crate) fn propose_red(&mut self, asked: &Value) {
        let variants = json!([self.red_variant()]);
        self.ok("live_submit_web", with(ids(asked), json!({"variants": variants})));
    }

    fn here(&self, args: Value) -> Value {
        with(json!({"workspace": self.workspace}), args)
    }

    fn requests(&self) -> String {
        format!("live_requests:{}", self.workspace)
    }
}

pub(crate) fn red_files() -> [(&'static str, String); 3] {
    [
        ("index.html", PAGE.replace("<h1>", "<h1 class=red>")),
        ("style.css", format!("@import 'css/red.css';\n{STYLE}")),
        ("css/red.css", ".red { color: red }\n".to_owned()),
    ]
}

impl Deref for Member {
    type Target = Peer;

    fn deref(&self) -> &Peer {
        &self.peer
    }
}

impl DerefMut for Member {
    fn deref_mut(&mut self) -> &mut Peer {
        &mut self.peer
    }
}
