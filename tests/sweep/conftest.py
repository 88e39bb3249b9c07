import pytest

from tests.sweep.converters import converters


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    with converters(tmp_path_factory.mktemp("converters")) as ask:
        yield ask
