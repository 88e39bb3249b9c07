"""What ingest measures. Nothing here has a label per device."""

import time
from collections.abc import Iterator

from opentelemetry import metrics

_meter = metrics.get_meter("hearthbeat_ingest")


class _Lag:
    """The lag is worked out at each export, so that it keeps growing while the intake is stuck."""

    heard_to = 0.0

    def observe(self, _: metrics.CallbackOptions) -> Iterator[metrics.Observation]:
        if self.heard_to:
            yield metrics.Observation(max(0.0, time.time() - self.heard_to))


LAG = _Lag()
_meter.create_observable_gauge(
    "hearthbeat.ingest.lag",
    [LAG.observe],
    "s",
    "How far the platform's hearing is behind the present",
)
MESSAGES = _meter.create_counter("hearthbeat.ingest.messages", description="Messages read")
DROPPED = _meter.create_counter(
    "hearthbeat.ingest.dropped",
    description="Messages that were unreadable, too large or from no known device, by `cause`",
)
REFUSALS = _meter.create_counter(
    "hearthbeat.ingest.refusals", description="Connections turned away, by `cause`"
)
GAPS = _meter.create_counter(
    "hearthbeat.ingest.gaps", description="Times the platform was found not listening, by `cause`"
)
STATUS_CHANGES = _meter.create_counter(
    "hearthbeat.ingest.status_changes", description="Devices that changed status, by new `status`"
)
