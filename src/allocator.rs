//! Keeps the broker's memory close to what it uses.

/// By default glibc keeps freed blocks of up to 32 MiB, in eight arenas for each core, so a burst of
/// large replies would hold hundreds of megabytes for good. Other systems give such blocks back.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "glibc takes these settings only through `mallopt`")]
pub(crate) fn tune() {
    const OWN_MAPPING_FROM: i32 = 1 << 20;
    const KEPT_FREE: i32 = 2 << 20;
    let arenas = std::thread::available_parallelism().map_or(2, |cores| cores.get() as i32);
    // SAFETY: `mallopt` takes two integers, and no other thread has been started.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, OWN_MAPPING_FROM);
        libc::mallopt(libc::M_TRIM_THRESHOLD, KEPT_FREE);
        libc::mallopt(libc::M_ARENA_MAX, arenas);
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub(crate) fn tune() {}
