//! `hook install` and `hook remove`.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
};

use crate::support::*;

const SETTINGS: &str = ".claude/settings.json";

fn read(scratch: &Scratch) -> String {
    fs::read_to_string(scratch.home.join(SETTINGS)).unwrap()
}

fn own_hook(scratch: &Scratch) -> Value {
    let settings: Value = serde_json::from_str(read(scratch).trim_start_matches('\u{feff}')).unwrap();
    settings["hooks"]["PermissionRequest"].as_array().unwrap().last().unwrap()["hooks"][0].clone()
}

#[test]
fn removing_the_hook_gives_back_the_bytes_that_were_there() {
    let plain = "{\n\t\"z\": 1.50,\n\t\"model\": \"\\u00e9 日本語\"\n}";
    let others = r#"{
  "hooks": {
    "Stop": [],
    "PermissionRequest": [
      {"matcher": "Bash", "hooks": [{"type": "command", "command": "audit hook run"}]}
    ]
  }
}
"#;
    for before in [plain.to_owned(), others.to_owned(), format!("\u{feff}{}", others.replace('\n', "\r\n"))] {
        let scratch = Scratch::new();
        scratch.write(SETTINGS, &before);
        assert!(scratch.run(&["hook", "remove"]).ok().contains("not in"));
        assert!(scratch.run(&["hook", "install"]).ok().contains("Added"));
        assert_eq!(own_hook(&scratch)["type"], "command");
        assert_eq!(scratch.run(&["hook", "install", "--json"]).json()[0]["changed"], false);
        scratch.run(&["hook", "install", "--state-dir", "elsewhere"]).ok();
        assert_eq!(read(&scratch).matches("added by ccmsg").count(), 1);
        scratch.run(&["hook", "remove"]).ok();
        assert_eq!(read(&scratch), before);
    }
}

#[test]
fn a_link_stays_a_link_and_the_file_keeps_its_mode() {
    let scratch = Scratch::new();
    let real = scratch.write("dotfiles/settings.json", "{}");
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    fs::create_dir(scratch.config_home()).unwrap();
    symlink(&real, scratch.home.join(SETTINGS)).unwrap();
    scratch.run(&["hook", "install"]).ok();
    assert!(scratch.home.join(SETTINGS).is_symlink() && own_hook(&scratch).is_object());
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn settings_that_are_not_understood_are_left_alone() {
    for before in ["{\"model\": ", "[]", "{\"hooks\": []}", "{\"hooks\": {\"PermissionRequest\": 1}}"] {
        let scratch = Scratch::new();
        scratch.write(SETTINGS, before);
        scratch.run(&["hook", "install"]).fails(4, "settings.json was left as it is");
        assert_eq!(read(&scratch), before);
    }
}

#[test]
fn the_command_is_quoted_and_never_fails() {
    let scratch = Scratch::new();
    scratch.run(&["hook", "remove"]).ok();
    assert!(!scratch.config_home().exists());
    scratch.run(&["hook", "install", "--state-dir", "it's $(touch ran)"]).ok();
    scratch.write(".config/ccmsg/config.toml", "not a setting");
    let command = own_hook(&scratch)["command"].take();
    let ran = Ran::of(scratch.command("/bin/sh").args(["-c", command.as_str().unwrap()]));
    assert_eq!((ran.code, &*ran.out, &*ran.err), (0, "", ""));
    assert!(!scratch.home.join("ran").exists());
}
