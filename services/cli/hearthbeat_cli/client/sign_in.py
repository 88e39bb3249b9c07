"""Which platform the commands talk to, and as whom."""

import os
import re
import sys
from pathlib import Path
from urllib.parse import parse_qs

import httpx
import typer
from pydantic import ValidationError

from hearthbeat_cli.client import homes, local_platform
from hearthbeat_cli.client.api import Api, Refused
from hearthbeat_cli.client.exits import Exit, Stop
from hearthbeat_cli.client.resources import Session, User
from hearthbeat_cli.client.terminal import Terminal, bold
from hearthbeat_cli.operating import data_folder
from hearthbeat_model.document import Message

URL_VARIABLE = "HEARTHBEAT_URL"
"""The platform that the command line talks to."""
TOKEN_VARIABLE = "HEARTHBEAT_TOKEN"
"""A token for the command line to use there, in place of its saved login."""


class Login(Message):
    """A saved sign-in: an address and a token, or else a data folder to read both from."""

    url: str = ""
    token: str = ""
    is_api_token: bool = False
    """Other programs may be using an API token, so signing out forgets it but does not end it."""
    data: Path | None = None
    home: str | None = None

    def api(self) -> Api:
        url, token = self.url, self.token
        if self.data:
            if not (url := local_platform.announced(self.data) or ""):
                text = f"Hearthbeat is not running in {self.data}. Start it, or sign in elsewhere."
                raise Stop(Exit.UNREACHABLE, "unreachable", text)
            try:
                token = (self.data / data_folder.ADMIN_TOKEN).read_text("utf-8-sig").strip()
            except OSError as error:
                raise _not_signed_in(f"Cannot read {error.filename} ({error.strerror}).") from None
        if not re.fullmatch("[!-~]+", token):
            raise _not_signed_in("That is not a token: one has no spaces or accents.")
        return Api(url, token)


def current() -> Login:
    """The sign-in from the environment, or else the saved one, or else the local platform's."""
    url, token = (os.environ.get(it, "").strip() for it in (URL_VARIABLE, TOKEN_VARIABLE))
    if token and not url:
        raise _not_signed_in("HEARTHBEAT_TOKEN is set, so set HEARTHBEAT_URL too.")
    if token:
        return Login(url=_address(url)[0], token=token)
    login = _saved() or _on_this_machine()
    if url and _address(url)[0] != login.api().url:
        raise _not_signed_in(f"HEARTHBEAT_URL is {url}, where you are not signed in.")
    return login


def login(
    out: Terminal,
    url: str | None,
    email: str | None,
    data: Path | None,
    home: str | None,
    *,
    by_token: bool,
) -> Exit:
    if url and data:
        raise Stop(Exit.BAD_INPUT, "usage", "Give an address or --data, and not both.")
    if by_token and (email or not url):
        raise Stop(Exit.BAD_INPUT, "usage", "With --token, give an address and no --email.")
    if url and by_token:
        new = Login(url=_address(url)[0], token=_typed_token(), is_api_token=True)
    elif url:
        new = _new_session(*_address(url), email)
    elif home and not (data or email) and (saved := _saved()):
        new = saved
    else:
        new = Login(data=data.expanduser().resolve()) if data else _on_this_machine()
        if email:
            new = _new_session(new.api().url, "", email)
    api = new.api()
    user = api.get(User, "/users/me")
    # Save before the home is looked up, which may fail, since a link's code works only once.
    _save(new)
    out.line("Signed in to ", api.url, " as ", bold(user.email), ".")
    chosen = homes.choose(api, home) if home else None
    if chosen:
        _save(new.model_copy(update={"home": chosen.id}))
        out.line("Commands will use ", bold(chosen.name), ".")
    out.data({"url": api.url, "user": user, "home": chosen})
    return Exit.FINE


def logout(out: Terminal) -> Exit:
    saved = _saved()
    if saved and not (saved.data or saved.is_api_token):
        try:
            saved.api().delete("/sessions/current")
        except Refused:
            pass  # The session had ended already.
        except Stop as stop:
            out.complain(*stop.lines, "The token is forgotten here, and expires by itself there.")
    _file().unlink(missing_ok=True)
    out.line("Signed out." if saved else "No sign-in was saved.")
    out.data({"signedOut": saved is not None})
    return Exit.FINE


def _new_session(url: str, code: str, email: str | None) -> Login:
    if code:
        path, body = "/sessions/link", {"code": code}
    elif sys.stdin.isatty():
        email = email or typer.prompt("Email", err=True)
        password = typer.prompt("Password", hide_input=True, err=True)
        path, body = "/sessions", {"email": email or "", "password": password}
    elif email:
        path, body = "/sessions", {"email": email, "password": sys.stdin.readline().rstrip("\r\n")}
    else:
        raise Stop(Exit.BAD_INPUT, "usage", "Give --email, and the password on standard input.")
    return Login(url=url, token=Api(url).send(Session, "POST", path, body).token)


def _typed_token() -> str:
    if sys.stdin.isatty():
        return str(typer.prompt("API token", hide_input=True, err=True)).strip()
    return sys.stdin.readline().removeprefix("\ufeff").strip()


def _address(typed: str) -> tuple[str, str]:
    """The platform's address, and the code if this is a sign-in link."""
    try:
        url = httpx.URL(typed.strip())
        if url.scheme in ("http", "https") and url.host and not url.userinfo:
            code = parse_qs(url.fragment).get("code", [""])[0]
            return str(url.copy_with(query=None, fragment=None)).rstrip("/"), code
    except (httpx.InvalidURL, UnicodeError):
        pass
    raise Stop(Exit.BAD_INPUT, "usage", "An address looks like https://HOST or http://HOST:PORT.")


def _on_this_machine() -> Login:
    for demo in (False, True):
        if local_platform.announced(folder := data_folder.chosen(None, demo=demo)):
            return Login(data=folder)
    raise _not_signed_in(
        "You are not signed in, and no `hearthbeat up` is running in its usual folder.",
        "Start one, or run `hearthbeat login URL` or `hearthbeat login --data FOLDER`.",
    )


def _file() -> Path:
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config").expanduser()
    return folder / "hearthbeat" / "login.json"


def _saved() -> Login | None:
    try:
        return Login.model_validate_json(_file().read_bytes())
    except FileNotFoundError:
        return None
    except (OSError, ValidationError):
        raise _not_signed_in(f"Cannot read {_file()}. Run: hearthbeat login") from None


def _save(login: Login) -> None:
    fresh = _file().with_suffix(".new")
    try:
        fresh.parent.mkdir(0o700, parents=True, exist_ok=True)
        fresh.touch(0o600)
        fresh.write_bytes(login.encode())
        fresh.replace(_file())
    except OSError as error:
        raise _not_signed_in(f"Cannot write {_file()} ({error.strerror}).") from None


def _not_signed_in(*lines: str) -> Stop:
    return Stop(Exit.NOT_ALLOWED, "not_signed_in", *lines)
