//! Prints the end of a session's conversation and follows it, through any restart of the broker:
//! `cargo run --example follow -- "part of a title"`

use ccmsg_client::{
    Client, Endpoint, default_state_dir,
    protocol::{ConversationData, ConversationName, ConversationReadArgs, EntryBody, SessionResolveArgs},
};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let name = std::env::args().nth(1).ok_or("name a session")?;
    let client = Client::connect(Endpoint::StateDir(default_state_dir()?)).await?;
    let found = client.call(SessionResolveArgs { name }).await?;
    let sid = found.sid.ok_or("that names no session, or several")?;

    let conversation = ConversationName::new(&sid, None);
    let page = client.call(ConversationReadArgs::of(&sid)).await?;
    let mut news = client.follow_conversation(conversation, page.end, &page.file_id).await?;
    let mut entries = page.entries;
    loop {
        for entry in entries.drain(..) {
            match entry.body {
                EntryBody::Prompt(prompt) => println!("prompt: {}", prompt.text),
                EntryBody::Reply(reply) => println!("reply: {}", reply.text),
                _ => {}
            }
        }
        if let ConversationData::ConversationAppend(append) = news.next().await?.data {
            entries = append.entries;
        }
    }
}
