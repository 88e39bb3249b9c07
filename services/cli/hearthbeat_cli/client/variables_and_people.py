"""The `variable` and `person` commands."""

from collections.abc import Mapping, Sequence

from hearthbeat_cli.client import changes, thing_command, words
from hearthbeat_cli.client.exits import Exit, Stop
from hearthbeat_cli.client.homes import Home
from hearthbeat_cli.client.names import NameDirectory, fold, listed, quoted
from hearthbeat_cli.client.resources import Status, Thing, ThingWithPhone
from hearthbeat_cli.client.routine_file import declarations, fields, typed_values
from hearthbeat_cli.client.routine_file.identity import FileItem
from hearthbeat_cli.client.routine_file.yaml_tree import Fault, Node, faults_as_usage
from hearthbeat_cli.client.terminal import Terminal, bold, dim
from hearthbeat_model.fields import row_of
from hearthbeat_model.own_things import PLACE, VALUE
from hearthbeat_model.state import FieldType


def list_variables(out: Terminal, home: Home) -> Exit:
    things = _sorted(home, home.variable_names)
    out.data({"items": things})
    rows = ((bold(it.name), _value(it), dim(_takes(it)), _trouble(it)) for it in things)
    out.table(rows, indent=0)
    if not things:
        out.line("No variables yet. Make one with: hearthbeat variable add NAME --type TYPE")
    return Exit.FINE


def add_variable(
    out: Terminal, home: Home, name: str, choices: Sequence[str], given: Mapping[str, str | None]
) -> Exit:
    """Add a variable. The options are parsed like the keys of a variable in a routines file."""
    _refuse_a_namesake(home.variable_names, "variable", name)
    parts = {key: Node(0, text) for key, text in given.items() if text is not None}
    if "type" not in parts and not choices:
        raise Stop(Exit.BAD_INPUT, "usage", "Give --type, or --choice for each of its choices.")
    if choices:
        parts["choices"] = Node(0, [Node(0, it) for it in choices])
    with faults_as_usage():
        wanted = declarations.variable("new", FileItem(name, Node(0, None), parts), None)
    thing = changes.send_thing(home, wanted)
    out.data(thing)
    out.line("Added ", bold(thing.name), ": ", _takes(thing), ".")
    return Exit.FINE


def set_variable(out: Terminal, home: Home, name: str, text: str, *, by: bool) -> Exit:
    thing = home.things[home.variable_names.find(name)]
    with faults_as_usage():
        if not by and text.startswith("+") and thing.limits[VALUE].type is FieldType.NUMBER:
            raise Fault(0, "To go up by a step, add --by. Otherwise give the value without a sign.")
        limit = thing.limits[VALUE]
        value = (
            {"by": typed_values.guess(text)}
            if by
            else fields.held(Node(0, text), "The value", limit)
        )
    return thing_command.command(out, home, thing, {"set": {VALUE: value}})


def list_people(out: Terminal, home: Home) -> Exit:
    things = _sorted(home, home.person_names)
    out.data({"items": things})
    rows = (
        (
            bold(it.name),
            str(it.state.get(PLACE, "not known")),
            dim(about_person(home, it)),
            _trouble(it),
        )
        for it in things
    )
    out.table(rows, indent=0)
    if not things:
        out.line("No people yet. Add one with: hearthbeat person add NAME")
    return Exit.FINE


def add_person(
    out: Terminal, home: Home, name: str, member: str | None, follows: str | None
) -> Exit:
    _refuse_a_namesake(home.person_names, "person", name)
    body = {"name": name}
    if member is not None:
        body["userId"] = home.member_names.find(member)
    if follows is not None:
        body["follows"] = home.tracker_names.find(follows)
    thing = home.api.send(ThingWithPhone, "POST", f"{home.path}/people", body)
    out.line("Added ", bold(thing.name), ".")
    return _show_phone(out, thing)


def new_phone(out: Terminal, home: Home, name: str) -> Exit:
    thing = home.api.send(ThingWithPhone, "POST", f"/people/{home.person_names.find(name)}/phone")
    out.line(bold(thing.name), " has a new address. Any earlier one has ended.")
    return _show_phone(out, thing)


def about_person(home: Home, thing: Thing) -> str:
    if (person := thing.person) is None:
        return ""
    member = [home.member_names.label(person.user_id)] if person.user_id else []
    source = "by phone" if person.has_phone else "no phone"
    if person.follows:
        source = f"follows {home.tracker_names.label(person.follows)}"
    return ", ".join([*member, source])


def _show_phone(out: Terminal, thing: ThingWithPhone) -> Exit:
    out.data(thing)
    if thing.phone_url:
        out.line("Give this to OwnTracks, in its HTTP mode. It is shown only now.")
        out.line()
        out.line("  ", thing.phone_url)
        out.line()
        out.line(dim("Any other app can POST to it with ?place=home or ?place=away at the end."))
    return Exit.FINE


def _sorted(home: Home, names: NameDirectory) -> list[Thing]:
    return sorted((home.things[id] for id in names.entries), key=lambda it: fold(it.name))


def _value(thing: Thing) -> str:
    return words.state(thing.state, thing.limits)


def _takes(thing: Thing) -> str:
    limit = thing.limits[VALUE]
    if limit.choices:
        return listed(limit.choices)
    row = row_of(VALUE, limit)
    ends = (("from", limit.min), ("up to", limit.max))
    return " ".join(
        [str(limit.type), *(f"{word} {row.quantity(it)}" for word, it in ends if it is not None)]
    )


def _trouble(thing: Thing) -> str:
    return "" if thing.status == Status.ONLINE else thing.explanation


def _refuse_a_namesake(names: NameDirectory, what: str, name: str) -> None:
    if names.matches(name):
        raise Stop(Exit.REFUSED, "name_taken", f"There is already a {what} called {quoted(name)}.")
