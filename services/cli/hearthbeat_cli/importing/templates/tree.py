"""Going through the tree that Jinja's parser makes of a template."""

from collections.abc import Iterable
from functools import lru_cache

from jinja2 import Environment, TemplateSyntaxError, nodes

from hearthbeat_cli.importing.draft import RoutineDraft
from hearthbeat_cli.importing.faults import Unsupported
from hearthbeat_cli.importing.readings import ValueKind
from hearthbeat_cli.importing.templates import entities, times
from hearthbeat_cli.importing.templates.functions import TemplateCall, used
from hearthbeat_cli.importing.templates.operators import arithmetic, compared, members_of
from hearthbeat_cli.importing.templates.parts import part_of, whole
from hearthbeat_cli.importing.templates.values import (
    FALSE,
    NONE,
    TRUE,
    UNDEFINED,
    Code,
    Const,
    Items,
    Level,
    Moment,
    Object,
    Record,
    Text,
    Value,
    both,
    choice,
    code,
    either,
    is_boolean,
    listed,
    negated,
    settled,
    truth,
    worked,
)
from hearthbeat_model.jinja.expressions import UseKind

_MOST_NODES = 20_000
_COMPARISONS = {
    "eq": "==", "ne": "!=", "lt": "<", "lteq": "<=", "gt": ">", "gteq": ">=", "in": "in",
    "notin": "not in",
}  # fmt: skip
_CONSTANTS = {"pi": 3.141592653589793, "e": 2.718281828459045, "tau": 6.283185307179586}

Scope = dict[str, Value]


@lru_cache(maxsize=1024)
def _parsed(source: str) -> nodes.Template:
    try:
        return Environment(extensions=["jinja2.ext.loopcontrols", "jinja2.ext.do"]).parse(source)
    except TemplateSyntaxError as error:
        raise Unsupported(f"Jinja cannot read a template: {error.message}.") from None


def output_of(draft: RoutineDraft, source: str) -> Text:
    return _Walk(draft).block(_parsed(source).body, {})


class _Walk:
    def __init__(self, draft: RoutineDraft) -> None:
        self._draft = draft
        self._left = _MOST_NODES
        self._macros: dict[str, nodes.Macro] = {}

    def block(self, body: Iterable[nodes.Node], names: Scope) -> Text:
        pieces: list[Value] = []
        for node in body:
            match node:
                case nodes.Output():
                    pieces += [self._printed(it, names) for it in node.nodes]
                case nodes.If():
                    pieces.append(self._if([node, *node.elif_], node.else_, names))
                case nodes.For(recursive=False, else_=[]):
                    pieces += self._for(node, names)
                case nodes.Assign():
                    self._assign(node.target, self._value(node.node, names), names)
                case nodes.Macro():
                    self._macros[node.name] = node
                case nodes.AssignBlock(filter=None):
                    self._assign(node.target, self.block(node.body, dict(names)), names)
                case _:
                    tag = type(node).__name__.lower()
                    raise Unsupported(f"A template has a statement with no match here: {tag}.")
        flat = (it for piece in pieces for it in (piece.pieces if type(piece) is Text else [piece]))
        return Text(tuple(flat))

    def _printed(self, node: nodes.Expr, names: Scope) -> Value:
        if isinstance(value := self._value(node, names), Moment):
            if not value.part:
                self._draft.changed("A moment is printed to the second, and without its zone.")
            return times.printed(value)
        return value

    def _if(self, branches: list[nodes.If], otherwise: list[nodes.Node], names: Scope) -> Value:
        if not branches:
            return self.block(otherwise, names)
        test, first = truth(self._value(branches[0].test, names)), branches[0].body
        if isinstance(test, Const):
            return (
                self.block(first, names) if test.value else self._if(branches[1:], otherwise, names)
            )
        own = dict(names)
        then, rest = self.block(first, own), self._if(branches[1:], otherwise, names)
        self._merge(test, own, names)
        return choice(test, then, rest)

    def _merge(self, test: Value, own: Scope, names: Scope) -> None:
        for name in {**own, **names}:
            then, otherwise = (it.get(name) or self._outer(name) for it in (own, names))
            if isinstance(then, Record) and isinstance(otherwise, Record):
                before = otherwise.parts
                parts = {
                    k: choice(test, v, before.get(k, UNDEFINED)) for k, v in then.parts.items()
                }
                names[name] = Record({**before, **parts})
            else:
                names[name] = choice(test, then, otherwise)

    def _for(self, node: nodes.For, names: Scope) -> list[Value]:
        whole(over := self._value(node.iter, names))
        if not isinstance(over, Items | Const):
            code(over)
            raise Unsupported("A template loops over a list that only the run knows.")
        members, pieces = members_of(over).members, []
        is_fixed = node.test is None and all(test == TRUE for test, _ in members)
        for index, (test, item) in enumerate(members):
            own = dict(names)
            self._assign(node.target, item, own)
            counts = {"index": index + 1, "index0": index, "length": len(members)}
            loop = counts | {"first": index == 0, "last": index == len(members) - 1}
            own["loop"] = Const(loop) if is_fixed else _NO_LOOP
            test = both(test, self._value(node.test, own) if node.test else TRUE)
            if test != FALSE:
                pieces.append(choice(test, self.block(node.body, own), Text(())))
                kept = {k: own[k] if isinstance(v, Record) else v for k, v in names.items()}
                self._merge(test, kept, names)
        return pieces

    def _assign(self, target: nodes.Node, value: Value, names: Scope) -> None:
        match target:
            case nodes.Name():
                names[target.name] = value
            case nodes.NSRef() if isinstance(space := names.get(target.name), Record):
                names[target.name] = Record({**space.parts, target.attr: value})
            case nodes.Tuple():
                for index, each in enumerate(target.items):
                    self._assign(each, part_of(self._draft, value, Const(index)), names)
            case _:
                raise Unsupported("A template sets a part of what is not a namespace.")

    def _outer(self, name: str) -> Value:
        if binding := self._draft.scope.get(name):
            if binding.fault:
                raise binding.fault
            self._draft.notes.extend(binding.notes)
            return binding.value
        if name == "context":
            return Object(name, self._of_the_context)
        if name == "states":
            return entities.all_states(self._draft)
        return Const(_CONSTANTS[name]) if name in _CONSTANTS else UNDEFINED

    def _of_the_context(self, name: str) -> Value:
        if name != "id":
            raise Unsupported(f"A template reads context.{name}, which tells who made a change.")
        self._draft.changed(
            "context.id is the same for each run, so an old notification's answer counts."
        )
        return Const(self._draft.inside[0].replace(".", "_"))

    def _value(self, node: nodes.Node, names: Scope) -> Value:
        draft = self._draft
        self._left -= 1
        if self._left < 0:
            raise Unsupported("A template is too much work.")

        def of(inner: nodes.Node) -> Value:
            return self._value(inner, names)

        match node:
            case nodes.Const():
                return Const(node.value)
            case nodes.TemplateData():
                return Const(node.data)
            case nodes.Name():
                return names.get(node.name) or self._outer(node.name)
            case nodes.List() | nodes.Tuple():
                return listed(*map(of, node.items))
            case nodes.Dict():
                keys = [of(pair.key) for pair in node.items]
                if not all(isinstance(it, Const) for it in keys):
                    raise Unsupported("A template has a mapping whose keys only the run knows.")
                pairs = zip(keys, node.items, strict=True)
                return Record({k.value: of(it.value) for k, it in pairs if isinstance(k, Const)})
            case nodes.Getattr():
                return part_of(draft, of(node.node), Const(node.attr))
            case nodes.Getitem(arg=nodes.Slice() as cut):
                ends = (of(it) if it else NONE for it in (cut.start, cut.stop, cut.step))
                return worked(_sliced, of(node.node), *ends)
            case nodes.Getitem():
                return part_of(draft, of(node.node), of(node.arg))
            case nodes.CondExpr():
                test = truth(of(node.test))
                then = of(node.expr1) if test != FALSE else UNDEFINED
                return choice(
                    test, then, of(node.expr2) if node.expr2 and test != TRUE else UNDEFINED
                )
            case nodes.And() | nodes.Or():
                return self._logic(node, names)
            case nodes.Not():
                return negated(of(node.node))
            case nodes.Neg():
                return arithmetic(Const(0), "-", of(node.node))
            case nodes.Pos():
                return of(node.node)
            case nodes.BinExpr():
                return arithmetic(of(node.left), node.operator, of(node.right))
            case nodes.Concat():
                joined, *more = (self._printed(it, names) for it in node.nodes)
                for each in more:
                    joined = arithmetic(joined, "~", each)
                return joined
            case nodes.Compare():
                sides = [of(node.expr), *(of(it.expr) for it in node.ops)]
                signs = enumerate(_COMPARISONS[it.op] for it in node.ops)
                return both(
                    *(compared(draft, sides[at], sign, sides[at + 1]) for at, sign in signs)
                )
            case nodes.Call(node=nodes.Name(name=name)) if name in self._macros:
                return self._called(self._macros[name], self._use(node, names), names)
            case nodes.Filter() | nodes.Test() | nodes.Call():
                return used(draft, self._use(node, names))
        raise Unsupported(f"A template has an expression with no match: {type(node).__name__}.")

    def _called(self, macro: nodes.Macro, use: TemplateCall, names: Scope) -> Text:
        keys = [it.name for it in macro.args]
        defaults = (self._value(it, names) for it in reversed(macro.defaults))
        own = names | dict.fromkeys(keys, UNDEFINED) | dict(zip(keys[::-1], defaults, strict=False))
        return self.block(
            macro.body, own | dict(zip(keys, use.arguments, strict=False)) | dict(use.named)
        )

    def _logic(self, node: nodes.And | nodes.Or, names: Scope) -> Value:
        """Translate `and` or `or`, which gives one of its sides, and not always a boolean."""
        left, is_and = self._value(node.left, names), isinstance(node, nodes.And)
        if truth(left) == Const(not is_and):
            return left
        right = self._value(node.right, names)
        if is_boolean(left) and is_boolean(right):
            return both(left, right) if is_and else either(left, right)
        if isinstance(left, Code) and isinstance(right := settled(right), Code | Const):
            level = Level.AND if is_and else Level.OR
            return Code(f"{left.at(level)} {node.operator} {code(right).at(level)}", level=level)
        return choice(left, right, left) if is_and else choice(left, left, right)

    def _use(self, node: nodes.Filter | nodes.Test | nodes.Call, names: Scope) -> TemplateCall:
        if node.dyn_args or node.dyn_kwargs:
            raise Unsupported("A template passes arguments with * or **.")
        subject: nodes.Node | None
        match node:
            case nodes.Filter() | nodes.Test():
                role = UseKind.FILTER if isinstance(node, nodes.Filter) else UseKind.TEST
                name, subject = node.name, node.node
            case nodes.Call(node=nodes.Getattr() as method):
                role, name, subject = UseKind.METHOD, method.attr, method.node
            case nodes.Call(node=nodes.Name() as function):
                role, name, subject = UseKind.FUNCTION, function.name, None
            case _:
                raise Unsupported("A template calls what is not a function.")
        arguments = [self._value(it, names) for it in (subject, *node.args) if it is not None]
        named = {str(it.key): self._value(it.value, names) for it in node.kwargs}
        return TemplateCall(role, name, arguments, named)


def _sliced(value: Value, *ends: Value) -> Code:
    subject = code(value)
    inside = ":".join("" if it == NONE else code(it).text for it in ends).removesuffix(":")
    kind = ValueKind.TEXT if subject.kind is ValueKind.TEXT else ValueKind.ANY
    return Code(f"{subject.at(Level.ATOM)}[{inside}]", kind)


def _no_loop(name: str) -> Value:
    raise Unsupported(f"A template reads loop.{name} in a loop whose length only the run knows.")


_NO_LOOP = Object("loop", _no_loop)
