//! A splice changes no other block, can be undone, and never panics.
//! An input is one byte that chooses the edit, the new text, a form feed, and the document.
#![no_main]

use ccmsg_live::{
    hunk,
    markdown::{Document, Edit},
};

fn sources<'a>(document: &Document<'a>) -> Vec<&'a str> {
    (0..document.blocks().len()).map(|index| document.source(index)).collect()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((choice, texts)) = bytes.split_first() else { return };
    let choice = usize::from(*choice);
    let texts = String::from_utf8_lossy(texts);
    let Some((new, text)) = texts.split_once('\x0c') else { return };
    let document = Document::parse(text);
    let old = sources(&document);
    let Some(index) = (choice / 3).checked_rem(old.len()) else { return };
    assert_eq!(document.splice(&[Edit::Replace(index, old[index])]).unwrap().text, text);

    let (edit, above, below) = match choice % 3 {
        0 => (Edit::Replace(index, new), index, index + 1),
        1 => (Edit::InsertBefore(index, new), index, index),
        _ => (Edit::InsertAfter(index, new), index + 1, index + 1),
    };
    let Ok(spliced) = document.splice(&[edit]) else { return };
    let result = Document::parse(&spliced.text);
    assert_eq!(result.front_matter(), document.front_matter());
    assert!(sources(&result).starts_with(&old[..above]) && sources(&result).ends_with(&old[below..]));
    assert_eq!(hunk::apply(&spliced.text, &hunk::invert(&spliced.hunks)).as_deref(), Some(text));
});
