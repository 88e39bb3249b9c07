"""An OTLP/HTTP receiver that keeps what it is sent."""

import threading
from collections import defaultdict
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


def labels(holder):
    return {a.key: getattr(a.value, a.value.WhichOneof("value")) for a in holder.attributes}


class Collector(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.bodies = defaultdict(list)

    def spans(self):
        """Each with the name of its service."""
        return [
            (labels(group.resource)["service.name"], span)
            for body in self.bodies["/v1/traces"]
            for group in ExportTraceServiceRequest.FromString(body).resource_spans
            for scope in group.scope_spans
            for span in scope.spans
        ]

    def points(self):
        """By the name of their metric, oldest first."""
        found = defaultdict(list)
        for body in self.bodies["/v1/metrics"]:
            for group in ExportMetricsServiceRequest.FromString(body).resource_metrics:
                for metric in (each for scope in group.scope_metrics for each in scope.metrics):
                    found[metric.name] += getattr(metric, metric.WhichOneof("data")).data_points
        return found


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.bodies[self.path].append(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def collecting():
    with Collector() as collector:
        threading.Thread(target=collector.serve_forever, daemon=True).start()
        try:
            yield collector
        finally:
            collector.shutdown()
