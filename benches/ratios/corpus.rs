//! Synthetic config homes with their ground truth, made once and kept.

use std::{fs, path::PathBuf, process::Command};

use crate::support::{Broker, Ran, Scratch, Value, project};

pub(crate) struct Corpus {
    pub(crate) home: PathBuf,
    pub(crate) manifest: Value,
}

/// `CCMSG_BENCH_DATA`, or else under `target/`.
pub(crate) fn data_folder() -> PathBuf {
    std::env::var_os("CCMSG_BENCH_DATA").unwrap_or(env!("CARGO_TARGET_TMPDIR").into()).into()
}

impl Corpus {
    pub(crate) fn of(megabytes: u32, sessions: u32) -> Self {
        let home = data_folder().join(format!("{megabytes}mb-{sessions}"));
        if !home.join("manifest.json").exists() {
            let _ = fs::remove_dir_all(&home);
            let size = ["--mb", &megabytes.to_string(), "--sessions", &sessions.to_string()];
            Ran::of(Command::new(project("benches/make-corpus")).arg(&home).args(size)).ok();
        }
        // It turns the archive off, whose first copying would be timed with whatever else is.
        fs::write(home.join("settings.json"), r#"{"cleanupPeriodDays": 3650}"#).unwrap();
        let manifest = serde_json::from_slice(&fs::read(home.join("manifest.json")).unwrap()).unwrap();
        let corpus = Self { home, manifest };
        // Every side finds the files in the page cache.
        corpus.sessions().for_each(|(_, it)| {
            drop(std::io::copy(&mut fs::File::open(corpus.file(it)).unwrap(), &mut std::io::sink()))
        });
        corpus
    }

    pub(crate) fn sessions(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.manifest["sessions"].as_object().unwrap().iter()
    }

    pub(crate) fn file(&self, session: &Value) -> PathBuf {
        self.home.join(session["file"].as_str().unwrap())
    }

    pub(crate) fn serve(&self, scratch: &Scratch) -> Broker {
        scratch.serve_with(&["--config-home", self.home.to_str().unwrap()])
    }
}
