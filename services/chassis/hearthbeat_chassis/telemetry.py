"""Logs, and traces and metrics configured by the standard `OTEL_*` variables."""

import logging
import os
import sys
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

from opentelemetry import metrics, trace
from pythonjsonlogger.json import JsonFormatter

if TYPE_CHECKING:
    from opentelemetry.sdk.resources import Resource

LEVEL_VARIABLE = "HEARTHBEAT_LOG_LEVEL"
"""How much the services log: `debug`, `info` (the default), `warning` or `error`."""

tracer = trace.get_tracer("hearthbeat")
log = logging.getLogger(__name__)


def hop(name: str, kind: trace.SpanKind) -> AbstractContextManager[object]:
    """A span for a message over NATS, if it is part of a trace already."""
    if not trace.get_current_span().is_recording():
        return nullcontext()
    return tracer.start_as_current_span(name, kind=kind, attributes={"messaging.system": "nats"})


def configure(service: str, packages: Iterable[str], *, json_logs: bool) -> None:
    """`packages` log at the chosen level, and all others only warnings and errors."""
    handler = logging.StreamHandler()
    handler.addFilter(_add_trace_id)
    handler.setFormatter(
        JsonFormatter("%(levelname)s %(name)s %(message)s", timestamp=True)
        if json_logs
        else logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s", "%H:%M:%S")
    )
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.captureWarnings(True)
    os.environ.setdefault("GRPC_VERBOSITY", "none")  # Its core would write lines of its own.
    if json_logs:
        sys.excepthook = lambda *error: log.critical("%s has failed", service, exc_info=error)
    level = os.environ.get(LEVEL_VARIABLE, "").strip().upper() or "INFO"
    if level not in logging.getLevelNamesMapping():
        sys.exit("hearthbeat: HEARTHBEAT_LOG_LEVEL must be debug, info, warning or error.")
    for package in packages:
        logging.getLogger(package).setLevel(level)
    if _exported("TRACES"):
        _export_traces(service)
    if _exported("METRICS"):
        _export_metrics(service)


def _exported(signal: str) -> bool:
    def option(name: str) -> str | None:
        general, own = f"OTEL_EXPORTER_OTLP_{name}", f"OTEL_EXPORTER_OTLP_{signal}_{name}"
        return os.environ.get(own) or os.environ.get(general)

    if not option("ENDPOINT") or os.environ.get(f"OTEL_{signal}_EXPORTER", "").lower() == "none":
        return False
    if (protocol := option("PROTOCOL")) and protocol.lower() != "http/protobuf":
        log.warning("%s are exported as http/protobuf, and not as %s", signal.title(), protocol)
    return True


def _resource(service: str) -> "Resource":
    from opentelemetry.sdk.resources import SERVICE_NAME, OTELResourceDetector, Resource

    return Resource.create({SERVICE_NAME: service}).merge(OTELResourceDetector().detect())


def _export_traces(service: str) -> None:
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider(resource=_resource(service))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)


def _export_metrics(service: str) -> None:
    from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader

    reader = PeriodicExportingMetricReader(OTLPMetricExporter())
    metrics.set_meter_provider(MeterProvider([reader], _resource(service)))


def _add_trace_id(record: logging.LogRecord) -> bool:
    if (span := trace.get_current_span().get_span_context()).is_valid:
        record.trace_id = trace.format_trace_id(span.trace_id)
    return True
