"""Real servers: from containers where a Docker engine answers, else from local binaries."""

import glob
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import docker

from hearthbeat_cli.operating.nats_server import find_or_install
from tests.support.processes import child, free_port

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def program(name):
    folders = [os.environ["PATH"], "/usr/sbin", *sorted(glob.glob("/usr/lib/postgresql/*/bin"))]
    found = shutil.which(name, path=os.pathsep.join(folders))
    assert found, f"{name} is not installed; `make test` installs it"
    return found


@cache
def docker_answers():
    try:
        return docker.from_env(timeout=2).ping()
    except docker.errors.DockerException:
        return False


@contextmanager
def nats_server(folder):
    """A plain JetStream server; yields its URL."""
    if docker_answers():
        from testcontainers.nats import NatsContainer

        with NatsContainer("nats:2.15").with_command("-js -m 8222") as container:
            yield container.nats_uri()
        return
    port = free_port()
    command = [find_or_install(), "-js", "-sd", folder, "-a", "127.0.0.1", "-p", port]
    with child(command, port, **QUIET):
        yield f"nats://127.0.0.1:{port}"


def mosquitto_process(folder, port):
    config = Path(folder, f"mosquitto-{port}.conf")
    config.write_text(
        f"listener {port} 127.0.0.1\nallow_anonymous true\nset_tcp_nodelay true\n"
        "max_queued_messages 0\nlog_dest none\n"
    )
    return child([program("mosquitto"), "-c", config], port, **QUIET)


@contextmanager
def mosquitto(folder, port=None):
    """An open broker, as a home has; yields its port."""
    port = port or free_port()
    with mosquitto_process(folder, port):
        yield port


class LocalPostgres:
    """A cluster in a temporary folder, which can be stopped and started again."""

    def __init__(self, parent=None):
        self.folder = Path(tempfile.mkdtemp(prefix="hearthbeat-postgres-", dir=parent))
        self.port = free_port()
        self.url = f"postgresql://postgres@127.0.0.1:{self.port}"
        self._user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
        if self._user:
            shutil.chown(self.folder, self._user)

    def __enter__(self):
        self._run("initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-sync")
        self.start()
        return self

    def __exit__(self, *_):
        if (self.folder / "postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self.folder)

    @property
    def pid(self):
        return int((self.folder / "postmaster.pid").read_text().split()[0])

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder} -F -N 300"
        self._run("pg_ctl", "start", "--options", options, "--log", self.folder / "log")

    def stop(self):
        self._run("pg_ctl", "stop", "--mode=fast")

    def _run(self, name, *arguments):
        command = [program(name), "-D", self.folder, *arguments]
        subprocess.run(command, user=self._user, cwd="/", check=True, stdout=subprocess.DEVNULL)


@contextmanager
def postgres():
    """Yields the server's URL, without a database's name."""
    if docker_answers():
        from testcontainers.postgres import PostgresContainer

        with PostgresContainer("postgres:15", driver=None) as container:
            yield container.get_connection_url().rpartition("/")[0]
        return
    with LocalPostgres() as server:
        yield server.url
