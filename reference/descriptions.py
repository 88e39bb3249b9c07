"""Reads the descriptions that exist only in source: attribute docstrings and protobuf comments.

Reading them here, and not as the programs start, keeps them out of the hub's memory.
"""

import ast
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum
from functools import cache
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from google.protobuf.descriptor import EnumDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from pydantic import BaseModel
from pydantic.alias_generators import to_snake

from reference import ROOT


def of_constant(module: str, name: str) -> str:
    return _docstrings(module).get(name, "")


def of_field(model: type[BaseModel], name: str) -> str:
    owners = (it for it in model.__mro__ if it.__module__.startswith("hearthbeat"))
    written = (_docstrings(it.__module__).get(f"{it.__name__}.{name}") for it in owners)
    return next(filter(None, written), model.model_fields[name].description or "")


def of_words(enum: type[Enum] | EnumDescriptor) -> dict[str, str]:
    """The description of each value of the enum, keyed as the API spells the value."""
    if isinstance(enum, type):
        written = _docstrings(enum.__module__)
        return {it.value: written.get(f"{enum.__name__}.{it.name}", "") for it in enum}
    prefix = f"{to_snake(enum.name)}_"
    return {
        it.name.lower().removeprefix(prefix): of_proto(f"{enum.full_name}.{it.name}")
        for it in enum.values
        if it.number
    }


def of_proto(full_name: str) -> str:
    return _proto_comments().get(full_name, "")


def modules_with(text: str) -> Iterator[tuple[str, str]]:
    """The name and the source of each of the product's modules that holds this text."""
    return ((name, source) for name, source in _sources().items() if text in source)


@cache
def _sources() -> Mapping[str, str]:
    found = {}
    for path in sorted(ROOT.glob("services/*/hearthbeat_*/**/*.py")):
        _, *parts = path.relative_to(ROOT / "services").with_suffix("").parts
        found[".".join(parts).removesuffix(".__init__")] = path.read_text(encoding="utf-8")
    return found


@cache
def _docstrings(module: str) -> Mapping[str, str]:
    """A module's attribute docstrings, keyed `NAME` or `Class.name`."""
    return dict(_docstrings_in(ast.parse(_sources()[module]).body, ""))


def _docstrings_in(body: Sequence[ast.stmt], prefix: str) -> Iterator[tuple[str, str]]:
    for statement, following in pairwise([*body, None]):
        match statement, following:
            case ast.ClassDef(name=name, body=inner), _:
                yield from _docstrings_in(inner, f"{name}.")
            case (
                ast.AnnAssign(target=ast.Name(id=name)) | ast.Assign(targets=[ast.Name(id=name)]),
                ast.Expr(value=ast.Constant(value=str(text))),
            ):
                yield prefix + name, text


@cache
def _proto_comments() -> Mapping[str, str]:
    """The protobuf comments, keyed by the full name of a message, a field or an enum's value."""
    root = ROOT / "protos"
    protos = sorted(str(path.relative_to(root)) for path in root.rglob("*.proto"))
    with TemporaryDirectory() as folder:
        output = Path(folder, "descriptors")
        protoc = [sys.executable, "-m", "grpc_tools.protoc", "-I.", "--include_source_info"]
        subprocess.run([*protoc, f"--descriptor_set_out={output}", *protos], cwd=root, check=True)
        files = FileDescriptorSet.FromString(output.read_bytes()).file
    comments = {}
    for file in files:
        for place in file.source_code_info.location:
            match list(place.path):  # Each field number in descriptor.proto, then an index.
                case [4, message]:
                    name = file.message_type[message].name
                case [4, message, 2, field]:
                    owner = file.message_type[message]
                    name = f"{owner.name}.{owner.field[field].name}"
                case [5, enum, 2, value]:
                    name = f"{file.enum_type[enum].name}.{file.enum_type[enum].value[value].name}"
                case _:
                    continue
            comments[f"{file.package}.{name}"] = place.leading_comments.strip()
    return comments
