"""Looking for a nats-server to run."""

import pytest

from hearthbeat_cli.operating import nats_server


def script(file, body):
    file.parent.mkdir(exist_ok=True)
    file.write_text(f"#!/bin/sh\n{body}\n")
    file.chmod(0o700)
    return file


@pytest.fixture(autouse=True)
def only_these(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def test_one_on_the_path_that_does_not_run_is_passed_over(tmp_path):
    script(tmp_path / "nats-server", "exit 1")
    kept = script(tmp_path / "hearthbeat" / "nats-server", "echo v2.10.1")
    assert nats_server.find_or_install() == kept


def test_ctrl_c_during_the_download_is_not_blamed_on_the_package_manager(tmp_path):
    script(tmp_path / "brew", "exit 130")
    with pytest.raises(KeyboardInterrupt):
        nats_server.find_or_install()
