"""The text of the systemd units that run `hearthbeat up`, or a hub alone. No I/O."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from hearthbeat_cli.failure import Failure

PLATFORM, HUB = "hearthbeat", "hearthbeat-hub"
_DESCRIPTIONS = {PLATFORM: "Hearthbeat", HUB: "Hearthbeat hub"}

# Starting a child resets its ids, so the system call filter cannot leave out @privileged.
# ProtectHome hides every home folder, and the Bind lines bring back only what the program needs.
# /proc stays readable, for the hub's boot id and free memory. gRPC lists interfaces by netlink.
_UNIT = """\
# Written by `hearthbeat service install`. Run that again to change it.
[Unit]
Description={description}
Wants=network-online.target
After=network-online.target
RequiresMountsFor={data}
StartLimitIntervalSec=0

[Service]
Type=notify
ExecStart={command}
EnvironmentFile={variables_file}
User={user}
Restart=always
RestartSec=3
WatchdogSec=120
WatchdogSignal=SIGKILL
# An upgrade backs up and migrates before it is ready.
TimeoutStartSec=30min
KillMode=mixed
UMask=0077

ProtectSystem=strict
ProtectHome=tmpfs
PrivateTmp=yes
BindPaths={data}
BindReadOnlyPaths={readable}
CapabilityBoundingSet={capabilities}
AmbientCapabilities={capabilities}
NoNewPrivileges=yes
PrivateDevices=yes
PrivateIPC=yes
ProtectClock=yes
ProtectControlGroups=yes
ProtectHostname=yes
ProtectKernelLogs=yes
ProtectKernelModules=yes
ProtectKernelTunables=yes
ProtectProc=invisible
LockPersonality=yes
RestrictAddressFamilies=AF_INET AF_INET6 AF_NETLINK AF_UNIX
RestrictNamespaces=yes
RestrictRealtime=yes
RestrictSUIDSGID=yes
SystemCallArchitectures=native
SystemCallErrorNumber=EPERM
SystemCallFilter=@system-service

[Install]
WantedBy=multi-user.target
"""


@dataclass(frozen=True, repr=False)
class Unit:
    name: str
    user: str
    command: Sequence[str | Path]
    variables: Mapping[str, str]
    """Everything that may hold a secret. Only root reads their file."""
    data: Path
    readable: Sequence[Path]
    binds_low_port: bool = False

    def text(self, variables_file: Path) -> str:
        return _UNIT.format(
            description=_DESCRIPTIONS[self.name],
            user=self.user,
            command=" ".join(_word(it).replace("$", "$$") for it in self.command),
            variables_file=_one_line(variables_file).replace("%", "%%"),
            data=_word(self.data),
            readable=" ".join(map(_word, self.readable)),
            capabilities="CAP_NET_BIND_SERVICE" * self.binds_low_port,
        )

    def variables_text(self) -> str:
        def quoted(value: str) -> str:
            return '"' + re.sub(r'(["\\`$])', r"\\\1", value) + '"'

        return "".join(f"{name}={quoted(it)}\n" for name, it in self.variables.items() if it)


def _word(value: str | Path) -> str:
    """One word of a setting, in quotes where it needs them."""
    text = re.sub(r'(["\\])', r"\\\1", _one_line(value)).replace("%", "%%")
    return text if re.fullmatch(r"[\w./=-]+", text) else f'"{text}"'


def _one_line(value: str | Path) -> str:
    if not str(value).isprintable():
        raise Failure(f"A systemd unit cannot hold {str(value)!r}; choose a plainer name.")
    return str(value)
