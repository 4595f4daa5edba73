//! Versions of Claude Code.

/// The newest that the tests run. The harness pins the same one.
pub const NEWEST_TRIED: &str = "2.1.358";

/// The numbers that a version begins with, which order as versions do.
pub fn numbers(version: &str) -> Vec<u32> {
    version.split(['.', '-', '+']).map_while(|part| part.parse().ok()).collect()
}
