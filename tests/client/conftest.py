import pytest

from tests.client.user import User
from tests.support.platform import Platform


@pytest.fixture(scope="module")
def platform(tmp_path_factory):
    """The demo, run in its usual folder for a user whose XDG_DATA_HOME is `folder`."""
    folder = tmp_path_factory.mktemp("demo")
    with Platform(folder, demo=True) as running:
        (folder / "hearthbeat").mkdir()
        (folder / "hearthbeat" / "demo").symlink_to(running.data)
        running.home = running.api.items("/properties")[0]["id"]
        yield running


@pytest.fixture
def user(platform, tmp_path):
    """A user on the platform's machine, who has never signed in."""
    return User(tmp_path, XDG_DATA_HOME=str(platform.data.parent), HEARTHBEAT_HOME="Demo home")
