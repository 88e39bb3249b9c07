"""The programs that `make deploy-tools` installs."""

import os
import subprocess
from pathlib import Path

import pytest
from ruamel.yaml import YAML

ROOT = Path(__file__).parents[2]
CHART = ROOT / "deploy/helm/hearthbeat"
_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")


def tool(name):
    """Skips the test without it, unless HEARTHBEAT_TEST_NO_SKIPS is set."""
    found = _CACHE / "hearthbeat/deploy-tools/bin" / name
    if not found.exists():
        give_up = pytest.fail if os.environ.get("HEARTHBEAT_TEST_NO_SKIPS") else pytest.skip
        give_up(f"no {name}; `make deploy-tools` installs it")
    return found


def output(*command, **options):
    """Of a command that must succeed."""
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run(name, *arguments, **options):
    return output(tool(name), *arguments, **options)


def documents(text):
    return [document for document in YAML(typ="safe").load_all(text) if document]


def certificate(folder, name):
    """The keys of a TLS Secret, for a self-signed certificate with a name such as `DNS:host`."""
    cert, key = folder / "tls.crt", folder / "tls.key"
    folder.mkdir(parents=True)
    kind = ["-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc"]
    subject = ["-subj", "/CN=test", "-addext", f"subjectAltName={name}"]
    run("openssl", "req", *kind, *subject, "-out", cert, "-keyout", key)
    return {"tls.crt": cert.read_text(), "tls.key": key.read_text(), "ca.crt": cert.read_text()}
