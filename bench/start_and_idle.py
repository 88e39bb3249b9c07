"""How soon `hearthbeat up` is ready again, and what it uses when nothing happens."""

import statistics
import time

from bench.figures import Figures
from bench.setting import Setting

STARTS = 5
# One roll call falls within it.
IDLE_SECONDS = 60


async def start_and_idle(setting: Setting) -> Figures:
    installation = setting.installation
    platform, waits = installation.platform, []
    for _ in range(STARTS):
        platform.stop()
        start = time.perf_counter()
        platform.start()
        installation.api.get("/readyz").raise_for_status()
        waits.append(time.perf_counter() - start)
    installation.until_the_hub_is_back()
    usage = installation.usage()
    await usage.until_quiet()
    return {
        "start_seconds": statistics.median(waits),
        "idle_percent": 100 * await usage.share_of_a_core(setting.scaled(IDLE_SECONDS)),
        "idle_memory": usage.megabytes(),
    }
