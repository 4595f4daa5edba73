//! Brokers under conditions that a test cannot bring about from outside.

use std::fs;

use super::{Broker, Ran, Scratch};

const SERVE: [&str; 4] = ["serve", "--json", "--listen", "127.0.0.1:0"];

impl Scratch {
    /// A broker that a file's mode can keep out, which root has to ask for.
    pub fn serve_unprivileged(&self) -> Broker {
        if !rustix::process::geteuid().is_root() {
            return self.serve();
        }
        let mut command = self.command("setpriv");
        command.args(["--bounding-set=-dac_override,-dac_read_search", env!("CARGO_BIN_EXE_ccmsg")]);
        Broker::start(self, command.args(SERVE))
    }

    /// A broker whose time of day follows [`Scratch::set_clock`]. Needs faketime.
    pub fn serve_with_clock(&self) -> Broker {
        let library =
            Ran::of(self.command("faketime").args(["-m", "-f", "+0", "printenv", "LD_PRELOAD"])).ok();
        let mut command = self.ccmsg(&SERVE);
        command.env("LD_PRELOAD", library.trim()).env("FAKETIME_TIMESTAMP_FILE", self.home.join("step"));
        command.envs(
            ["FAKETIME_NO_CACHE", "FAKETIME_DONT_FAKE_MONOTONIC", "NO_FAKE_STAT"].map(|name| (name, "1")),
        );
        Broker::start(self, command.env("FAKETIME_FORCE_MONOTONIC_FIX", "0"))
    }

    /// `offset` is like `+8d`.
    pub fn set_clock(&self, offset: &str) {
        fs::rename(self.write("next-step", format!("{offset}\n")), self.home.join("step")).unwrap();
    }
}
