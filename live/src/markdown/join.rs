//! Lets an edit become part of a list beside it, for a person who adds an item or removes what
//! stood between two lists.

use ccmsg_protocol::LiveBlockType as Kind;

use super::{Block, Document, Edit, Refusal, Spliced};

impl Document<'_> {
    /// As [`Document::splice`]. If that would join a neighbouring list, the list is rewritten with it.
    pub fn splice_joining_lists(&self, edit: Edit) -> Result<Spliced, Refusal> {
        match self.splice(&[edit]) {
            Err(Refusal::Merges) => {}
            other => return other,
        }
        let (replaced, text) = match edit {
            Edit::Replace(index, text) => (index..index + 1, text),
            Edit::InsertBefore(index, text) => (index..index, text),
            Edit::InsertAfter(index, text) => (index + 1..index + 1, text),
            Edit::Prepend(text) => (0..0, text),
            Edit::Append(text) => (self.blocks.len()..self.blocks.len(), text),
        };
        let list_at = |index: &usize| self.blocks.get(*index).is_some_and(is_list);
        let above = replaced.start.checked_sub(1).filter(list_at);
        let below = Some(replaced.end).filter(list_at);
        for (above, below) in [(above, None), (None, below), (above, below)] {
            let Some(joined) = self.joined(above, text, below) else { continue };
            let first = above.unwrap_or(replaced.start);
            let end = below.map_or(replaced.end, |below| below + 1);
            let mut edits = vec![Edit::Replace(first, &joined)];
            edits.extend((first + 1..end).map(|index| Edit::Replace(index, "")));
            if let Ok(spliced) = self.splice(&edits) {
                return Ok(spliced);
            }
        }
        Err(Refusal::Merges)
    }

    /// `None` if there is no list to join, or if one would stop being a list.
    fn joined(&self, above: Option<usize>, text: &str, below: Option<usize>) -> Option<String> {
        above.or(below)?;
        let text = Some(text.trim_matches(['\r', '\n'])).filter(|text| !text.trim().is_empty());
        let source = |index: usize| self.source(index);
        let parts: Vec<&str> = [above.map(source), text, below.map(source)].into_iter().flatten().collect();
        let is_tight = parts.iter().flat_map(|part| part.lines()).all(|line| !line.trim().is_empty());
        let joined = parts.join(if is_tight { "\n" } else { "\n\n" });
        let ends_as_list = Document::parse(&joined).blocks.last().is_some_and(is_list);
        (below.is_none() || ends_as_list).then_some(joined)
    }
}

fn is_list(block: &Block) -> bool {
    matches!(block.kind, Kind::BulletList | Kind::OrderedList | Kind::TaskList)
}
