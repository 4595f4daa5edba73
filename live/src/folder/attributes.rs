//! Gives a new file everything about an old one but its contents.

use std::{
    fs::File,
    io,
    os::unix::fs::{MetadataExt, fchown},
};

/// Copies the owner, group, ACL, extended attributes and mode. An error names what cannot be kept.
pub(super) fn copy(old: &File, new: &File) -> io::Result<()> {
    let cannot_keep = |what: &str, error: io::Error| {
        io::Error::new(error.kind(), format!("its {what} could not be kept ({error})"))
    };
    let wanted = old.metadata()?;
    let present = new.metadata()?;
    if (wanted.uid(), wanted.gid()) != (present.uid(), present.gid()) {
        fchown(new, Some(wanted.uid()), Some(wanted.gid()))
            .map_err(|error| cannot_keep("owner and group", error))?;
    }
    copy_extended(old, new).map_err(|error| cannot_keep("ACL or extended attributes", error))?;
    // Some file systems have one mode for all files, and refuse to set even that.
    if new.metadata()?.mode() != wanted.mode() {
        new.set_permissions(wanted.permissions()).map_err(|error| cannot_keep("mode", error))?;
    }
    Ok(())
}

/// An ACL is one of the extended attributes here.
#[cfg(not(target_os = "macos"))]
fn copy_extended(old: &File, new: &File) -> io::Result<()> {
    use rustix::fs::{XattrFlags, fremovexattr, fsetxattr};

    let wanted = extended(old)?;
    let present = extended(new)?;
    // Such as an ACL that the new file inherited from its folder.
    for name in present.keys().filter(|name| !wanted.contains_key(*name)) {
        fremovexattr(new, name.as_slice())?;
    }
    for (name, value) in &wanted {
        if present.get(name) != Some(value) {
            fsetxattr(new, name.as_slice(), value, XattrFlags::empty())?;
        }
    }
    Ok(())
}

#[cfg(not(target_os = "macos"))]
fn extended(file: &File) -> io::Result<std::collections::BTreeMap<Vec<u8>, Vec<u8>>> {
    use rustix::{
        fs::{fgetxattr, flistxattr},
        io::Errno,
    };

    /// Linux's limit for the list of names, and for each value.
    const BYTES: usize = 64 << 10;
    /// The kernel's own checksums of the contents.
    const DERIVED: [&[u8]; 2] = [b"security.ima", b"security.evm"];

    let mut buffer = vec![0; BYTES];
    let names = match flistxattr(file, &mut buffer[..]) {
        Err(Errno::NOTSUP) => Vec::new(),
        listed => buffer[..listed?].to_vec(),
    };
    let mut attributes = std::collections::BTreeMap::new();
    for name in names.split(|byte| *byte == 0).filter(|name| !name.is_empty() && !DERIVED.contains(name)) {
        let length = fgetxattr(file, name, &mut buffer[..])?;
        attributes.insert(name.to_vec(), buffer[..length].to_vec());
    }
    Ok(attributes)
}

/// An ACL is no extended attribute here. `fs::copy` onto an existing file calls `fcopyfile`, which
/// takes both along with the contents.
#[cfg(target_os = "macos")]
fn copy_extended(old: &File, new: &File) -> io::Result<()> {
    use std::{ffi::OsString, os::unix::ffi::OsStringExt};

    let path_of = |file| rustix::fs::getpath(file).map(|path| OsString::from_vec(path.into_bytes()));
    std::fs::copy(path_of(old)?, path_of(new)?)?;
    new.set_len(0)
}
