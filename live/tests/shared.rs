//! The splice against every example in the CommonMark and GFM specifications.

use std::{fs, path::Path};

use ccmsg_live::markdown::{Document, Edit, Refusal};

#[test]
#[ignore = "needs ../shared"]
fn outside_data_no_example_is_altered_outside_the_target() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/live/commonmark-examples.json");
    let file: serde_json::Value = serde_json::from_slice(&fs::read(path).expect("the examples")).unwrap();
    let examples = file["examples"].as_array().unwrap();
    assert_eq!(examples.len(), 676);

    let (mut verbatim, mut separated, mut refused) = (0, 0, 0);
    for text in examples.iter().map(|example| example["markdown"].as_str().unwrap()) {
        let document = Document::parse(text);
        for (index, block) in document.blocks().iter().enumerate() {
            assert_eq!(document.splice(&[Edit::Replace(index, document.source(index))]).unwrap().text, text);

            let new = match document.splice(&[Edit::Replace(index, "Plain words.")]) {
                Ok(spliced) => spliced.text,
                Err(refusal) => {
                    assert_eq!(refusal, Refusal::Merges);
                    refused += 1;
                    continue;
                }
            };
            let middle = new
                .strip_prefix(&text[..block.range.start])
                .and_then(|rest| rest.strip_suffix(&text[block.range.end..]));
            assert_eq!(middle.map(str::trim), Some("Plain words."), "{text:?}");
            *if middle == Some("Plain words.") { &mut verbatim } else { &mut separated } += 1;

            let mut expected = sources(&document);
            expected[index] = "Plain words.";
            assert_eq!(sources(&Document::parse(&new)), expected, "{text:?}");
        }
    }
    println!("{verbatim} verbatim, {separated} separated, {refused} refused");
    assert_eq!(refused, 0, "a blank line always sets a paragraph apart");
}

fn sources<'a>(document: &Document<'a>) -> Vec<&'a str> {
    (0..document.blocks().len()).map(|index| document.source(index)).collect()
}
