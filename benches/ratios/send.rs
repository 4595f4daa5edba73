//! From `send` to its record in a real Claude Code's transcript, beside the same keys typed straight into tmux.

use std::{fs, time::Duration};

use crate::{
    measure::*,
    support::{Child, Claude, Scratch, eventually, json},
};

pub(crate) fn run() {
    let scratch = Scratch::new();
    let broker = scratch.serve();
    let claude = Claude::start(&scratch, json!({}), &["--", "--tools=Bash"]);
    let mut user = broker.user();
    scratch.run(&["send", &claude.sid, "--wait", "warm up"]).ok();
    let project = fs::read_dir(scratch.config_home().join("projects")).unwrap().next().unwrap().unwrap();
    let transcript = project.path().join(format!("{}.jsonl", claude.sid));

    let mut number = 0;
    let mut time_to_record = |send: &mut dyn FnMut(&str)| {
        eventually("a session at rest", || {
            (!claude.tmux.screen().contains("esc to interrupt")).then_some(())
        });
        std::thread::sleep(Duration::from_millis(400));
        number += 1;
        let text = format!("message {number}.");
        let before = fs::metadata(&transcript).unwrap().len();
        seconds(|| {
            send(&text);
            while !read_from(&transcript, before).contains(&text) {
                pause();
            }
        })
    };

    let mut commands = Vec::new();
    let [keys, by_command, by_socket, start_up] = medians(15, || {
        let keys = time_to_record(&mut |text| {
            claude.tmux.run(&[
                "set-buffer",
                text,
                ";",
                "paste-buffer",
                "-p",
                "-d",
                ";",
                "send-keys",
                "Enter",
            ]);
        });
        let by_command = time_to_record(&mut |text| {
            commands.push(Child::spawn(&mut scratch.ccmsg(&["send", &claude.sid, text])));
        });
        let mut request = String::new();
        let by_socket = time_to_record(&mut |text| {
            request =
                user.send("session_send", json!({"sid": claude.sid, "text": text, "idempotency_key": text}));
        });
        assert_eq!(user.reply(&request)["ok"], true);
        [keys, by_command, by_socket, seconds(|| drop(scratch.run(&["call", "instance_ping"]).ok()))]
    });
    let anchor = format!("the keys in tmux {}", ms(keys));
    let with_start_up = format!("{anchor}, and {} to start", ms(start_up));
    let by_command_ratio = (by_command - start_up) / keys;
    report("`ccmsg send` to its record", &ms(by_command), &with_start_up, by_command_ratio, "x");
    report("The page's `session_send` to its record", &ms(by_socket), &anchor, by_socket / keys, "x");
}

fn read_from(path: &std::path::Path, offset: u64) -> String {
    use std::io::{Read, Seek, SeekFrom};
    let mut file = fs::File::open(path).unwrap();
    file.seek(SeekFrom::Start(offset)).unwrap();
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).unwrap();
    String::from_utf8_lossy(&bytes).into_owned()
}
