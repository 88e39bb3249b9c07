"""PostgreSQL as a provider runs it: with TLS from a private CA, and behind PgBouncer."""

import os
import shutil
import subprocess
from contextlib import contextmanager

from tests.support.processes import child, free_port
from tests.support.servers import QUIET, LocalPostgres, program

_USER = "nobody" if os.geteuid() == 0 else None  # Neither server runs as root.


class TlsPostgres(LocalPostgres):
    """Its certificate names 127.0.0.1, and is its own CA."""

    def start(self):
        self.ca = self.folder / "server.crt"
        kind = ["-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
        files = ["-out", self.ca, "-keyout", self.folder / "server.key"]
        command = [shutil.which("openssl"), "req", *kind, *subject, *files]
        subprocess.run(command, user=_USER, cwd="/", check=True, **QUIET)
        (self.folder / "postgresql.auto.conf").write_text("ssl = on\n")
        super().start()


@contextmanager
def pgbouncer(server):
    """In transaction mode, handing its few sessions round. Yields its URL, without a name."""
    port, config, users = free_port(), server.folder / "pgbouncer.ini", server.folder / "users"
    users.write_text('"postgres" ""\n')
    config.write_text(
        f"[databases]\n* = host=127.0.0.1 port={server.port}\n[pgbouncer]\n"
        f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        f"auth_type = trust\nauth_file = {users}\n"
        "pool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n"
    )
    with child([program("pgbouncer"), config], port, user=_USER, cwd="/", **QUIET):
        yield f"postgres://postgres@127.0.0.1:{port}"
