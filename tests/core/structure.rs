//! The invariants of ARCHITECTURE.md that can be read off the source.

use std::{
    fs,
    path::{Path, PathBuf},
};

use ccmsg_protocol::table::{Access, Effect, Lane, OPS, ReplySize, Route};
use regex::Regex;

use crate::support::project;

/// Each crate's folder, and the others that it may depend on.
const CRATES: [(&str, &[&str]); 7] = [
    ("protocol", &[]),
    ("guard", &["protocol"]),
    ("watchers", &["protocol", "guard"]),
    ("live", &["protocol", "guard"]),
    ("client", &["protocol", "guard"]),
    ("control", &["protocol", "guard", "watchers"]),
    ("broker", &["protocol", "guard", "watchers", "live", "control"]),
];

/// Names from Claude Code's files that mean nothing else.
const HARNESS_NAMES: &str = "parentUuid|toolUseResult|isSidechain|isMeta|isCompactSummary|isApiErrorMessage|tool_use_id|\
    tool_result|customTitle|custom-title|queue-operation|queued_command|compact_boundary|userFeedback|waitingFor|procStart|\
    pidDomain|messagingSocketPath|parkedJobId|hookSpecificOutput|AskUserQuestion|ExitPlanMode|TodoWrite|subagent_type|\
    old_string|pasted_content|command-name|task-notification";

fn sources(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(sources(&path));
        } else {
            files.push(path);
        }
    }
    files
}

#[test]
fn crates_depend_one_way() {
    let manifest = |folder: &str| -> toml::Table {
        fs::read_to_string(project(folder).join("Cargo.toml")).unwrap().parse().unwrap()
    };
    for member in manifest(".")["workspace"]["members"].as_array().unwrap() {
        let folder = member.as_str().unwrap();
        let (_, allowed) = CRATES.iter().find(|(name, _)| *name == folder).expect("a place for each crate");
        for dependency in manifest(folder)["dependencies"].as_table().unwrap().keys() {
            if let Some(name) = dependency.strip_prefix("ccmsg-") {
                assert!(allowed.contains(&name), "{folder} depends on {name}");
            }
        }
    }
}

#[test]
fn each_module_of_the_broker_imports_only_those_above_it() {
    let root = project("broker/src");
    let declarations = fs::read_to_string(root.join("lib.rs")).unwrap();
    let layers: Vec<&str> = declarations
        .lines()
        .filter_map(|line| line.trim_start_matches("pub ").strip_prefix("mod ")?.strip_suffix(';'))
        .collect();
    let mut imports = 0;
    for file in sources(&root).iter().filter(|file| file.extension().is_some_and(|it| it == "rs")) {
        let top = file.strip_prefix(&root).unwrap().iter().next().unwrap().to_str().unwrap();
        let Some(own) = layers.iter().position(|layer| *layer == top.trim_end_matches(".rs")) else {
            continue;
        };
        let text = fs::read_to_string(file).unwrap();
        let is_top_file = file.parent() == Some(&root) || file.ends_with(format!("{top}/mod.rs"));
        assert!(
            !is_top_file || !text.contains("\nuse super::"),
            "{} reaches round `crate::`",
            file.display()
        );
        for name in imported_modules(&text) {
            let layer = layers.iter().position(|layer| *layer == name);
            assert!(layer.is_some_and(|layer| layer <= own), "{} imports {name}", file.display());
            imports += 1;
        }
    }
    assert!(imports > 50);
}

/// The first name of each path under `crate::`, those in braces too.
fn imported_modules(text: &str) -> Vec<String> {
    let first_name =
        |path: &str| path.trim().chars().take_while(|it| it.is_alphanumeric() || *it == '_').collect();
    let mut names = Vec::new();
    for rest in text.split("crate::").skip(1) {
        let Some(list) = rest.strip_prefix('{') else {
            names.push(first_name(rest));
            continue;
        };
        names.push(first_name(list));
        let mut depth = 0;
        for (at, letter) in list.char_indices() {
            match letter {
                '{' => depth += 1,
                '}' if depth == 0 => break,
                '}' => depth -= 1,
                ',' if depth == 0 => names.push(first_name(&list[at + 1..])),
                _ => {}
            }
        }
    }
    names.retain(|name: &String| !name.is_empty());
    names
}

#[test]
fn claude_codes_names_stand_only_in_its_readers() {
    let names = Regex::new(HARNESS_NAMES).unwrap();
    for folder in [
        "schemas",
        "protocol/src",
        "broker/src",
        "client/src",
        "live/src",
        "src",
        "web/src",
        "web/client/src",
    ] {
        for file in sources(&project(folder)) {
            let text = String::from_utf8_lossy(&fs::read(&file).unwrap()).into_owned();
            let found = names.find(&text).map(|found| found.as_str());
            assert_eq!(found, None, "in {}", file.display());
        }
    }
}

#[test]
fn every_row_of_the_table_is_consistent() {
    for op in OPS {
        let name = op.row.name;
        let is_repeatable = matches!(op.effect, Effect::Reads | Effect::Audited);
        assert!(
            op.reply == ReplySize::Small || is_repeatable,
            "{name}: a large reply may be refused after the fact"
        );
        assert!(
            op.effect != Effect::RunsCode || op.row.session == Access::No,
            "{name}: only a person runs code"
        );
        assert!(op.lane != Lane::Inline || op.effect == Effect::Reads, "{name}: an effect needs a thread");
        assert!(op.row.route != Route::EachInstance, "{name}: an op of several instances says how it merges");
    }
}
