//! `live_render`, and the anchors that its links lead to.

use ccmsg_live::Live;
use serde_json::{Value, json};

use crate::bed::*;

/// A node in one line: `type:label<target>(children)`, and bare text.
fn outline(node: &Value) -> String {
    let text = node["text"].as_str().unwrap_or_default();
    if node["type"] == "text" {
        return text.to_owned();
    }
    let children: String = node["children"].as_array().into_iter().flatten().map(outline).collect();
    let label = node["label"].as_str().map_or(String::new(), |label| format!(":{label}"));
    let target = node["target"].as_object().into_iter().flatten();
    let target: String =
        target.map(|(name, value)| format!("<{name} {}>", value.as_str().unwrap())).collect();
    format!("{}{label}{target}({text}{children})", node["type"].as_str().unwrap())
}

fn drawn(bed: &Bed, path: &str, text: &str) -> String {
    let tree = bed.call(Live::render, json!({"path": path, "texts": [text]})).unwrap()["trees"][0].take();
    tree["children"].as_array().unwrap().iter().map(outline).collect()
}

#[test]
fn addresses_lead_where_they_do_on_a_site_or_say_why_not() {
    let bed = Bed::new();
    bed.write("guide/a.md", "[Ref]: b%20c.md#Top\n\n[^Note]: A note.\n");
    for path in ["guide/b c.md", "guide/deep/README.md", "art/dot.png", "src/main.rs", ".git/config"] {
        bed.write(path, "x");
    }
    for (text, expected) in [
        ("[x][ref]", "link<anchor Top><path guide/b c.md>(x)"),
        ("[x](#café)", "link<anchor café>(x)"),
        ("[x](deep/)", "link<path guide/deep/README.md>(x)"),
        ("[x](/doc)", "link<path doc.md>(x)"),
        ("[x](../art)", "link<folder art>(x)"),
        ("[x](../../other/doc.md)", "link<problem ../../other/doc.md is outside this workspace>(x)"),
        ("[x](gone.md)", "link<problem there is no file guide/gone.md in this workspace>(x)"),
        ("[x](javascript:alert(1))", "link<problem javascript: addresses are not opened>(x)"),
        ("[x](https://a.example/?b=1&amp;c)", "link<url https://a.example/?b=1&c>(x)"),
        ("(see https://a.example/x_y).", "(see link<url https://a.example/x_y>(https://a.example/x_y))."),
        (
            "[![CI](https://a.example/b.svg)](../doc.md)",
            "link<path doc.md>(image<url https://a.example/b.svg>(CI))",
        ),
        ("![a *dot*](../art/dot.png?raw=1)", "image<path art/dot.png>(a dot)"),
        ("`src/main.rs:4` `src/gone.rs`", "code<path src/main.rs>(src/main.rs:4) code(src/gone.rs)"),
        ("x[^note] y[^none]", "xfootnote_mark<anchor fn-note>(note) y[^none]"),
    ] {
        assert_eq!(drawn(&bed, "guide/a.md", text), format!("paragraph({expected})"));
    }
    assert!(drawn(&bed, "doc.md", "[x](.git/config)").contains("<problem "));
}

#[test]
fn what_sites_add_is_drawn_as_what_it_is() {
    let bed = Bed::new();
    bed.write("a.mdx", "");
    for (text, expected) in [
        ("$$\r\na_1 * b_2\r\n\r\n+ c\r\n$$", "code_block:latex($$\na_1 * b_2\n\n+ c\n$$)"),
        ("$a_1 * b_2$ costs $5", "paragraph(source($a_1 * b_2$) costs $5)"),
        (":::tip Hot\n\n*Tea*\n\n:::", "callout:tip Hot(paragraph(emphasis(Tea)))"),
        ("!!! note\n\n    One.\n\n    Two.", "callout:note(paragraph(One.)paragraph(Two.))"),
        ("> [!WARNING]\n> Hot", "callout:Warning(paragraph(Hot))"),
        ("import A from 'a'", "code_block:javascript(import A from 'a')"),
        ("## Tea {#tea}", "heading(Tea)"),
        ("<b onclick=x>y</b>", "paragraph(source(<b onclick=x>)ysource(</b>))"),
        (
            "Text\n|a|b|\n|-|-:|\n|1|2|",
            "paragraph(Text)table(table_head(cell(a)cell:right(b))row(cell(1)cell:right(2)))",
        ),
    ] {
        assert_eq!(drawn(&bed, "a.mdx", text), expected);
    }
    let deep = drawn(&bed, "a.mdx", &(">".repeat(5000) + " Deep"));
    assert!(deep.contains("Deep") && deep.matches("quote").count() < 20);
}

#[test]
fn headings_footnotes_and_ids_are_anchors() {
    let bed = Bed::new();
    bed.write(
        "a.Rmd",
        "# Café & `co`!\n\n## Added\n\nAdded\n---\n\n## Own {#mine}\n\n<a name=\"x\"></a>\n\n[^A]: Note\n",
    );
    let blocks = bed.snapshot("a.Rmd").unwrap()["blocks"].take();
    let anchors: Vec<_> = blocks.as_array().unwrap().iter().map(|block| &block["anchors"][0]).collect();
    assert_eq!(anchors, ["café--co", "added", "added-1", "mine", "x", "fn-a"]);
}
