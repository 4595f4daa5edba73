//! The pure part: parsing, splicing and hunks.

use ccmsg_live::{
    hunk,
    markdown::{Document, Edit, Edit::*, Refusal},
};
use proptest::{prelude::*, test_runner::RngSeed};

#[track_caller]
fn check(text: &str, edits: &[Edit], expected: Result<&str, Refusal>) {
    let spliced = |text: &str| Document::parse(text).splice(edits).map(|spliced| spliced.text);
    let expected = expected.map(str::to_owned);
    assert_eq!(spliced(text), expected);
    if text.contains('\n') {
        let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(spliced(&windows(text)), expected.map(|text| windows(&text)));
    }
}

fn sources<'a>(document: &Document<'a>) -> Vec<&'a str> {
    (0..document.blocks().len()).map(|index| document.source(index)).collect()
}

#[test]
fn blocks_are_whole_lines_with_a_type() {
    let text = "---\na: 1\n---\n  # H\ntext\n\n- a\n\n- b\n\n1. c\n\n* [ ] d\n\n> q\n\n***\n\n    code\n\n\
                |a|\n|-|\n\n<div>\n\n[x]: /u\n[y]: /v\n\n[^n]: note";
    let document = Document::parse(text);
    assert_eq!(document.front_matter(), Some("---\na: 1\n---"));
    let kinds: Vec<String> = document.blocks().iter().map(|block| block.kind.to_string()).collect();
    assert_eq!(
        kinds.join(" "),
        "heading paragraph bulletList orderedList taskList blockquote \
         hr codeBlock table html definition definition"
    );
    assert_eq!(sources(&document)[..3], ["  # H", "text", "- a\n\n- b"]);
    assert_eq!(document.source(7), "    code");
}

#[test]
fn new_text_lands_verbatim_between_untouched_bytes() {
    check(
        "* a\n\n\nold  \n\n[[Page]]",
        &[Replace(1, "> [!NOTE]\n> 日本語\n")],
        Ok("* a\n\n\n> [!NOTE]\n> 日本語\n\n[[Page]]"),
    );
    check("a\n\nb", &[Replace(1, "c\r\nd")], Ok("a\n\nc\nd"));
    check(
        "a\n",
        &[Append("z"), InsertAfter(0, "b"), InsertAfter(0, "c"), Prepend("top")],
        Ok("top\n\na\n\nb\n\nc\n\nz\n"),
    );
    check("a\n\nb\n\nc\n", &[Replace(0, ""), Replace(2, "")], Ok("b\n"));
    check("", &[Append("a")], Ok("a\n"));
}

#[test]
fn front_matter_survives() {
    check("---\na: 1\n---\nb\n", &[Prepend("# T")], Ok("---\na: 1\n---\n# T\n\nb\n"));
    check("+++\na = 1\n+++", &[Append("b")], Ok("+++\na = 1\n+++\n\nb\n"));
    check("---\na: 1\n---\n\nb\n", &[Replace(0, "")], Ok("---\na: 1\n---\n"));
    check("a\n\n---\n", &[Replace(0, "---\nb")], Err(Refusal::Merges));
}

#[test]
fn a_merge_is_separated_or_refused() {
    check("a\n# H\nb\n", &[Replace(1, "c")], Ok("a\n\nc\n\nb\n"));
    check("a\n# H\nb\n", &[Replace(1, "")], Ok("a\n\nb\n"));
    check("# A\n# B\n", &[Replace(0, "a"), Replace(1, "b")], Ok("a\n\nb\n"));
    check("a\n\nb\n", &[Replace(0, "```\nopen")], Err(Refusal::Merges));
    check("- a\n\nb\n", &[Replace(1, "- c")], Err(Refusal::Merges));
    check("- a\n\nb\n\n- c\n", &[Replace(1, "")], Err(Refusal::Merges));
}

#[test]
fn a_block_never_holds_half_of_what_a_documentation_site_adds() {
    for whole in [
        "$$\na = b\n\nc = d\n$$",
        "$$\na < b\n+ c\n=\n$$ {#eq}",
        "So $$\na\n\nb $$",
        "\\[\na\n- b\n\\]",
        "\\begin{align*}\na\n\nb\n\\end{align*}",
        "::::tabs\n:::tip\n\n- a\n\n:::\n\n```\n::::\n```\n\n::::",
        "/// note\n\na\n\n///",
        "!!! note \"Hot\"\n\n    a\n\n    b",
        "<Tabs>\n  <Tab icon={<Cup />} on={() => 1}>\n\n    a\n\n  </Tab>\n\n</Tabs>",
        "<Card\n  a=\"1\"\n\n  on={() => 1}\n/>",
        "<details>\n<summary>More</summary>\n\nSay `</details>`.<br>\n\n</details>",
        "export const a = {\n  b: 1,\n\n  c: 2,\n};",
        "{/*\n\n# Hidden\n\n*/}",
        "{% tabs %}\n\na\n\n{% endtabs %}",
        "{{< note >}}\n\na\n\n{{< /note >}}",
    ] {
        for line_end in ["\n", "\r\n"] {
            let whole = whole.replace('\n', line_end);
            let text = ["Before.", &whole, "Between.", &whole, "After."].join(&line_end.repeat(2));
            assert_eq!(sources(&Document::parse(&text)), ["Before.", &whole, "Between.", &whole, "After."]);
        }
    }
    for apart in
        ["It costs $$ more.", "<img src=a>", "::: module.name", "Say `<b>`", "```\n$$\n```", "a {", "$$ a $$"]
    {
        let text = [apart, "Text", apart, "b } </b>"].join("\n\n");
        assert_eq!(sources(&Document::parse(&text)).len(), 4, "{apart}");
    }
    check("a\n\n$$\nb\n$$\n", &[Replace(0, "$$\nopen")], Err(Refusal::Merges));
}

#[test]
fn an_edit_may_be_allowed_to_join_a_list() {
    let joined =
        |text: &str, edit| Document::parse(text).splice_joining_lists(edit).map(|spliced| spliced.text);
    assert_eq!(joined("# T\n\n- a\n", Append("- b")).unwrap(), "# T\n\n- a\n- b\n");
    assert_eq!(joined("1. a\r\n\r\n2. b\r\n", Prepend("0. z")).unwrap(), "0. z\r\n\r\n1. a\r\n\r\n2. b\r\n");
    assert_eq!(joined("- a\n\nb\n\n- c\n", Replace(1, "")).unwrap(), "- a\n- c\n");
    assert_eq!(joined("- a\n", Append("b")).unwrap(), "- a\n\nb\n");
    assert_eq!(joined("a\n\n- b\n", InsertAfter(0, "```\nopen")), Err(Refusal::Merges));
}

#[test]
fn edits_must_name_distinct_blocks_that_exist() {
    check("a", &[InsertAfter(1, "b")], Err(Refusal::NoSuchBlock));
    check("a", &[Replace(0, "b"), Replace(0, "")], Err(Refusal::ReplacedTwice));
}

/// Texts made of the fragments that decide where blocks begin and end.
fn markdown(fragments: usize) -> impl Strategy<Value = String> {
    const FRAGMENTS: &[&str] = &[
        "\n", "\n", "\n", "\n\n", "\n\n", "\r\n", "\r", " ", "    ", "\t", "\u{c}", "\0", "\u{feff}", "a",
        "é語", "# ", "- ", "1. ", "[ ] ", "> ", "```", "---", "===", "+++", "|a|\n|-|", "<div>", "<!--",
        "-->", "[x]: /u", "[^n]: ", "\"", "\\", "$$", "</div>", ":::", ":::a", "!!! a", "{", "}",
    ];
    prop::collection::vec(prop::sample::select(FRAGMENTS), 0..fragments).prop_map(|parts| parts.concat())
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn blocks_cover_all_that_is_not_blank(text in markdown(40)) {
        let document = Document::parse(&text);
        let visible = |text: &str| text.replace(|c: char| c.is_whitespace() || c == '\u{feff}', "");
        let covered = document.front_matter().unwrap_or("").to_owned() + &sources(&document).concat();
        prop_assert_eq!(visible(&covered), visible(&text));
        let refs: std::collections::HashSet<_> = document.refs().into_iter().collect();
        prop_assert_eq!(refs.len(), document.blocks().len());
    }

    #[test]
    fn a_splice_changes_only_its_target(text in markdown(40), new in markdown(8), pick: usize, op in 0..3) {
        let document = Document::parse(&text);
        let Some(index) = pick.checked_rem(document.blocks().len()) else { return Ok(()) };
        prop_assert_eq!(&document.splice(&[Replace(index, document.source(index))]).unwrap().text, &text);

        let (edit, above, below) = match op {
            0 => (Replace(index, &new), index, index + 1),
            1 => (InsertBefore(index, &new), index, index),
            _ => (InsertAfter(index, &new), index + 1, index + 1),
        };
        let Ok(spliced) = document.splice(&[edit]) else { return Ok(()) };
        let (old, result) = (sources(&document), Document::parse(&spliced.text));
        prop_assert_eq!(result.front_matter(), document.front_matter());
        prop_assert!(sources(&result).starts_with(&old[..above]) && sources(&result).ends_with(&old[below..]));

        let blocks = document.blocks();
        let head = blocks[..above].last().map_or(0, |block| block.range.end);
        let tail = blocks.get(below).map_or(text.len(), |block| block.range.start);
        prop_assert!(spliced.text.starts_with(&text[..head]) && spliced.text.ends_with(&text[tail..]));
        if op == 0 && !new.trim().is_empty() {
            // Around a replacement even the blank space stays.
            let target = &blocks[index].range;
            prop_assert!(spliced.text.starts_with(&text[..target.start]));
            prop_assert!(spliced.text.ends_with(&text[target.end..]));
        }
        prop_assert_eq!(hunk::apply(&spliced.text, &hunk::invert(&spliced.hunks)), Some(text.clone()));
    }

    #[test]
    fn hunks_lead_both_ways(old in markdown(30), new in markdown(30)) {
        let hunks = hunk::between(&old, &new);
        prop_assert_eq!(hunk::apply(&old, &hunks), Some(new.clone()));
        prop_assert_eq!(hunk::apply(&new, &hunk::invert(&hunks)), Some(old));
    }
}
