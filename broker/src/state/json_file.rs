//! A small value that is worth keeping between runs, and no harm to lose.

use std::{fs, io, path::PathBuf, sync::Arc};

use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};

use super::folder::private_file;

pub(crate) struct JsonFile<T> {
    path: PathBuf,
    unwritten: Arc<Mutex<Option<T>>>,
    /// Held from taking a value to having written it, so that an older one never lands last.
    writing: Arc<Mutex<()>>,
}

impl<T: Default + Serialize + DeserializeOwned + Send + 'static> JsonFile<T> {
    pub(crate) fn new(path: PathBuf) -> Self {
        Self { path, unwritten: Arc::default(), writing: Arc::default() }
    }

    /// The default value if the file is missing or damaged. Blocks.
    pub(crate) fn load(&self) -> T {
        fs::read(&self.path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }

    /// Returns at once, and writes in the background.
    pub(crate) fn store(&self, value: T) {
        let is_write_pending = self.unwritten.lock().replace(value).is_some();
        if is_write_pending {
            return;
        }
        let path = self.path.clone();
        let unwritten = self.unwritten.clone();
        let writing = self.writing.clone();
        tokio::task::spawn_blocking(move || -> io::Result<()> {
            let _writing = writing.lock();
            let value = unwritten.lock().take();
            private_file(&path, &serde_json::to_string(&value)?)?.persist(&path)?;
            Ok(())
        });
    }
}
