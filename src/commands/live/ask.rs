//! The three kinds of request.

use std::path::PathBuf;

use ccmsg_client::Error;
use ccmsg_protocol::{ErrorCode, LiveElement, LiveRequestArgs, LiveRequestKind};

use super::{
    Site, blocks,
    preview::{self, Choice},
    show::{self, Waiting},
};
use crate::output::{self, clip, remark, say, style::*};

#[derive(clap::Args)]
pub(super) struct Block {
    /// A Markdown file
    pub(super) file: PathBuf,
    /// The block's number or ref, as `ccmsg live blocks` lists them
    block: String,
    #[command(flatten)]
    wish: Wish,
}

#[derive(clap::Args)]
pub(super) struct Element {
    /// An HTML file
    pub(super) file: PathBuf,
    /// A CSS selector for the element, such as h1 or 'nav .buy'
    selector: String,
    #[command(flatten)]
    wish: Wish,
}

#[derive(clap::Args)]
pub(super) struct Steer {
    #[command(flatten)]
    wish: Wish,
    /// The variant to build on, by number or id
    #[arg(long, value_name = "VARIANT")]
    from: Option<String>,
    #[command(flatten)]
    choice: Choice,
}

#[derive(clap::Args)]
struct Wish {
    /// What you want changed
    #[arg(required = true)]
    instruction: Vec<String>,
    #[command(flatten)]
    waiting: Waiting,
}

pub(super) async fn block(args: Block, site: &Site) -> anyhow::Result<()> {
    let snapshot = site.snapshot(&args.file).await?;
    let block = blocks::named(&snapshot, &args.file, &args.block)?;
    let request = LiveRequestArgs {
        path: Some(snapshot.path.clone()),
        block_ref: Some(block.ref_.clone()),
        base_revision: Some(snapshot.revision),
        ..args.wish.request(site, LiveRequestKind::Generate)
    };
    args.wish.send(site, request, &block.markdown).await
}

pub(super) async fn element(args: Element, site: &Site) -> anyhow::Result<()> {
    // The agent gets the whole page, and finds the element there.
    let (tag, snippet, text) = Default::default();
    let request = LiveRequestArgs {
        path: Some(site.path(&args.file)?),
        element: Some(LiveElement {
            selector: args.selector.clone(),
            tag,
            snippet,
            text,
            element_path: None,
            page_url: None,
            ancestors: None,
            context: None,
            styles: None,
            component: None,
            source: None,
        }),
        ..args.wish.request(site, LiveRequestKind::WebTweak)
    };
    args.wish.send(site, request, &args.selector).await
}

pub(super) async fn steer(args: Steer, site: &Site) -> anyhow::Result<()> {
    let view = site.view().await?;
    let (earlier, preview) = args.choice.pick(site, &view)?;
    let from = args.from.map(|name| preview::variant(preview, &name)).transpose()?;
    let request = LiveRequestArgs {
        preview_id: Some(preview.preview_id.clone()),
        variant_id: from.map(|variant| variant.variant_id.clone()),
        ..args.wish.request(site, LiveRequestKind::Steer)
    };
    args.wish.send(site, request, preview::target(earlier)).await
}

impl Wish {
    fn request(&self, site: &Site, kind: LiveRequestKind) -> LiveRequestArgs {
        LiveRequestArgs {
            workspace: site.name(),
            kind,
            instruction: self.instruction.join(" "),
            path: None,
            block_ref: None,
            base_revision: None,
            selection: None,
            element: None,
            preview_id: None,
            variant_id: None,
        }
    }

    async fn send(&self, site: &Site, request: LiveRequestArgs, target: &str) -> anyhow::Result<()> {
        // Subscribed first, so that from the moment the request is stored a broker restart is waited out.
        let mut updates = site.watch().await?;
        let is_attached = updates.next().await?.data.attached;
        let asked = match site.client.call(request).await {
            Err(Error::Refused(busy)) if busy.code == ErrorCode::OutstandingRequest => anyhow::bail!(
                "the latest request is still open. Wait for it with {}, or cancel it with {}",
                site.command("show --wait"),
                site.command("discard")
            ),
            other => other?,
        };
        if !site.json {
            say!("Asked about {ACCENT}{}{ACCENT:#}", clip(target, 70))?;
        }
        if !is_attached {
            remark!(
                "{URGENT}No agent is attached.{URGENT:#} The request waits; tell a session to call live_attach."
            );
        }
        if self.waiting.is_wanted() {
            let view = self.waiting.for_answer(updates, &asked.preview_id).await?;
            return show::preview(site, &view, &Choice::of(asked.preview_id)).await;
        }
        Ok(match site.json {
            true => output::json(&asked),
            false => say!("{DIM}{} shows the variants when they come.{DIM:#}", site.command("show --wait")),
        }?)
    }
}
