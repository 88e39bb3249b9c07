"""Runs a nats-server that is new enough, having got one through a package manager if need be."""

import asyncio
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import timedelta
from pathlib import Path

from hearthbeat_cli.failure import Failure
from hearthbeat_cli.operating import children
from hearthbeat_cli.operating.data_folder import MEGABYTE, DataFolder

OLDEST = (2, 10)
"""The first version of nats-server that has auth callout."""
# Debian 12 has only 2.9, and Debian 13's binary runs on it.
NEWER_DEBIAN = "trixie"
DEBIAN_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
ADVICE = "Install nats-server 2.10 or later on the PATH, then try again"
LOG_INTERVAL = timedelta(seconds=2)
ROOM_TO_RESTART = 2 * MEGABYTE


@asynccontextmanager
async def running(
    name: str, folder: DataFolder, config: Mapping[str, object], port: int
) -> AsyncIterator[None]:
    """Yields once `port` answers."""
    binary, listening = find_or_install(), asyncio.Event()

    async def keep_running() -> None:
        while True:
            async with _started(name, folder, binary, config, port):
                listening.set()
                await until_stuck(folder.log_of(name))
            print(f"The disk has room again, so {name} is being restarted.", file=sys.stderr)

    async with asyncio.TaskGroup() as tasks:
        keeper = tasks.create_task(keep_running())
        await listening.wait()
        yield
        keeper.cancel()


@asynccontextmanager
async def _started(
    name: str, folder: DataFolder, binary: Path, config: Mapping[str, object], port: int
) -> AsyncIterator[None]:
    """The configuration holds secrets, so its file is gone once the server has read it."""
    async with AsyncExitStack() as stack:
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".conf") as file:
            json.dump(config, file, ensure_ascii=False)
            file.flush()
            server = children.child(name, folder, binary, "--config", file.name)
            await stack.enter_async_context(server)
            await children.until_listening(port)
        yield


async def until_stuck(log: Path) -> None:
    """Wait for the server to complain of a full disk when there is room.

    After 2.10, a stream that once failed to write refuses everything until a restart.
    """
    had_room = False
    with log.open("rb") as output:
        while True:
            complained = b"no space left" in output.read()
            has_room = shutil.disk_usage(log.parent).free > ROOM_TO_RESTART
            if complained and had_room and has_room:
                return
            had_room = has_room
            await asyncio.sleep(LOG_INTERVAL.total_seconds())


def find_or_install() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    kept = cache / "hearthbeat" / "nats-server"
    for candidate in (shutil.which("nats-server"), kept):
        if candidate and _is_new_enough(Path(candidate)):
            return Path(candidate)
    try:
        if shutil.which("apt-get"):
            return _unpack_with_apt(kept)
        if shutil.which("brew"):
            print("Installing nats-server with Homebrew.", file=sys.stderr)
            _run("brew", "install", "nats-server")
            return Path(_run("brew", "--prefix").strip(), "bin", "nats-server")
    except subprocess.CalledProcessError as error:
        cause = (error.stderr.strip().splitlines() or ["no message"])[-1]
        raise Failure(f"{ADVICE}: {error.cmd[0]} could not get it ({cause}).") from error
    raise Failure(f"{ADVICE}: there is no apt or Homebrew here to get it with.")


def _is_new_enough(binary: Path) -> bool:
    try:
        version = re.search(r"(\d+)\.(\d+)", _run(binary, "--version"))
    except (OSError, subprocess.CalledProcessError):
        return False
    return bool(version and (int(version[1]), int(version[2])) >= OLDEST)


def _unpack_with_apt(kept: Path) -> Path:
    """Needs no root: apt works in private folders, and the package is only unpacked."""
    kept.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=kept.parent) as name:
        work = Path(name)
        (work / "lists" / "partial").mkdir(parents=True)
        apt = ["apt-get", "-qq", f"-oDir::State::Lists={work}/lists", f"-oDir::Cache={work}"]
        if mirror := _debian_12_mirror():
            sources = work / "sources.list"
            sources.write_text(f"deb [signed-by={DEBIAN_KEYRING}] {mirror} {NEWER_DEBIAN} main\n")
            apt += [f"-oDir::Etc::SourceList={sources}", "-oDir::Etc::SourceParts=-"]
        print("No nats-server 2.10 or later on the PATH; getting one with apt.", file=sys.stderr)
        _run(*apt, "update")
        _run(*apt, "download", "nats-server", cwd=work)
        _run("dpkg", "-x", next(work.glob("*.deb")), work / "files")
        binary = next(work.glob("files/usr/*bin/nats-server"))
        if not _is_new_enough(binary):
            raise Failure(f"{ADVICE}: the one that apt offers is older.")
        binary.replace(kept)
    print(f"Unpacked {_run(kept, '--version').strip()} to {kept}.", file=sys.stderr)
    return kept


def _debian_12_mirror() -> str | None:
    listing = _run(
        "apt-get", "indextargets", "--no-release-info", "--format", "$(RELEASE) $(REPO_URI)"
    )
    mirrors = re.findall(r"^bookworm (\S+)$", listing, re.MULTILINE)
    return next((uri for uri in mirrors if re.search(r"/debian(\.list)?/$", uri)), None)


def _run(*command: str | Path, cwd: Path | None = None) -> str:
    ended = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    # Ctrl-C reaches the command at once, but our own handler only when the event loop next turns.
    if ended.returncode in (-signal.SIGINT, 128 + signal.SIGINT):
        raise KeyboardInterrupt
    ended.check_returncode()
    return ended.stdout
