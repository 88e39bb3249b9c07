"""A maker's own system, which takes webhooks and verifies them with `standardwebhooks`."""

import json
import threading
from collections import namedtuple
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook

Request = namedtuple("Request", "status headers body")


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        status = self.server.answer(json.loads(body))
        self.server.requests.append(Request(status, dict(self.headers), body))
        self.server.may_answer.wait()
        self.send_response(status)
        for header in {"Content-Length": "0", **self.server.headers}.items():
            self.send_header(*header)
        self.end_headers()

    def log_message(self, *_):
        pass


class Receiver(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/events"
        self.requests, self.headers, self.secret = [], {}, None
        self.answer = lambda event: 204
        self.may_answer = threading.Event()
        self.may_answer.set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.05]).start()
        return self

    def __exit__(self, *_):
        self.may_answer.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """The platform may hang up first."""

    def taken(self):
        """The events that it accepted, each with its `webhook-id` as `id`."""
        return [
            Webhook(self.secret).verify(body, headers) | {"id": headers["webhook-id"]}
            for status, headers, body in self.requests[:]
            if status < 300
        ]
