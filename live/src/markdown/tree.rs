//! Builds nodes from a parser's events.

use ccmsg_protocol::{LiveNode, LiveNodeType as Type, LiveTarget};

use super::anchors::chosen_anchor;

/// What is nested deeper joins its parent, so that a reply stays within what JSON readers take.
const DEPTH: usize = 20;

pub(super) struct Tree {
    /// From the root to the node that is being filled.
    open: Vec<LiveNode>,
    /// Nodes that were opened past [`DEPTH`].
    flattened: usize,
}

pub(super) fn node(type_: Type) -> LiveNode {
    LiveNode { type_, text: None, children: Vec::new(), number: None, label: None, target: None }
}

pub(super) fn leaf(type_: Type, text: &str) -> LiveNode {
    LiveNode { text: Some(text.to_owned()), ..node(type_) }
}

impl Tree {
    pub(super) fn new() -> Self {
        Self { open: vec![node(Type::Group)], flattened: 0 }
    }

    pub(super) fn open(&mut self, node: LiveNode) {
        if self.open.len() < DEPTH {
            self.open.push(node);
        } else {
            self.flattened += 1;
        }
    }

    pub(super) fn close(&mut self) {
        if self.flattened > 0 {
            self.flattened -= 1;
            return;
        }
        let is_in_link = self.is_in_link();
        let Some(mut closed) = self.open.pop() else { return };
        match closed.type_ {
            Type::CodeBlock | Type::Image => {
                closed.text = Some(plain_text(&closed).trim_end_matches('\n').to_owned());
                closed.children.clear();
            }
            Type::Heading => drop_chosen_anchor(&mut closed),
            _ if !is_in_link => {
                closed.children = closed.children.into_iter().flat_map(link_addresses).collect()
            }
            _ => {}
        }
        self.add(closed);
    }

    pub(super) fn add(&mut self, child: LiveNode) {
        if let Some(parent) = self.open.last_mut() {
            parent.children.push(child);
        }
    }

    /// The parser cuts text at each entity and bracket, and an address may span the cuts.
    pub(super) fn add_text(&mut self, text: &str) {
        match self.open.last_mut().and_then(|parent| parent.children.last_mut()) {
            Some(LiveNode { type_: Type::Text, text: Some(earlier), .. }) => *earlier += text,
            _ => self.add(leaf(Type::Text, text)),
        }
    }

    /// How many children the node that is being filled has.
    pub(super) fn siblings(&self) -> usize {
        self.open.last().map_or(0, |parent| parent.children.len())
    }

    pub(super) fn is_in_link(&self) -> bool {
        self.open.iter().any(|node| matches!(node.type_, Type::Link | Type::Image))
    }

    pub(super) fn finish(mut self) -> Vec<LiveNode> {
        while self.open.len() > 1 {
            self.close();
        }
        self.open.pop().map(|root| root.children).unwrap_or_default()
    }
}

fn plain_text(node: &LiveNode) -> String {
    node.text.clone().unwrap_or_else(|| node.children.iter().map(plain_text).collect())
}

fn drop_chosen_anchor(heading: &mut LiveNode) {
    if let Some(LiveNode { type_: Type::Text, text: Some(text), .. }) = heading.children.last_mut()
        && let Some((title, _)) = chosen_anchor(text)
    {
        *text = title.to_owned();
    }
}

/// Makes links of the bare web addresses in a text node, as GitHub does.
fn link_addresses(child: LiveNode) -> Vec<LiveNode> {
    let Some(text) = child.text.as_deref().filter(|text| child.type_ == Type::Text && text.contains("://"))
    else {
        return vec![child];
    };
    let mut nodes = Vec::new();
    let mut done = 0;
    for (start, _) in text.match_indices("http") {
        let rest = &text[start..];
        if start < done || !(rest.starts_with("http://") || rest.starts_with("https://")) {
            continue;
        }
        let word = rest.split(|c: char| c.is_whitespace() || c == '<').next().unwrap_or(rest);
        let has_own_brackets = word.contains('(');
        let is_trailing = |c: char| ".,:;!?\"'".contains(c) || (c == ')' && !has_own_brackets);
        let address = word.trim_end_matches(is_trailing);
        let target = Some(LiveTarget { url: Some(address.to_owned()), ..LiveTarget::default() });
        nodes.push(leaf(Type::Text, &text[done..start]));
        nodes.push(LiveNode { target, children: vec![leaf(Type::Text, address)], ..node(Type::Link) });
        done = start + address.len();
    }
    nodes.push(leaf(Type::Text, &text[done..]));
    nodes
}
