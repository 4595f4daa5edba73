//! A thorough look at one config home, for `ccmsg doctor`.

use std::{fs, io, path::Path};

use crate::{
    catalogue::walk,
    disk,
    homes::Homes,
    platform,
    registry::{Check, Registry, Running},
    version::{self, NEWEST_TRIED},
};

pub struct HomeHealth {
    pub transcripts: usize,
    pub running: usize,
    /// Registry entries of containers or other machines, whose processes cannot be seen from here.
    pub elsewhere: usize,
    /// The newest version of Claude Code that runs there, if it is newer than any tried.
    pub untried_version: Option<String>,
    /// A sentence for each thing in it that cannot be read.
    pub unreadable: Vec<String>,
}

impl HomeHealth {
    /// It opens every transcript. Fails if the home itself cannot be read.
    pub fn of(home: &Path) -> io::Result<Self> {
        fs::read_dir(home)?;
        let listing = walk::home(&home.into());
        let scan = Registry::new(&Homes::new(&[home.to_owned()])?).scan(Check::Thorough);
        let versions = scan.running.iter().filter_map(|session| session.version.as_deref());
        let newest = versions.max_by_key(|version| version::numbers(version));
        let untried = newest.filter(|newest| version::numbers(newest) > version::numbers(NEWEST_TRIED));
        let mut health = Self {
            transcripts: listing.transcripts.len(),
            running: scan.running.len(),
            elsewhere: 0,
            untried_version: untried.map(str::to_owned),
            unreadable: listing.unreadable.into_iter().map(|place| place.cause).collect(),
        };
        let failures = listing.transcripts.iter().filter_map(|transcript| transcript.open().err());
        health.unreadable.extend(failures.map(|error| error.to_string()));
        health.unreadable.extend(scan.doubts.into_iter().map(|doubt| doubt.cause));
        // The scan has already named what cannot be read here.
        let _ = health.count_elsewhere(home);
        Ok(health)
    }

    fn count_elsewhere(&mut self, home: &Path) -> io::Result<()> {
        for file in disk::list(&Registry::folder(home))? {
            let Some(pid) = disk::name(&file).strip_suffix(".json").and_then(|pid| pid.parse().ok()) else {
                continue;
            };
            let Some(entry) = Running::read(home, pid) else { continue };
            self.elsewhere += usize::from(platform::is_elsewhere(&entry.claim)?);
        }
        Ok(())
    }
}
