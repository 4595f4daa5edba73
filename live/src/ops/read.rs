//! The ops that only read.

use base64::{Engine, engine::general_purpose::STANDARD};
use ccmsg_protocol::*;

use crate::{
    Live,
    error::unless_refused,
    folder::{format_of, not_found},
    ids::sha256,
    limits,
    markdown::Document,
    store::PatchFile,
};

impl Live {
    /// Reads a file with its revision, and starts watching it.
    pub fn snapshot(&self, args: LiveSnapshotArgs) -> Result<LiveSnapshotResult, WireError> {
        let file = self.run(&args.workspace, |context| {
            let file = context.read(&args.path)?;
            context.state.watch(&file.path, file.revision);
            Ok(file)
        })?;
        let format = format_of(&file.path);
        let document = (format == LiveFormat::Markdown).then(|| file.parse()).transpose()?;
        let front_matter = document.as_ref().and_then(Document::front_matter).map(str::to_owned);
        let blocks = document.as_ref().map(blocks_of);
        let content = blocks.is_none().then_some(file.text);
        Ok(LiveSnapshotResult {
            path: file.path,
            revision: file.revision,
            sha256: file.sha256,
            format,
            front_matter,
            blocks,
            content,
        })
    }

    /// Lists the Markdown and HTML files.
    pub fn files(&self, args: LiveFilesArgs) -> Result<LiveFilesResult, WireError> {
        Ok(self.workspace(&args.workspace)?.folder(&self.shared)?.list()?)
    }

    /// Reads any file as bytes.
    pub fn asset_read(&self, args: LiveAssetReadArgs) -> Result<LiveAssetReadResult, WireError> {
        let folder = self.workspace(&args.workspace)?.folder(&self.shared)?;
        let path = folder.resolve(&args.path)?;
        let bytes = folder.read(&path, limits::ASSET_BYTES)?.ok_or_else(|| not_found(&path))?;
        let media_type = mime_guess::from_path(&path).first_or_octet_stream().to_string();
        Ok(LiveAssetReadResult { path, media_type, base64: STANDARD.encode(bytes) })
    }

    /// Reads a preview, with what its patches would write beside what is there now.
    pub fn preview_read(&self, args: LivePreviewReadArgs) -> Result<LivePreviewReadResult, WireError> {
        self.run(&args.workspace, |context| {
            let turn = context.turn_of_preview(&args.preview_id)?;
            let mut files = Vec::new();
            for PatchFile { variant_id, path, content, .. } in context.store.patch_files(&args.preview_id)? {
                let current = unless_refused(context.folder.read_text(&path))?;
                let hash = current.as_ref().map(|text| sha256(text.as_deref().unwrap_or("")));
                let patch = turn.variant(&variant_id).and_then(|variant| variant.patch.as_ref());
                let mut bases = patch.into_iter().flat_map(|patch| &patch.base_files);
                let drifted = bases.any(|base| base.path == path && Some(&base.sha256) != hash.as_ref());
                files.push(LivePreviewFile {
                    variant_id,
                    path,
                    content,
                    current: current.flatten(),
                    drifted,
                });
            }
            Ok(LivePreviewReadResult { preview: turn.preview, files })
        })
    }
}

fn blocks_of(document: &Document) -> LiveBlocks {
    let named = document.refs().into_iter().zip(document.anchors()).enumerate();
    let blocks = named.map(|(index, (ref_, anchors))| LiveBlock {
        ref_,
        type_: document.blocks()[index].kind,
        markdown: document.source(index).into(),
        anchors,
    });
    LiveBlocks(blocks.collect())
}
