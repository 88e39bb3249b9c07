"""Facts about the machine that the hub runs on. Outside Linux most are unknown."""

import time
from pathlib import Path

_UPTIME = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


def uptime() -> float:
    """The hub's monotonic clock. It counts a suspended machine's sleep, which is a stall."""
    return time.clock_gettime(_UPTIME)


def _lines(path: str) -> list[str]:
    try:
        return Path(path).read_text().splitlines()
    except OSError:
        return []


def boot_id() -> str:
    return "".join(_lines("/proc/sys/kernel/random/boot_id"))


def free_memory() -> int | None:
    lines = [line for line in _lines("/proc/meminfo") if line.startswith("MemAvailable:")]
    return int(lines[0].split()[1]) * 1024 if lines else None


def signal_strength() -> int | None:
    """The Wi-Fi signal in dBm, or None on a cable."""
    interfaces = _lines("/proc/net/wireless")[2:]
    return int(float(interfaces[0].split()[3])) if interfaces else None
