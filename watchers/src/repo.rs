//! Which repository a working directory is in, without running git.

use std::path::{Path, PathBuf};

use crate::disk;

/// Where a directory stands. Every field is `None` outside a repository.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Place {
    pub repo: Option<String>,
    /// The checkout's name within the repository.
    pub ws: Option<String>,
    pub root: Option<PathBuf>,
    pub branch: Option<String>,
}

impl Place {
    pub fn of(cwd: &str) -> Self {
        let (repo, ws) = by_layout(cwd).unwrap_or_default();
        let Some(root) = root(Path::new(cwd)) else { return Self { repo, ws, ..Self::default() } };
        let dot_git = root.join(".git");
        // In a linked worktree `.git` is a file that points into the main checkout.
        let git_dir = text_after(&dot_git, "gitdir:").map_or(dot_git, |linked| root.join(linked));
        let main = git_dir.ancestors().find(|it| it.ends_with(".git")).and_then(Path::parent).unwrap_or(root);
        Self {
            repo: repo.or_else(|| Some(disk::name(&disk::resolve(main)).to_owned())),
            ws: ws.or_else(|| Some(disk::name(root).to_owned())),
            branch: text_after(&git_dir.join("HEAD"), "ref: refs/heads/"),
            root: Some(root.to_owned()),
        }
    }
}

/// The top of the checkout that holds `cwd`.
pub(crate) fn root(cwd: &Path) -> Option<&Path> {
    cwd.ancestors().find(|folder| folder.is_absolute() && folder.join(".git").exists())
}

/// `owner/repo` and the checkout's name, for a path like `…/repos/<host>/<owner>/<repo>/<ws>`.
pub(crate) fn by_layout(cwd: &str) -> Option<(Option<String>, Option<String>)> {
    let mut parts = cwd.split_once("/repos/")?.1.trim_end_matches('/').splitn(4, '/');
    let (_host, owner, repo) =
        (parts.next().filter(|host| host.contains('.'))?, parts.next()?, parts.next()?);
    Some((Some(format!("{owner}/{repo}")), parts.next().map(str::to_owned)))
}

fn text_after(file: &Path, prefix: &str) -> Option<String> {
    Some(String::from_utf8(disk::read(file).ok()?).ok()?.strip_prefix(prefix)?.trim().to_owned())
}
