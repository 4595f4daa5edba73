//! A real Claude Code, with a scripted model.

use std::fs;

use crate::support::*;

fn script() -> Value {
    json!({
        "greet me": [{"text": "Good morning."}],
        "take your time": [{"delay": 50, "text": "At last."}],
        "leave a mark": [{"tool": "Bash", "input": {"command": "touch approved", "description": "Mark"}}, {"text": "Marked."}],
    })
}

fn start(scratch: &Scratch) -> Claude {
    scratch.write(
        ".claude/settings.json",
        json!({"permissions": {"defaultMode": "default", "allow": []}}).to_string(),
    );
    Claude::start(scratch, script(), &["--env", "SHOP_TOKEN=hunter2"])
}

#[test]
#[ignore = "needs Claude Code and tmux"]
fn it_is_listed_followed_read_left_alone_at_a_prompt_and_killed() {
    let scratch = Scratch::new();
    let broker = scratch.serve();
    let claude = start(&scratch);
    assert_eq!(scratch.run(&["ls", "--json"]).json()[0]["pid"], claude.pid);
    let tail = Child::spawn(&mut scratch.ccmsg(&["tail", "-f", &claude.sid[..8]]));
    claude.say("greet me");
    assert!(tail.until("Good morning.").contains(&"  greet me".to_owned()));
    assert_eq!(
        scratch.run(&["env", &claude.sid, "--reveal", "--json"]).json()["env"]["SHOP_TOKEN"],
        "hunter2"
    );

    let mut user = broker.user();
    user.subscribe("agents");
    claude.say("leave a mark");
    user.until("agents", |it| it["agents"][0]["status"] == "waiting");
    assert!(scratch.run(&["ls"]).ok().contains("permission prompt for"));
    assert_eq!(scratch.run(&["wait", &claude.sid]).ok(), "waiting\n");
    scratch.run(&["rename", &claude.sid, "approve this"]).fails(4, "permission prompt");
    claude.tmux.shows("Do you want");

    assert_eq!(scratch.run(&["kill", &claude.sid, "--json"]).json()["terminated"], true);
    assert!(!scratch.home.join("shop/approved").exists());
    assert!(scratch.run(&["ls", "--all"]).ok().contains(&format!("claude --resume {}\n", claude.sid)));
}

#[test]
#[ignore = "needs Claude Code and tmux"]
fn it_is_renamed_when_idle_drafting_or_busy_and_never_in_shell_mode() {
    let scratch = Scratch::new();
    let broker = scratch.serve();
    let claude = start(&scratch);
    let mut user = broker.user();
    user.subscribe("agents");
    let mut rename = |title: &str| {
        scratch.run(&["rename", &claude.sid, "--", title]).ok();
        user.until("agents", |it| it["agents"][0]["name"] == title)["agents"][0]["status"].take()
    };
    for title in ["端数処理 🧾", "ends in ;", "ends in \\", &"a long title ".repeat(15)[..194]] {
        rename(title);
    }

    claude.type_text("half a thought");
    rename("with a draft");
    claude.tmux.shows("\u{a0}half a thought");
    claude.tmux.run(&["send-keys", "C-u"]);

    eventually("an empty box", || (!claude.tmux.screen().contains("half a thought")).then_some(()));
    claude.tmux.run(&["send-keys", "-l", "!"]);
    claude.tmux.shows("!\u{a0}");
    scratch.run(&["rename", &claude.sid, "x; touch ran"]).fails(4, "shell mode");
    claude.tmux.run(&["send-keys", "BSpace"]);
    claude.tmux.shows("❯\u{a0}");
    claude.tmux.run(&["send-keys", "C-r"]);
    eventually("the history search", || (!claude.tmux.screen().contains("❯\u{a0}")).then_some(()));
    scratch.run(&["rename", &claude.sid, "in history"]).fails(4, "cannot be typed into now");
    claude.tmux.run(&["send-keys", "Escape"]);
    claude.tmux.shows("❯\u{a0}");

    claude.say("take your time");
    claude.tmux.shows("esc to interrupt");
    assert_eq!(rename("while busy"), "busy");
    let tail = || scratch.run(&["tail", &claude.sid, "--all", "--json"]).ok();
    let prompts =
        eventually("the prompt's record", || Some(tail()).filter(|all| all.contains("take your time")));
    assert_eq!(prompts.matches(r#""form":"words""#).count(), 1, "{prompts}");
    assert_eq!(fs::read_dir(scratch.home.join("shop")).unwrap().count(), 0);
}
