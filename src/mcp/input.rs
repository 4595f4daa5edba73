//! The tools' arguments. The doc comments are what the model reads.
//!
//! The names are the protocol's. The aliases are those of wiki-viewer's tools of the same names.

use ccmsg_protocol::{
    LiveBaseFile, LiveDomOp, LiveDomOpType, LiveMarkdownProposal, LivePatch, LivePatchFile, LiveReplyStatus,
    LiveTextEdit, LiveWebProposal, WorkspaceName,
};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Attach {
    /// The workspace's name. By default, the one that holds the working directory.
    #[schemars(with = "Option<String>")]
    pub(super) workspace: Option<WorkspaceName>,
    /// What the person sees you as.
    #[serde(alias = "agentName")]
    pub(super) agent_name: Option<String>,
}

/// Any tool may name the workspace, as any op does, but a model never needs to.
#[derive(Deserialize, JsonSchema)]
pub(super) struct In<T> {
    #[schemars(skip)]
    pub(super) workspace: Option<WorkspaceName>,
    #[serde(flatten)]
    pub(super) args: T,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Poll {
    /// How long to wait if there is nothing yet: 0 to 25, by default 25.
    pub(super) wait_seconds: Option<f64>,
    /// Pass over requests up to this `seq`. Rarely needed.
    #[serde(alias = "afterSeq")]
    pub(super) after_seq: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Snapshot {
    /// The file, relative to the top of the workspace.
    pub(super) path: String,
    /// For a long file: the `next_offset` of the part before.
    pub(super) offset: Option<usize>,
    /// For a long file: start near this text or block ref, the first after `offset`.
    pub(super) find: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Reply {
    #[serde(alias = "requestId")]
    pub(super) live_request_id: String,
    /// `working` shows progress. The others end the request with no variants: `done` if none are needed,
    /// `error` if you cannot do it, `stale` if the target has changed.
    #[schemars(with = "String", extend("enum" = ["working", "done", "error", "stale"]))]
    pub(super) status: LiveReplyStatus,
    /// Shown to the person.
    pub(super) message: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct SubmitMarkdown {
    #[serde(alias = "requestId")]
    pub(super) live_request_id: String,
    #[serde(alias = "previewId")]
    pub(super) preview_id: String,
    #[schemars(length(min = 2, max = 5))]
    pub(super) variants: Vec<MarkdownVariant>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
pub(super) struct MarkdownVariant {
    /// Made up if left out.
    #[serde(alias = "variantId")]
    variant_id: Option<String>,
    /// A few words that tell it from the others.
    label: String,
    /// The block's whole replacement, and nothing around it. Empty deletes the block.
    markdown: String,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct SubmitWeb {
    #[serde(alias = "requestId")]
    pub(super) live_request_id: String,
    #[serde(alias = "previewId")]
    pub(super) preview_id: String,
    #[serde(default)]
    #[schemars(length(min = 1, max = 5), !default)]
    pub(super) variants: Vec<WebVariant>,
    /// A lone variant's fields may stand here instead.
    #[serde(flatten)]
    #[schemars(skip)]
    pub(super) lone: WebChange,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
pub(super) struct WebVariant {
    /// Made up if left out.
    #[serde(alias = "variantId")]
    variant_id: Option<String>,
    /// A few words that tell it from the others.
    label: String,
    #[serde(flatten)]
    change: WebChange,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct WebChange {
    /// Shows the change on the picked element, in the person's browser only.
    #[serde(alias = "domPreviewOps")]
    dom_preview_ops: Option<Vec<DomOp>>,
    /// What accepting writes. Without it the variant is visual only, and cannot be accepted.
    #[serde(alias = "candidateSourcePatch")]
    candidate_source_patch: Option<Patch>,
    /// One for each file of the patch.
    #[serde(alias = "baseFiles")]
    base_files: Option<Vec<BaseFile>>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
struct DomOp {
    #[serde(rename = "type")]
    #[schemars(with = "String")]
    #[schemars(extend("enum" = ["setText", "setStyle", "setAttr", "removeAttr", "addClass", "removeClass"]))]
    type_: LiveDomOpType,
    /// The CSS property, for setStyle.
    prop: Option<String>,
    /// The attribute, for setAttr and removeAttr.
    name: Option<String>,
    /// The text, value or class, for all but removeAttr.
    value: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
struct Patch {
    summary: String,
    #[schemars(length(min = 1, max = 16))]
    files: Vec<PatchFile>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
struct PatchFile {
    /// Relative to the top of the workspace.
    path: String,
    /// Exact replacements. Prefer them to `content`.
    edits: Option<Vec<TextEdit>>,
    /// The whole text, for a new file.
    content: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
struct TextEdit {
    /// As little as stands only once in the file, copied exactly.
    #[serde(alias = "oldText")]
    old_text: String,
    #[serde(alias = "newText")]
    new_text: String,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
struct BaseFile {
    path: String,
    /// Copy it from live_poll's `page` or from live_snapshot. For a file that the patch creates, it is
    /// e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855.
    sha256: String,
}

impl From<MarkdownVariant> for LiveMarkdownProposal {
    fn from(MarkdownVariant { variant_id, label, markdown }: MarkdownVariant) -> Self {
        Self { variant_id, label, markdown }
    }
}

impl From<WebVariant> for LiveWebProposal {
    fn from(WebVariant { variant_id, label, change }: WebVariant) -> Self {
        let op = |DomOp { type_, prop, name, value }| LiveDomOp { type_, prop, name, value };
        let edit = |TextEdit { old_text, new_text }| LiveTextEdit { old_text, new_text };
        let file = |PatchFile { path, edits, content }| LivePatchFile {
            path,
            edits: edits.into_iter().flatten().map(edit).collect(),
            content,
        };
        let patch =
            |Patch { summary, files }| LivePatch { summary, files: files.into_iter().map(file).collect() };
        let base = |BaseFile { path, sha256 }| LiveBaseFile { path, sha256 };
        Self {
            variant_id,
            label,
            dom_preview_ops: change.dom_preview_ops.into_iter().flatten().map(op).collect(),
            candidate_source_patch: change.candidate_source_patch.map(patch),
            base_files: change.base_files.into_iter().flatten().map(base).collect(),
        }
    }
}

impl WebChange {
    /// `None` if it changes nothing.
    pub(super) fn into_variant(self) -> Option<WebVariant> {
        (self.dom_preview_ops.is_some() || self.candidate_source_patch.is_some()).then(|| WebVariant {
            variant_id: None,
            label: "Proposal".to_owned(),
            change: self,
        })
    }
}
