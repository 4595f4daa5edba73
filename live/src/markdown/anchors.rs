//! The names by which a `#` link finds a block.

use std::collections::HashMap;

use ccmsg_protocol::LiveBlockType as Kind;
use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use super::{Document, blocks::DIALECT};

impl Document<'_> {
    /// For each block: its headings as GitHub names them, its footnotes, and the ids in its HTML.
    pub(crate) fn anchors(&self) -> Vec<Vec<String>> {
        let mut uses = HashMap::new();
        let of_block = |index: usize| {
            let source = self.source(index);
            let may_have_any = match self.blocks[index].kind {
                Kind::Heading | Kind::Definition => true,
                Kind::CodeBlock => false,
                _ => source.contains("# ") || source.contains("=\""),
            };
            if may_have_any { anchors_in(source, &mut uses) } else { Vec::new() }
        };
        (0..self.blocks.len()).map(of_block).collect()
    }
}

pub(super) fn footnote_anchor(label: &str) -> String {
    format!("fn-{}", label.to_lowercase())
}

/// Splits `Title {#name}`, by which many sites let a heading choose its anchor.
pub(super) fn chosen_anchor(heading: &str) -> Option<(&str, &str)> {
    let (title, name) = heading.strip_suffix('}')?.rsplit_once("{#")?;
    Some((title.trim_end(), name.split(' ').next()?))
}

/// `uses` counts each name, since a repeated heading gets a number.
fn anchors_in(source: &str, uses: &mut HashMap<String, usize>) -> Vec<String> {
    let mut anchors = Vec::new();
    let mut text = String::new();
    for event in Parser::new_ext(source, DIALECT) {
        match event {
            Event::Start(Tag::Heading { .. }) => text.clear(),
            Event::Text(part) | Event::Code(part) => text += &part,
            Event::End(TagEnd::Heading(_)) => {
                let name = chosen_anchor(&text).map_or_else(|| slug(&text), |(_, name)| name.to_owned());
                let earlier = uses.entry(name.clone()).or_default();
                anchors.push(if *earlier == 0 { name } else { format!("{name}-{earlier}") });
                *earlier += 1;
            }
            Event::Start(Tag::FootnoteDefinition(label)) => anchors.push(footnote_anchor(&label)),
            Event::Html(html) | Event::InlineHtml(html) => {
                let values = [" id=\"", " name=\""].into_iter().flat_map(|start| html.split(start).skip(1));
                anchors.extend(values.filter_map(|rest| Some(rest.split_once('"')?.0.to_owned())));
            }
            _ => {}
        }
    }
    anchors
}

fn slug(heading: &str) -> String {
    let is_kept = |c: &char| c.is_alphanumeric() || matches!(c, ' ' | '-' | '_');
    heading.to_lowercase().chars().filter(is_kept).map(|c| if c == ' ' { '-' } else { c }).collect()
}
