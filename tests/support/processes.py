"""Child processes that end with the test that started them."""

import os
import socket
import subprocess
from contextlib import contextmanager
from itertools import count

from tests.support.waiting import wait_for

# Below the range that the kernel hands to outgoing connections, and apart for each test process.
_ports = count(os.getpid() * 211)


def free_port():
    while True:
        port = 12000 + next(_ports) % 20000
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def stop(process):
    process.terminate()
    try:
        process.wait(20)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


@contextmanager
def child(command, port=None, **options):
    """Run `command`, and wait until it listens on `port`."""
    process = subprocess.Popen([str(word) for word in command], **options)
    try:
        if port:
            wait_for(lambda: process.poll() is not None or is_listening(port), interval=0.02)
            assert process.poll() is None, f"{command[0]} ended at its start"
        yield process
    finally:
        stop(process)
