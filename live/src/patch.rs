//! Turns an agent's patch into the whole files that accepting it writes. Nothing changes those later.

use std::{ops::Range, path::Path};

use ccmsg_protocol::{ErrorCode, LiveBaseFile, LivePatch, LivePatchFile, LivePatchSummary, LiveTextEdit};
use memchr::memmem;

use crate::{
    error::{Result, check_count, check_size, refuse},
    folder::Folder,
    ids::sha256,
    limits,
};

/// The lines named for a text that stands in several places.
const PLACES_NAMED: usize = 5;

/// Checks a patch, and spells its paths and hashes the one way that accepting compares them.
/// Also returns the new text of each path. `field` says where the variant is in the request.
pub(crate) fn candidate(
    folder: &Folder,
    field: &str,
    patch: LivePatch,
    mut base_files: Vec<LiveBaseFile>,
) -> Result<(LivePatchSummary, Vec<String>)> {
    for base in &mut base_files {
        base.path = folder.resolve(&base.path)?;
        base.sha256 = base.sha256.trim_start_matches("sha256:").to_ascii_lowercase();
    }
    let files = format!("{field}/candidate_source_patch/files");
    check_count(&files, patch.files.len(), limits::PATCH_FILES)?;
    let mut paths: Vec<String> = Vec::new();
    let mut contents = Vec::new();
    for (index, file) in patch.files.into_iter().enumerate() {
        let path = folder.resolve(&file.path)?;
        if paths
            .iter()
            .any(|other| Path::new(other).starts_with(&path) || Path::new(&path).starts_with(other))
        {
            return refuse(
                ErrorCode::InvalidArgs,
                format!("`{files}` writes {path} twice, or also as a folder"),
            );
        }
        let Some(base) = base_files.iter().find(|base| base.path == path) else {
            return refuse(ErrorCode::InvalidArgs, format!("`{field}/base_files` has no hash for {path}"));
        };
        contents.push(new_text(folder, &format!("{files}/{index}"), file, base)?);
        paths.push(path);
    }
    Ok((LivePatchSummary { summary: patch.summary, paths, base_files }, contents))
}

fn new_text(folder: &Folder, field: &str, file: LivePatchFile, base: &LiveBaseFile) -> Result<String> {
    let path = &base.path;
    // What is not text could be neither shown as a diff nor reverted.
    let current = folder.read_text(path)?.unwrap_or_default();
    let text = match (file.content, file.edits.is_empty()) {
        (Some(content), true) => content,
        (None, false) if sha256(&current) != base.sha256 => {
            let msg =
                format!("{path} does not have the hash in `base_files`; read it again, and edit that text");
            return refuse(ErrorCode::BaseDrift, msg);
        }
        (None, false) => apply_edits(&current, &file.edits).or_else(|(index, why)| {
            refuse(ErrorCode::InvalidArgs, format!("`{field}/edits/{index}` does not fit {path}: {why}"))
        })?,
        _ => return refuse(ErrorCode::InvalidArgs, format!("`{field}` needs either `edits` or `content`")),
    };
    check_size(&format!("the new text of {path} in `{field}/content`"), text.len(), limits::DOCUMENT_BYTES)?;
    Ok(text)
}

/// Each edit is looked for in `base`, so their order does not matter.
/// An error has the edit's index, and tells a model what to do about it.
fn apply_edits(base: &str, edits: &[LiveTextEdit]) -> Result<String, (usize, String)> {
    let mut found: Vec<(Range<usize>, String, usize)> = Vec::new();
    for (index, edit) in edits.iter().enumerate() {
        let (range, new_text) = locate(base, edit).map_err(|why| (index, why))?;
        found.push((range, new_text, index));
    }
    found.sort_by_key(|(range, ..)| range.start);

    let mut text = String::with_capacity(base.len());
    let mut done = 0;
    for (range, new_text, index) in found {
        let Some(between) = base.get(done..range.start) else {
            return Err((index, "it overlaps another edit; make the two into one".to_owned()));
        };
        text += between;
        text += &new_text;
        done = range.end;
    }
    Ok(text + &base[done..])
}

/// Where the old text stands, and the new text with the file's line ends.
fn locate(base: &str, edit: &LiveTextEdit) -> Result<(Range<usize>, String), String> {
    if edit.old_text.is_empty() {
        return Err(
            "`old_text` is empty; quote a line next to the place, and repeat it in `new_text`".to_owned()
        );
    }
    let uses_crlf = base.split_once('\n').is_some_and(|(line, _)| line.ends_with('\r'));
    let with_line_ends = |text: &str| {
        if uses_crlf { text.replace("\r\n", "\n").replace('\n', "\r\n") } else { text.to_owned() }
    };
    // The text as given is for files with both kinds of line end.
    let candidates = [
        (with_line_ends(&edit.old_text), with_line_ends(&edit.new_text)),
        (edit.old_text.clone(), edit.new_text.clone()),
    ];
    for (old_text, new_text) in candidates {
        match places(base, &old_text)[..] {
            [] => {}
            [only] => return Ok((only..only + old_text.len(), new_text)),
            ref several => {
                let lines: Vec<String> = several.iter().map(|at| line_at(base, *at).to_string()).collect();
                return Err(format!(
                    "`old_text` stands in more than one place, as at lines {}; add the text around the one you mean",
                    lines.join(", ")
                ));
            }
        }
    }
    Err(format!(
        "`old_text` is not in the file; copy it exactly, with its spaces{}",
        hint(base, &edit.old_text)
    ))
}

/// The first few, overlapping ones included.
fn places(base: &str, text: &str) -> Vec<usize> {
    let finder = memmem::Finder::new(text);
    let after = |start: usize| Some(start + finder.find(&base.as_bytes()[start..])?);
    std::iter::successors(after(0), |last| after(last + 1)).take(PLACES_NAMED).collect()
}

fn hint(base: &str, old_text: &str) -> String {
    let first_line = old_text.lines().map(str::trim).find(|line| !line.is_empty());
    match first_line.and_then(|line| base.find(line)) {
        Some(at) => format!(" (it begins like line {}, and then differs)", line_at(base, at)),
        None => String::new(),
    }
}

fn line_at(base: &str, offset: usize) -> usize {
    1 + memchr::memchr_iter(b'\n', &base.as_bytes()[..offset]).count()
}
