"""A web request as it goes on the wire, with each value escaped for its place. No I/O."""

import json
import re
from base64 import b64encode
from urllib.parse import quote, urlencode

import h11
from pydantic import JsonValue

from hearthbeat_hub.outward import HttpRequest, as_text
from hearthbeat_model.outward_values import HUBS_HEADERS
from hearthbeat_model.web_addresses import WebAddress

_FORM = "application/x-www-form-urlencoded"
_JSON = "application/json"
_AS_WRITTEN = "%/?:@!$&'()*+,;=[]"


def written(request: HttpRequest, address: WebAddress, talk: h11.Connection) -> bytes:
    """Raises `ValueError` or `h11.LocalProtocolError`, whose words may quote a secret."""
    headers = {"host": ("Host", address.place), "user-agent": ("User-Agent", "Hearthbeat")}
    if address.login is not None:
        login = b64encode(address.login.encode()).decode()
        headers["authorization"] = "Authorization", f"Basic {login}"
    for name, value in request.headers.items():
        if name.lower() in HUBS_HEADERS:
            raise ValueError(name)
        headers[name.lower()] = name, re.sub(r"[\x00-\x1f\x7f]+", " ", value).strip()
    body = b""
    if request.body is not None:
        given = headers.get("content-type", ("", ""))[1]
        text, kind = _body(request.body, as_form=given.lower().startswith(_FORM))
        headers.setdefault("content-type", ("Content-Type", kind))
        body = text.encode()
    method = request.method.upper()
    if body or method not in ("GET", "DELETE"):
        headers["content-length"] = "Content-Length", str(len(body))
    headers["connection"] = "Connection", "close"
    lines = [(name.encode(), value.encode()) for name, value in headers.values()]
    parts = quote(address.query, _AS_WRITTEN), urlencode(request.query, quote_via=quote)
    query = "&".join(filter(None, parts))
    target = quote(address.path, _AS_WRITTEN) + (f"?{query}" if query else "")
    events = h11.Request(method=method, target=target, headers=lines), h11.Data(body)
    return b"".join(talk.send(event) or b"" for event in (*events, h11.EndOfMessage()))


def _body(body: JsonValue, *, as_form: bool) -> tuple[str, str]:
    if isinstance(body, str):
        return body, _JSON if _is_json(body) else "text/plain; charset=utf-8"
    if as_form and isinstance(body, dict):
        return urlencode({name: as_text(value) for name, value in body.items()}), _FORM
    return as_text(body), _JSON


def _is_json(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict | list)
    except (ValueError, RecursionError):
        return False
