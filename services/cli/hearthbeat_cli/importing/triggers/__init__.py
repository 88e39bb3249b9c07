"""Translates Home Assistant's triggers into a routine's."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

from hearthbeat_cli.importing import devices
from hearthbeat_cli.importing.conditions import is_enabled
from hearthbeat_cli.importing.draft import EntryJson, Reliance, RoutineDraft, given
from hearthbeat_cli.importing.faults import Unsupported
from hearthbeat_cli.importing.folder.contents import Config, as_list
from hearthbeat_cli.importing.logic import Condition, Leaf, all_of, any_of, none_of
from hearthbeat_cli.importing.templates.context import TriggerSource
from hearthbeat_cli.importing.triggers import clocks, messages, states
from hearthbeat_cli.importing.triggers.translated_trigger import TranslatedTrigger
from hearthbeat_hub.core.triggers.payloads import has

_WITH_A_FLOOR = ("state", "change", "template")
_NEVER_BUILT_IN = {
    "webhook": "Have Home Assistant fire an event for it, or start the routine by the API",
    "conversation": "A phrase trigger is the nearest",
}


@dataclass(frozen=True)
class Triggers:
    entries: list[EntryJson]
    sources: list[TriggerSource]
    guard: Condition
    """What must hold as well, where no trigger of ours is as choosy as the original."""
    variables: list[tuple[str, Config]]
    """The variables that each trigger sets, with the trigger's id."""

    @property
    def heard(self) -> str | None:
        """The entity, if every trigger listens for the `state_changed` of that same one."""
        ids = {it.entity_id if it.kind == "event" else None for it in self.sources}
        return ids.pop() if len(ids) == 1 else None


def triggers(draft: RoutineDraft, configs: Any, *, of_a_wait: bool = False) -> Triggers:
    made: list[tuple[str, TranslatedTrigger]] = []
    sources, variables = [], []
    if of_a_wait:
        # A wait cannot test the event that ends it.
        draft = replace(draft, reliance=min(draft.reliance, Reliance.WHERE_OURS_DIFFER))
    for index, config in enumerate(_flat(configs)):
        with draft.catching_faults("A trigger"):
            if is_enabled(draft, given(config)):
                id, platform = (
                    str(config.get("id", index)),
                    config.get("trigger") or config["platform"],
                )
                own = {
                    key: it
                    for key, it in config.items()
                    if key not in ("platform", "id", "variables")
                }
                draft.expect_only(config, "A trigger", *config)
                for it in _made(draft, own | {"trigger": platform}):
                    made.append((id, it))
                    about = (it.entity_id, it.reading, it.attribute)
                    sources.append(
                        TriggerSource(id, index, platform, it.entry["kind"], own, *about)
                    )
                variables += [(id, config["variables"])] if config.get("variables") else []
    if any(_hides(first, later) for (_, first), (_, later) in combinations(made, 2)):
        draft.changed("Of the triggers that hear the same message, only the first is tested.")
    entries = [it.entry | _options(id, it.entry, of_a_wait) for id, it in made]
    return Triggers(entries, sources, _guard(made), variables)


def _hides(first: TranslatedTrigger, later: TranslatedTrigger) -> bool:
    """A message fires only the first trigger that it fits, whose guard may then refuse it."""
    is_choosy = first.entry["kind"] in ("event", "mqtt") and first.guard is not True
    return is_choosy and (has(first.entry, later.entry) or has(later.entry, first.entry))


def _flat(configs: Any) -> Iterator[Any]:
    for config in as_list(configs):
        is_list = isinstance(config, dict) and list(config) == ["triggers"]
        yield from _flat(config["triggers"]) if is_list else [config]


def _made(draft: RoutineDraft, config: Config) -> list[TranslatedTrigger]:
    kind = config["trigger"]
    if "." not in kind and isinstance(config.get("options"), dict):
        config = {key: it for key, it in config.items() if key != "options"} | config["options"]
    if kind == "device" and "domain" in config:
        return _made(draft, devices.plain_trigger(draft.home, config))
    if make := (states.MAKERS | clocks.MAKERS | messages.MAKERS).get(kind):
        work, keys = make
        draft.expect_only(config, f"A {kind} trigger", "trigger", *keys)
        return work(draft, config)
    if kind in ("sun.sunrise", "sun.sunset") and not config.get("options"):
        return _made(draft, {"trigger": "sun", "event": kind.removeprefix("sun.")})
    if "." in kind:
        plain = devices.plain_purpose(draft.home, kind, config, "trigger")
        if plain.pop("behavior", "any") not in ("any", "each") and len(plain["entity_id"]) > 1:
            raise Unsupported(f"The trigger {kind} goes by the first or the last of its entities.")
        return _made(draft, plain | {"trigger": "state"})
    advice = f" {_NEVER_BUILT_IN[kind]}." if kind in _NEVER_BUILT_IN else ""
    raise Unsupported(f"The trigger {kind} has no match here.{advice}")


def _options(id: str, entry: EntryJson, of_a_wait: bool) -> EntryJson:
    """A trigger's id, and no floor: Home Assistant has no minimum time between two starts."""
    has_floor = entry["kind"] in _WITH_A_FLOOR and not of_a_wait
    return {"id": id} | ({"floorSeconds": 0} if has_floor else {})


def _guard(made: list[tuple[str, TranslatedTrigger]]) -> Condition:
    guards: dict[str, Condition] = {}
    for id, it in made:
        if guards.setdefault(id, it.guard) != it.guard:
            raise Unsupported(f"Triggers that share the id {id} each need a test of their own.")
    if len(guards) == 1:
        return all_of(guards.values())
    others = {id: none_of([Leaf({"kind": "trigger", "id": id})]) for id in guards}
    return all_of(any_of([others[id], guard]) for id, guard in guards.items())
