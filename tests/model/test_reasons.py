"""The table of reasons, against the reasons that the source can give."""

import ast
import re
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import pytest

from hearthbeat_model import reasons
from hearthbeat_model.routine import NotExecutable
from hearthbeat_model.state import ReadOutcome

SERVICES = Path(__file__).parents[2] / "services"
VERDICT = re.compile(r"(ActionResult|RunStatus|ReadOutcome|CheckResult|Decision)\.[A-Z_]+")
ABOUT_A_REASON = re.compile(r"reason|refusal|obstacle|why_|trouble")
# Whatever carries one of these beside its reason brings its own sentence.
OWN_WORDS = {"explanation", "text", "words", "detail"}


def words_in(node):
    """The words that an expression can come to."""
    match node:
        case ast.Constant(str(word)) if re.fullmatch("[a-z0-9_]+", word):
            yield word
        case ast.BoolOp(values=arms):
            for arm in arms:
                yield from words_in(arm)
        case ast.IfExp(body=one, orelse=other):
            yield from (*words_in(one), *words_in(other))


def signatures(nodes):
    found = defaultdict(list, Impossible=[["reason"]])
    for node in nodes:
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                found[node.name].append([it.arg for it in node.args.args if it.arg != "self"])
            case ast.ClassDef():
                fields = [it.target.id for it in node.body if isinstance(it, ast.AnnAssign)]
                found[node.name].append(fields)
    return found


def places(node, parameters):
    """The expressions in this node that stand where a reason does."""
    match node:
        case ast.Call(func=ast.Name(name) | ast.Attribute(attr=name)):
            for names in parameters.get(name, [[]]):
                given = dict(zip(names, node.args, strict=False))
                given |= {it.arg: it.value for it in node.keywords}
                if "reason" in given and OWN_WORDS.isdisjoint(given):
                    yield given["reason"]
        case ast.Assign([ast.Name(name) | ast.Attribute(attr=name)], value):
            if ABOUT_A_REASON.search(name):
                yield value
        case ast.FunctionDef(name) if ABOUT_A_REASON.search(name):
            yield from (it.value for it in ast.walk(node) if isinstance(it, ast.Return))
    if isinstance(node, ast.Call | ast.Tuple):
        parts = node.args if isinstance(node, ast.Call) else node.elts
        for before, part in pairwise(parts):
            if isinstance(before, ast.Attribute) and VERDICT.fullmatch(ast.unparse(before)):
                yield part


def given_by(sources):
    nodes = [node for source in sources for node in ast.walk(ast.parse(source))]
    parameters = signatures(nodes)
    return {word for node in nodes for it in places(node, parameters) for word in words_in(it)}


@pytest.mark.parametrize(
    ("service", "samples"),
    [
        ("hub", {"too_late", "radio_busy", "offer_expired", "broker_unreachable", "no_report"}),
        ("liveness", {"hub_not_heard", "connector_no_reply", "budget_exhausted"}),
        ("routines", {"hub_lost", "not_permitted", "hub_changed"}),
        ("connector", {"no_speech_engine", "home_assistant_down"}),
    ],
)
def test_every_reason_in_the_source_has_its_sentence(service, samples):
    given = given_by(path.read_text() for path in (SERVICES / service).rglob("*.py"))
    assert samples <= given, "the search for reasons has stopped finding them"
    assert sorted(word for word in given if not reasons.is_known(word)) == []


def test_an_outcome_without_a_reason_stands_for_one():
    assert all(reasons.is_known(it) for it in ReadOutcome if it is not ReadOutcome.STATE)


@pytest.mark.parametrize("reason", NotExecutable)
def test_a_routine_that_cannot_run_is_named_in_a_sentence_of_its_own(reason):
    sentence = reasons.explain_routine(reason, "{Good} night")
    assert "{Good} night" in sentence
    assert not sentence.startswith("{Good} night:")


def test_one_word_can_blame_a_thing_or_the_hub():
    assert reasons.explain("no_answer", "Lamp").startswith("Lamp did not answer")
    assert reasons.explain_run("no_answer").startswith("The hub did not answer")
    assert reasons.explain_run("jammed") is None
    assert reasons.explain("interrupted", "Lamp") == reasons.explain_run("interrupted")


def test_a_connectors_own_reason_is_passed_on_as_words():
    assert reasons.explain("out_of_{beans}", "Kettle") == "Kettle: out of {beans}."
