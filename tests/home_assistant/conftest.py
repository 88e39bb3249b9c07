import pytest

from tests.home_assistant.rig import Rig


@pytest.fixture
def rig():
    return Rig()
