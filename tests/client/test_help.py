import re

from typer.main import get_command

from hearthbeat_cli.main import app
from tests.client.user import User


def paths(command, *words):
    yield words
    for name, inner in getattr(command, "commands", {}).items():
        yield from paths(inner, *words, name)


def test_no_help_shows_a_python_type_or_cuts_a_word_short(tmp_path):
    for words in paths(get_command(app)):
        shown = User(tmp_path, COLUMNS="80")(*words, "--help")
        assert not re.findall(r"<[\w\[\] |]+>|<=|>=|… │", shown), words
