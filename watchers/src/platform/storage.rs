//! What differs between file systems.

use std::{fs::File, io, path::Path};

use rustix::io::Errno;

/// Makes a file durable. On macOS that asks the drive to flush too, which network shares refuse; there
/// a plain `fsync` is all that can be had.
pub fn sync(file: &File) -> io::Result<()> {
    let is_refusal = |error: &io::Error| {
        let refusals = [Errno::NOTSUP, Errno::OPNOTSUPP, Errno::NOTTY, Errno::INVAL];
        Errno::from_io_error(error).is_some_and(|errno| refusals.contains(&errno))
    };
    match file.sync_all() {
        Err(error) if is_refusal(&error) => Ok(rustix::fs::fsync(file)?),
        other => other,
    }
}

/// Whether another machine may write in this folder. A watch hears nothing of such writes.
pub fn is_on_network(folder: &Path) -> bool {
    rustix::fs::statfs(folder).is_ok_and(|volume| is_network_volume(&volume))
}

#[cfg(target_os = "linux")]
fn is_network_volume(volume: &rustix::fs::StatFs) -> bool {
    const NFS: u32 = 0x6969;
    const SMB: u32 = 0x517b;
    const SMB2: u32 = 0xfe53_4d42;
    const CIFS: u32 = 0xff53_4d42;
    const AFS: u32 = 0x6b41_4653;
    const OPEN_AFS: u32 = 0x5346_414f;
    const CEPH: u32 = 0x00c3_6400;
    const LUSTRE: u32 = 0x0bd0_0bd0;
    /// As WSL mounts the drives of Windows.
    const PLAN_9: u32 = 0x0102_1997;
    /// sshfs, and the folders that a virtual machine shares with its host.
    const FUSE: u32 = 0x6573_5546;
    [NFS, SMB, SMB2, CIFS, AFS, OPEN_AFS, CEPH, LUSTRE, PLAN_9, FUSE].contains(&(volume.f_type as u32))
}

#[cfg(not(target_os = "linux"))]
fn is_network_volume(volume: &rustix::fs::StatFs) -> bool {
    const MNT_LOCAL: u64 = 0x1000;
    u64::from(volume.f_flags) & MNT_LOCAL == 0
}
