//! Prints each line that a session writes, through any broker restart:
//! `cargo run -p ccmsg-client --example follow -- SID`

use ccmsg_client::{
    Client, Endpoint, default_state_dir,
    protocol::{Topic, TranscriptData},
};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let sid = std::env::args().nth(1).ok_or("give a session id")?.parse()?;
    let client = Client::connect(Endpoint::StateDir(default_state_dir()?)).await?;
    let mut transcript = client.subscribe(&Topic::Transcript(sid)).await?;
    loop {
        match transcript.next().await?.data {
            TranscriptData::Start(start) => eprintln!("following from byte {}", start.size),
            TranscriptData::Append(append) => append.lines.iter().for_each(|line| println!("{line}")),
        }
    }
}
