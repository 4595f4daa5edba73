"""Plays scenarios in bulk: to try another version of Claude Code, and to record the tests' samples."""

import json
import os
import re
import shutil
import subprocess
import sys
from argparse import Namespace
from pathlib import Path

from . import sandbox, shapes
from .modes import SCENARIOS, scenario_names

HARNESS = SCENARIOS.parent
PROJECT = HARNESS.parent
RECORDINGS = PROJECT / "target" / "recordings"
SAMPLES = PROJECT / "tests" / "recorded"
SAMPLED = ("background", "lineage", "plain", "subagents", "tasks")
PLAYS_WITHIN = 600
CORE_TESTS = ("cargo", "test", "--test", "core")

JSON_STRING = re.compile(rb'"(?:[^"\\]|\\.)*"')
LONGEST_KEPT = 120
# Attachments that carry the conversation. All others carry Claude Code's instructions to the model.
SPOKEN_ATTACHMENTS = {"queued_command", "file"}


def try_version(args: Namespace) -> int:
    """Reports what differs from the pinned version. Fails if a scenario does, or if ccmsg misreads one."""
    version = args.wanted or newest_version()
    print(f"Claude Code {version}, against the pinned {sandbox.VERSION}\n\nScenarios:", flush=True)
    names = args.scenario or scenario_names()
    for each in (version, sandbox.VERSION):
        sandbox.install(args.cache, each)
    tried, pinned = RECORDINGS / "tried", RECORDINGS / "pinned"
    shutil.rmtree(RECORDINGS, ignore_errors=True)

    played, compared = [], []
    for name in names:
        if not play(args, version, name, tried):
            print(f"  {name}: FAILS; see {log_of(name, tried)}", flush=True)
            continue
        played.append(name)
        if version == sandbox.VERSION:
            print(f"  {name}: plays", flush=True)
        elif play(args, sandbox.VERSION, name, pinned):
            compared.append(name)
            print(f"  {name}: plays", flush=True)
        else:
            print(f"  {name}: plays, but not on the pinned version; see {log_of(name, pinned)}", flush=True)

    print("\nKinds and fields that are gone (-) or new (+):")
    old = shapes.of_homes(pinned / name for name in compared)
    new = shapes.of_homes(tried / name for name in compared)
    nothing = "none" if compared else "not compared"
    if version == sandbox.VERSION:
        nothing = "none, since this is the pinned version"
    for line in shapes.differences(old, new) or [nothing]:
        print(f"  {line}")

    print("\nHow ccmsg reads them:", flush=True)
    subprocess.run([*CORE_TESTS, "--no-run", "--quiet"], cwd=PROJECT, check=True)
    misread = [name for name in played if not is_read_right(name, tried)]
    return 1 if misread or played != names else 0


def record_samples(args: Namespace) -> int:
    """Replaces the samples that `cargo test` reads."""
    folder = RECORDINGS / "samples"
    shutil.rmtree(folder, ignore_errors=True)
    for name in args.scenario or SAMPLED:
        if not play(args, sandbox.VERSION, name, folder):
            print(f"{name} fails; see {log_of(name, folder)}", file=sys.stderr)
            return 1
        for file in (folder / name).glob("projects/**/*.jsonl"):
            lines = file.read_bytes().split(b"\n")
            file.write_bytes(b"".join(without_instructions(line) + b"\n" for line in lines[:-1]))
        for lock in (folder / name).rglob(".lock"):
            lock.unlink()
        shutil.rmtree(SAMPLES / name, ignore_errors=True)
        shutil.copytree(folder / name, SAMPLES / name)
        print(SAMPLES / name, flush=True)
    return 0


def newest_version() -> str:
    command = ["npm", "view", sandbox.PACKAGE, "version"]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def play(args: Namespace, version: str, name: str, folder: Path) -> bool:
    options = [f"--cache={args.cache}", f"--version={version}"]
    command = [sys.executable, str(HARNESS / "real-harness"), "run", name, str(folder / name), *options]
    folder.mkdir(parents=True, exist_ok=True)
    with log_of(name, folder).open("w") as log:
        timed = ["timeout", str(PLAYS_WITHIN), *command]
        return subprocess.run(timed, stdin=subprocess.DEVNULL, stdout=log, stderr=log).returncode == 0


def is_read_right(name: str, folder: Path) -> bool:
    """Runs the tests of the samples on one recording, and prints the outcome."""
    command = [*CORE_TESTS, "recorded_"]
    env = os.environ | {"CCMSG_RECORDING": str(folder / name)}
    with log_of(name, folder).open("a") as log:
        is_right = subprocess.run(command, cwd=PROJECT, env=env, stdout=log, stderr=log).returncode == 0
    print(f"  {name}: " + ("right" if is_right else f"WRONG; see {log_of(name, folder)}"), flush=True)
    return is_right


def log_of(name: str, folder: Path) -> Path:
    return folder / f"{name}.log"


def without_instructions(line: bytes) -> bytes:
    """Empties the long strings of a record that holds Claude Code's prompts. All other bytes stay."""
    record = json.loads(line)
    is_instruction = record["type"] == "attachment" and record["attachment"]["type"] not in SPOKEN_ATTACHMENTS
    if not is_instruction and not record["type"].startswith("api-request"):
        return line
    return JSON_STRING.sub(lambda text: text[0] if len(text[0]) <= LONGEST_KEPT else b'"(removed)"', line)
