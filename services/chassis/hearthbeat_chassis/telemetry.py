"""Logs, and traces and metrics configured by the standard `OTEL_*` variables."""

import logging
import os

from opentelemetry import metrics, trace
from pythonjsonlogger.json import JsonFormatter

tracer = trace.get_tracer("hearthbeat")


def configure(service: str, *, json_logs: bool) -> None:
    handler = logging.StreamHandler()
    handler.addFilter(_add_trace_id)
    handler.setFormatter(
        JsonFormatter("%(levelname)s %(name)s %(message)s", timestamp=True)
        if json_logs
        else logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s", "%H:%M:%S")
    )
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    level = os.environ.get("HEARTHBEAT_LOG_LEVEL", "info").strip().upper()
    for package in ("chassis", "cli", "gateway", "ingest", "liveness", "routines"):
        logging.getLogger(f"hearthbeat_{package}").setLevel(level)
    if _exported("TRACES"):
        _export_traces(service)
    if _exported("METRICS"):
        _export_metrics(service)


def _exported(signal: str) -> bool:
    endpoints = ("OTEL_EXPORTER_OTLP_ENDPOINT", f"OTEL_EXPORTER_OTLP_{signal}_ENDPOINT")
    return os.environ.get(f"OTEL_{signal}_EXPORTER") != "none" and any(
        os.environ.get(name) for name in endpoints
    )


def _named(service: str) -> dict[str, str]:
    return {"service.name": os.environ.get("OTEL_SERVICE_NAME", service)}


def _export_traces(service: str) -> None:
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider(resource=Resource.create(_named(service)))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)


def _export_metrics(service: str) -> None:
    from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
    from opentelemetry.sdk.resources import Resource

    reader = PeriodicExportingMetricReader(OTLPMetricExporter())
    metrics.set_meter_provider(MeterProvider([reader], Resource.create(_named(service))))


def _add_trace_id(record: logging.LogRecord) -> bool:
    if (span := trace.get_current_span().get_span_context()).is_valid:
        record.trace_id = trace.format_trace_id(span.trace_id)
    return True
