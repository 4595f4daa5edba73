//! A commit changes a file's contents and nothing else about it, or says why it cannot.

use std::{
    fs::{self, Permissions},
    os::unix::fs::{MetadataExt, PermissionsExt},
};

use ccmsg_protocol::ErrorCode::InvalidState;

use crate::bed::*;

#[cfg(target_os = "linux")]
mod extended {
    use std::path::Path;

    use rustix::fs::{XattrFlags, getxattr, setxattr};

    use super::*;

    const ACL: &str = "system.posix_acl_access";

    /// As the kernel stores `user::rw- user:ME:rw- group::--- mask::rw- other::---`.
    fn acl() -> Vec<u8> {
        let me = rustix::process::getuid().as_raw();
        let entries = [(1u16, 6u16, !0), (2, 6, me), (4, 0, !0), (16, 6, !0), (32, 0, !0)];
        let bytes = entries.map(|(tag, rights, id)| {
            [&tag.to_le_bytes()[..], &rights.to_le_bytes(), &id.to_le_bytes()].concat()
        });
        [2u32.to_le_bytes().to_vec(), bytes.concat()].concat()
    }

    fn attribute(path: &Path, name: &str) -> Option<Vec<u8>> {
        let mut buffer = [0; 256];
        let length = getxattr(path, name, &mut buffer[..]).ok()?;
        Some(buffer[..length].to_vec())
    }

    #[test]
    fn the_owner_acl_and_extended_attributes_survive_a_commit_and_its_revert() {
        let bed = Bed::new();
        let path = bed.path("doc.md");
        setxattr(&path, ACL, &acl(), XattrFlags::empty()).unwrap();
        setxattr(&path, "user.tag", b"red", XattrFlags::empty()).unwrap();
        if rustix::process::geteuid().is_root() {
            std::os::unix::fs::chown(&path, Some(12), Some(34)).unwrap();
        }
        let about = || {
            let file = path.metadata().unwrap();
            (file.uid(), file.gid(), file.mode(), attribute(&path, ACL), attribute(&path, "user.tag"))
        };
        let before = about();
        let edit = bed.commit(bed.op("append", 0, "More.")).unwrap();
        assert_eq!(about(), before);
        bed.revert(&edit).unwrap();
        assert_eq!((about(), bed.read("doc.md")), (before, DOC.to_owned()));
    }

    #[test]
    fn a_folders_default_acl_does_not_reach_a_file_that_had_none() {
        let bed = Bed::new();
        setxattr(bed.path(""), "system.posix_acl_default", &acl(), XattrFlags::empty()).unwrap();
        let mode = bed.path("doc.md").metadata().unwrap().mode();
        bed.commit(bed.op("append", 0, "More.")).unwrap();
        assert_eq!(attribute(&bed.path("doc.md"), ACL), None);
        assert_eq!(bed.path("doc.md").metadata().unwrap().mode(), mode);
    }
}

#[test]
fn a_read_only_file_is_refused_and_its_preview_waits() {
    let bed = Bed::new();
    let ids = bed.ready();
    fs::set_permissions(bed.path("doc.md"), Permissions::from_mode(0o444)).unwrap();
    let refusal = bed.resolve(&ids, "accept").unwrap_err();
    assert_eq!(
        (refusal.code, refusal.msg.as_str()),
        (InvalidState, "doc.md is read-only, so nothing was written")
    );
    assert_eq!(bed.read("doc.md"), DOC);

    fs::set_permissions(bed.path("doc.md"), Permissions::from_mode(0o640)).unwrap();
    bed.resolve(&ids, "accept").unwrap();
    assert_eq!(bed.path("doc.md").metadata().unwrap().mode() & 0o777, 0o640);
}

#[test]
fn a_file_with_a_second_name_is_refused_with_its_whole_patch() {
    let bed = Bed::new();
    let ids = bed.ready_web(bed.patch(&[("page.html", "New"), ("doc.md", "New")]));
    fs::hard_link(bed.path("doc.md"), bed.path("twin.md")).unwrap();
    assert!(bed.resolve(&ids, "accept").unwrap_err().msg.contains("hard link"));
    assert_eq!([bed.read("page.html"), bed.read("doc.md"), bed.read("twin.md")], [PAGE, DOC, DOC]);
}
