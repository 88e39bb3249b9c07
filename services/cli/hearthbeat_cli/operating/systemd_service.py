"""Makes a systemd unit for this installation, and installs or removes it. sudo does root's part."""

import getpass
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from hearthbeat_cli.client import local_platform
from hearthbeat_cli.failure import Failure
from hearthbeat_cli.operating import embedded, last_start, nats_server, units
from hearthbeat_cli.operating.addresses import Addresses
from hearthbeat_cli.operating.units import Unit
from hearthbeat_hub.route_options import RouteUrls

UNITS, VARIABLES = Path("/etc/systemd/system"), Path("/etc/hearthbeat")
FIRST_UNPRIVILEGED_PORT = 1024
_SETTINGS = re.compile(r"(HEARTHBEAT|OTEL)_\w+|SSL_CERT_FILE|FORWARDED_ALLOW_IPS|TZ")
# These variables belong to one command or to someone's sign-in, so the unit leaves them out.
_NOT_KEPT = {f"HEARTHBEAT_{it}" for it in ("URL", "TOKEN", "HOME", "DATA", "RESET", "PLATFORM")}
_HIDDEN = ("/home", "/root", "/run/user", "/tmp", "/var/tmp")


def for_platform(data: Path, addresses: Addresses, routes: RouteUrls) -> Unit:
    _refuse_sudo()
    options: list[str | Path] = ["--host", addresses.host]
    for option, port in addresses.ports_by_option().items():
        options += [option, str(port)]
    if addresses.advertise:
        options += ["--advertise", addresses.advertise]
    readable: list[Path] = []
    if tls := addresses.tls:
        embedded.load_certificate(tls)
        options += ["--cert", tls.cert, "--key", tls.key]
        readable = [link.parent for file in (tls.cert, tls.key) for link in _links(file)]
    # The service sees no home folder, so it gets its own copy of the broker.
    cache = data / "cache"
    data.mkdir(0o700, parents=True, exist_ok=True)
    (cache / "hearthbeat").mkdir(parents=True, exist_ok=True)
    copy = shutil.copy(nats_server.find_or_install(), cache / "nats-server.new")
    Path(copy).replace(cache / "hearthbeat" / "nats-server")
    variables = routes.variables() | {"XDG_CACHE_HOME": str(cache)}
    low = min(addresses.ports_by_option().values()) < FIRST_UNPRIVILEGED_PORT
    return _unit(units.PLATFORM, ["up", *options], data, variables, readable, low_port=low)


def for_hub(data: Path, platform: str, routes: RouteUrls) -> Unit:
    _refuse_sudo()
    data.mkdir(0o700, parents=True, exist_ok=True)
    last_start.write(data, routes, {}, platform)
    return _unit(units.HUB, ["hub"], data, routes.variables() | {"HEARTHBEAT_PLATFORM": platform})


def write(unit: Unit, folder: Path) -> Path:
    """Write the unit and its variables file, and start nothing. Returns the unit's path."""
    folder.mkdir(parents=True, exist_ok=True)
    variables, file = folder / f"{unit.name}.env", folder / f"{unit.name}.service"
    variables.unlink(missing_ok=True)
    variables.touch(0o600)
    variables.write_text(unit.variables_text())
    file.write_text(unit.text(variables))
    return file


def install(unit: Unit, addresses: Addresses | None) -> None:
    """Returns once the service is ready."""
    _require_systemd()
    if addresses and not _is_active(unit.name):
        if local_platform.announced(unit.data):
            raise Failure(f"Hearthbeat is running in {unit.data}. Stop it with Ctrl-C first.")
        if not unit.binds_low_port:
            addresses.require_free()
    variables, file = VARIABLES / f"{unit.name}.env", UNITS / f"{unit.name}.service"
    for path, mode, text in (
        (variables, "600", unit.variables_text()),
        (file, "644", unit.text(variables)),
    ):
        _as_root("install", "-D", "-m", mode, "/dev/null", path)
        _as_root("tee", path, given=text)
    _as_root("systemctl", "daemon-reload")
    _as_root("systemctl", "enable", unit.name)
    try:
        _as_root("systemctl", "restart", unit.name)
    except Failure:
        log = _as_root("journalctl", "--unit", unit.name, "--lines", "8", "--output", "cat")
        raise Failure(f"The service did not start, and systemd keeps trying:\n{log}") from None


def uninstall() -> list[str]:
    """Returns the units that were there. Their data stays."""
    _require_systemd()
    names = [it for it in (units.PLATFORM, units.HUB) if (UNITS / f"{it}.service").exists()]
    for name in names:
        _as_root("systemctl", "disable", "--now", name)
        _as_root("rm", "-f", UNITS / f"{name}.service", VARIABLES / f"{name}.env")
        _as_root("systemctl", "daemon-reload")
    return names


def _unit(
    name: str,
    arguments: list[str | Path],
    data: Path,
    variables: dict[str, str],
    readable: Iterable[Path] = (),
    *,
    low_port: bool = False,
) -> Unit:
    settings = {
        k: v for k, v in os.environ.items() if _SETTINGS.fullmatch(k) and k not in _NOT_KEPT
    }
    program = [*map(Path, sys.path[1:]), Path(sys.prefix), Path(sys.base_prefix)]
    program += [link.parent.parent for link in _links(Path(sys.executable))]
    if trusted := settings.get("SSL_CERT_FILE"):
        program.append(Path(trusted).absolute())
    command = [sys.executable, "-P", "-m", "hearthbeat_cli", *arguments, "--data", data]
    hidden = _outermost_hidden({*program, *readable})
    return Unit(name, getpass.getuser(), command, settings | variables, data, hidden, low_port)


def _outermost_hidden(paths: set[Path]) -> list[Path]:
    """The paths that the unit's sandbox would hide, except any that is inside another."""
    hidden = {it for it in paths if it.exists() and any(map(it.is_relative_to, _HIDDEN))}
    return sorted(it for it in hidden if hidden.isdisjoint(it.parents))


def _links(path: Path) -> Iterator[Path]:
    """The path, and each that it leads to as a symbolic link."""
    yield path
    while path.is_symlink():
        yield (path := Path(os.path.normpath(path.parent / path.readlink())))


def _refuse_sudo() -> None:
    if os.geteuid() == 0 and os.environ.get("SUDO_USER", "root") != "root":
        raise Failure("Run this without sudo, so that the service is yours and uses your data.")


def _require_systemd() -> None:
    if not Path("/run/systemd/system").is_dir():
        raise Failure(
            "systemd does not run this machine. To only write the files, add --output DIR."
        )


def _is_active(name: str) -> bool:
    return subprocess.run(["systemctl", "is-active", "--quiet", name]).returncode == 0


def _as_root(*command: str | Path, given: str = "") -> str:
    sudo = ["sudo"] * (os.geteuid() != 0)
    try:
        ended = subprocess.run([*sudo, *command], input=given, capture_output=True, text=True)
    except FileNotFoundError as error:
        raise Failure(f"This needs {error.filename}, which is not installed.") from error
    if ended.returncode:
        raise Failure(f"{' '.join(map(str, command))} failed: {ended.stderr.strip()}")
    return ended.stdout
