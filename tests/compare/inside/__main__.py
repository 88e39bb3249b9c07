"""Real Home Assistant on its own Python. One line of JSON in, and one out.

It first describes the folder. Each `open` then forks a fresh copy, which lives until `close`.
"""

import gc
import json
import logging
import os
import random
import sys
import tempfile
import traceback
from datetime import datetime
from importlib import import_module
from types import SimpleNamespace

from clock import LOOP

# isort: split
import probatio
import stand_ins
from folder import HELPERS, Folder, copy_folder
from homeassistant import core, loader
from homeassistant.components.blueprint.models import DomainBlueprints
from homeassistant.exceptions import HomeAssistantError, ServiceValidationError
from homeassistant.helpers import entity_registry, translation
from homeassistant.helpers.restore_state import RestoreStateData
from homeassistant.helpers.storage import Store
from homeassistant.setup import async_setup_component
from stage import Stage


def say(answer):
    def plain(it):
        if isinstance(it, core.State):
            return it.as_dict()
        if isinstance(it, datetime):
            return it.isoformat()
        return list(it) if isinstance(it, set) else str(it)

    print(json.dumps(answer, default=plain), flush=True)


async def nothing(*_, **__):
    return {}


async def administrator(_id):
    return SimpleNamespace(is_admin=True)


async def prepare(folder):
    """All that every story would otherwise repeat."""
    described = await folder.load()
    hass = folder.hass
    described["rest_commands"] = folder.rest_commands
    domains = (*HELPERS, *stand_ins.DOMAINS, "automation", "script", "scene", "group")
    for domain in (*domains, *["rest_command"] * bool(folder.rest_commands)):
        integration = await loader.async_get_integration(hass, domain)
        await integration.async_get_component()
        await integration.resolve_dependencies()
        for name in integration.platforms_exists(("config", "reproduce_state", "group")):
            await integration.async_get_platform(name)
    import_module("homeassistant.components.homeassistant.scene")
    hass.auth = SimpleNamespace(async_get_user=administrator)
    for domain in ("homeassistant", "trace", "blueprint", *stand_ins.DOMAINS):
        assert await async_setup_component(hass, domain, {}), domain
    return described


async def call(stage, id, domain, service, data):
    """As the WebSocket API would answer it."""
    answer = {"id": id, "type": "result", "success": True, "result": None}
    try:
        await stage.hass.services.async_call(
            domain, service, data, True, core.Context(user_id="hub")
        )
    except Exception as error:
        refused = isinstance(error, probatio.Invalid | ServiceValidationError)
        code = "invalid_format" if refused else "home_assistant_error"
        answer |= {"success": False, "error": {"code": code, "message": str(error)}}
    stage.news.append(answer)


def perform(stage, order):
    match order:
        case ["open", start, parts, states, live]:
            LOOP.origin = start - LOOP.elapsed
            random.seed(start)
            LOOP.finish(stage.open(parts, states, live))
        case ["advance", until]:
            LOOP.advance(until)
        case ["record", *given]:
            stage.recording.record(*given)
        case ["ping", id]:
            stage.news.append({"id": id, "type": "pong"})
        case ["set", *given]:
            LOOP.finish(stage.set(*given))
        case ["event", *given]:
            LOOP.call_soon(stage.fire, *given)
        case ["mqtt", *given]:
            LOOP.call_soon(stage.publish, *given)
        case ["call", *given]:
            LOOP.create_task(call(stage, *given))
        case ["states", id]:
            stage.news.append(
                {"id": id, "type": "result", "success": True, "result": stage.states()}
            )
    LOOP.advance(LOOP.elapsed)


def play(folder, orders):
    stage = Stage(folder)
    while True:
        for order in orders:
            perform(stage, order)
        if orders[-1] == ["close"]:
            it = stage.recording
            return {"effects": it.effects, "reached": sorted(it.reached), "errors": it.errors}
        say(stage.take_news())
        orders = json.loads(sys.stdin.readline())


def main(source):
    logging.disable(logging.NOTSET if os.environ.get("COMPARE_LOG") else logging.CRITICAL)
    logging.basicConfig(level=logging.WARNING)
    Store.async_save = DomainBlueprints.async_populate = nothing
    Store.async_delay_save = entity_registry._async_setup_entity_restore = lambda *_, **__: None
    translation._async_get_component_strings = nothing
    RestoreStateData.async_setup_dump = lambda *_: None
    with tempfile.TemporaryDirectory() as root:
        copy_folder(source, root := os.path.realpath(root))
        folder = Folder(root)
        try:
            say(LOOP.finish(prepare(folder)))
        except HomeAssistantError as error:
            return say({"failure": str(error).replace(root, source)})
        LOOP.cancel_timers()
        gc.freeze()
        while line := sys.stdin.readline():
            if child := os.fork():
                if os.waitpid(child, 0)[1]:
                    say({"failure": "Home Assistant ended in the middle of a story"})
                continue
            try:
                say(play(folder, json.loads(line)))
            except Exception as error:
                logging.warning(traceback.format_exc())
                say({"failure": f"{type(error).__name__}: {error}"[:300]})
            finally:
                os._exit(0)
    return None


main(sys.argv[1])
