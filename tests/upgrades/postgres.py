"""Databases on a PostgreSQL server, for tests that have no event loop."""

import uuid

from tests.deploy.tools import output
from tests.support.servers import program


def psql(url, script):
    options = ["--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1"]
    output(program("psql"), *options, url, input=script, encoding="utf-8")


def new_database(server_url):
    name = f"test_{uuid.uuid4().hex}"
    psql(f"{server_url}/postgres", f"CREATE DATABASE {name}")
    return f"{server_url}/{name}"
