"""One attempt to send a text to an Apprise URL. It blocks, so it needs a thread."""

import logging
from functools import cache
from types import ModuleType
from typing import Any

from hearthbeat_gateway.accounts.credentials import digest
from hearthbeat_model.routine import Priority

_WEB_HOOKS = ("json", "jsons", "form", "forms", "xml", "xmls")


@cache
def _apprise() -> ModuleType:
    """Import Apprise on first use, since it loads every one of its plug-ins."""
    for name in ("apprise", "urllib3"):  # Their warnings quote URLs, which hold secrets.
        logging.getLogger(name).propagate = False
    import apprise

    return apprise


def is_usable(url: str) -> bool:
    try:
        return url.isprintable() and _apprise().Apprise.instantiate(url) is not None
    except Exception:  # Each plug-in parses its own URLs, and fails in its own way.
        return False


def send(
    url: str, title: str, text: str, reached: set[str], priority: Priority = Priority.NORMAL
) -> bool:
    """Send the text, and return whether every recipient now has every piece of it.

    A long text is split into pieces. `reached` holds a digest for each recipient and piece that has
    gone: those are skipped, and new ones are added.
    """
    apprise = _apprise()
    asset = apprise.AppriseAsset(async_mode=False, service_timeout=0)
    settings = {"overflow": "split", **apprise.plugins.url_to_dict(url)}
    if priority is not Priority.NORMAL:
        settings |= _with_priority(settings, priority)
    service = apprise.Apprise.instantiate(settings, asset)
    _track(service, reached)
    kind = apprise.NotifyType.WARNING if priority is Priority.HIGH else apprise.NotifyType.INFO
    return bool(apprise.Apprise(service, asset).notify(text, title, kind, body_format="text"))


def _with_priority(settings: dict[str, Any], priority: Priority) -> dict[str, object]:
    """The settings that pass the priority on, if the service knows it and the URL sets none."""
    if settings["schema"] in _WEB_HOOKS:
        return {"payload": {"priority": priority.value, **settings["payload"]}}
    plugin = _apprise().plugins.N_MGR[settings["schema"]]
    known = plugin.template_args.get("priority", {}).get("values", ())
    words = known.values() if isinstance(known, dict) else known
    is_free = priority in words and not settings.get("priority")
    return {"priority": priority.value} if is_free else {}


def _track(service: Any, reached: set[str]) -> None:
    """Make the plug-in keep its record of what was delivered in `reached`.

    Plug-ins call these two methods before and after each recipient of each piece. Apprise's own
    record lasts for one call, but our attempts can be hours and restarts apart.
    """

    def mark(key: object, per_message: bool) -> str:
        piece, _ = service._slot(key, per_message)
        # The repr of a bare `object` would differ from one process to the next.
        whole_piece = type(key) is object
        return digest(f"{piece} {'' if whole_piece else repr(key)}")

    service.is_delivered = lambda key, per_message=False: mark(key, per_message) in reached
    service.mark_delivered = lambda key, per_message=False: reached.add(mark(key, per_message))
