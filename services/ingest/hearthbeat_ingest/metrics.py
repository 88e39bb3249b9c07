"""What ingest measures. Nothing here has a label per device."""

from opentelemetry import metrics

_meter = metrics.get_meter("hearthbeat_ingest")

LAG = _meter.create_gauge(
    "hearthbeat.ingest.lag", "s", "How far the platform's hearing is behind the present"
)
MESSAGES = _meter.create_counter("hearthbeat.ingest.messages", description="Messages read")
DROPPED = _meter.create_counter(
    "hearthbeat.ingest.dropped", description="Messages or their content dropped, by cause"
)
REFUSALS = _meter.create_counter(
    "hearthbeat.ingest.refusals", description="Connections turned away, by cause"
)
GAPS = _meter.create_counter(
    "hearthbeat.ingest.gaps", description="Times the platform was found not listening, by cause"
)
STATUS_CHANGES = _meter.create_counter(
    "hearthbeat.ingest.status_changes", description="Devices that changed status, by new status"
)
