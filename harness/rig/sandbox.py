"""Installing Claude Code, and the namespaces and file tree it runs in."""

import fcntl
import os
import signal
import socket
import struct
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

PACKAGE = "@anthropic-ai/claude-code"
VERSION = "2.1.358"
HOME = Path("/home/dev")
PREFIX = Path("/opt/claude-code")
SYSTEM_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"
SYSTEM_DIRS = ("usr", "bin", "sbin", "lib", "lib64", "etc/alternatives", "etc/terminfo")


def install(cache: Path, version: str) -> Path:
    """Installs the npm package once and returns its prefix."""
    prefix = cache / version
    prefix.mkdir(parents=True, exist_ok=True)
    with (prefix / "install.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "installed").exists():
            package = f"{PACKAGE}@{version}"
            npm = ["npm", "install", "--no-audit", "--no-fund", "--loglevel=error"]
            subprocess.run([*npm, "--prefix", prefix, package], check=True, stdout=sys.stderr)
            (prefix / "installed").touch()
    return prefix


def unshare_command(private_pids: bool) -> list[str]:
    """The command prefix for a process with no network and mounts of its own."""
    pids = ["--pid", "--fork", "--kill-child", "--mount-proc"] if private_pids else []
    return ["unshare", "--map-root-user", "--net", "--mount", "--uts", *pids]


def raise_loopback() -> None:
    siocsifflags, iff_up = 0x8914, 0x1
    with socket.socket() as probe:
        fcntl.ioctl(probe, siocsifflags, struct.pack("16sH22x", b"lo", iff_up))


@dataclass(frozen=True)
class Root:
    """The only files Claude Code can see: system programs and what is bound in."""

    path: Path

    def host(self, inside: Path | str) -> Path:
        return self.path / Path(inside).relative_to("/")

    def bind(self, source: Path, inside: Path | str, options: str = "rbind") -> None:
        self.host(inside).mkdir(parents=True, exist_ok=True)
        subprocess.run(["mount", "-o", options, source, self.host(inside)], check=True)

    def write(self, inside: Path | str, text: str) -> None:
        self.host(inside).parent.mkdir(parents=True, exist_ok=True)
        self.host(inside).write_text(text, encoding="utf-8")

    def command(self, cwd: Path) -> list[str]:
        """The prefix that runs a program in here as user `dev`, keeping its pid."""
        user = ["--map-user=1000", "--map-group=1000"]
        return ["unshare", *user, f"--root={self.path}", f"--wd={cwd}"]

    def kill_all(self) -> int:
        """Kills the processes whose root is this one, which only `command` gives, and counts them."""
        killed = 0
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if (process / "root").samefile(self.path):
                    os.kill(int(process.name), signal.SIGKILL)
                    killed += 1
        return killed


def build_root(prefix: Path) -> Root:
    """Call only under `unshare_command`; every mount vanishes with the process."""
    if len(Path("/proc/self/net/route").read_text().splitlines()) > 1:
        raise RuntimeError("not inside a network namespace of its own")
    path = prefix.parent / "root"  # mounts are private, so all sandboxes can use one mount point
    path.mkdir(exist_ok=True)
    raise_loopback()
    socket.sethostname("devbox")
    subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", path], check=True)
    root = Root(path)
    for name in SYSTEM_DIRS:
        source = Path("/", name)
        if source.is_symlink():
            root.host(source).symlink_to(os.readlink(source))
        elif source.is_dir():
            root.bind(source, source, "rbind,ro")
    root.bind(Path("/dev"), "/dev")
    root.bind(Path("/proc"), "/proc")
    root.bind(prefix, PREFIX, "bind,ro")
    root.write("/etc/passwd", f"dev:x:1000:1000::{HOME}:/bin/bash\n")
    root.write("/etc/group", "dev:x:1000:\n")
    root.write("/etc/hosts", "127.0.0.1 localhost devbox\n")
    for scratch in (Path("/", "tmp"), HOME / ".scratch", Path("/run/user/1000")):
        root.host(scratch).mkdir(parents=True, mode=0o700)
    return root
