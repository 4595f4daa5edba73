//! A real nats-server on loopback.

use std::{fs, process::Stdio};

use super::{Broker, Child, Scratch, Value, eventually};

pub const MESH_KEY: &str = "6d6573682d6b65792d666f722d74657374732d6f6e6c792d3031323334353637";

pub struct Nats {
    pub child: Child,
    /// By listener: `nats`, and `websocket` or `monitoring` if the config has them.
    ports: Value,
    pub scratch: Scratch,
}

impl Nats {
    pub fn start(config: &str) -> Self {
        Self::on(Scratch::new(), "-1", config)
    }

    /// `port` -1 takes a free one.
    pub fn on(scratch: Scratch, port: &str, config: &str) -> Self {
        let file = scratch.write("nats.conf", format!("listen: \"127.0.0.1:{port}\"\n{config}\n"));
        // Debian keeps it outside a user's PATH.
        let mut command = scratch.command("nats-server");
        command.env("PATH", format!("{}:/usr/sbin", std::env::var("PATH").unwrap()));
        let child =
            Child::spawn(command.arg("-c").arg(file).args(["--ports_file_dir", "."]).stderr(Stdio::null()));
        let ports_file = scratch.home.join(format!("nats-server_{}.ports", child.pid()));
        let ports =
            eventually("nats-server to listen", || serde_json::from_slice(&fs::read(&ports_file).ok()?).ok());
        Self { child, ports, scratch }
    }

    /// Kills it, runs `meanwhile`, and starts it on the same port.
    pub fn restart(mut self, config: &str, meanwhile: impl FnOnce()) -> Self {
        let port = self.address("nats").rsplit(':').next().unwrap().to_owned();
        self.child.kill();
        meanwhile();
        Self::on(self.scratch, &port, config)
    }

    /// `host:port`.
    pub fn address(&self, listener: &str) -> &str {
        self.ports[listener][0].as_str().unwrap().split('/').nth(2).unwrap()
    }
}

impl Scratch {
    /// A broker named `ws://NAME` in the mesh at `nats`.
    pub fn serve_in_mesh(&self, name: &str, nats: &str, options: &[&str]) -> Broker {
        let mut command = self.ccmsg(&["serve", "--json", "--listen", "127.0.0.1:0", "--nats", nats]);
        Broker::start(
            self,
            command
                .args(["--instance", &format!("ws://{name}")])
                .args(options)
                .env("CCMSG_MESH_KEY", MESH_KEY),
        )
    }
}

impl Broker {
    /// Waits until exactly this many instances are reachable, itself included.
    #[track_caller]
    pub fn sees(&self, count: usize) {
        let fits = |data: &Value| {
            data["instances"].as_array().unwrap().iter().filter(|it| it["reachable"] == true).count() == count
        };
        let mut user = self.user();
        if !fits(&user.subscribe("instances")) {
            user.until("instances", fits);
        }
    }
}
