"""Compile a chat template to Python that calls a `Runtime`, with Jinja's own parser and rules of scope."""

from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from types import CodeType
from typing import Any

from jinja2 import Environment, TemplateSyntaxError, nodes
from jinja2.compiler import CodeGenerator, Frame
from jinja2.ext import Extension, loopcontrols
from jinja2.idtracking import VAR_LOAD_RESOLVE
from jinja2.parser import Parser
from jinja2.visitor import NodeTransformer

from textembed.chat._runtime import LOOP_FIELDS
from textembed.chat._traced import GENERATION_END, GENERATION_START, LOOP_END, LOOP_START, TEMPLATE, traced  # type: ignore[attr-defined]
from textembed.chat.limits import LONGEST_TEMPLATE, MOST_VARIABLES, LimitError
from textembed.errors import UsageError

_INLINE_TESTS = {
    "defined": ("(not isinstance(", ", Undefined))"),
    "undefined": ("isinstance(", ", Undefined)"),
    "string": ("isinstance(", ", str)"),
    "mapping": ("isinstance(", ", dict)"),
    "boolean": ("isinstance(", ", bool)"),
    "none": ("(identity(", ") is None)"),
    "true": ("(identity(", ") is True)"),
    "false": ("(identity(", ") is False)"),
}
_UNSUPPORTED = (nodes.Block, nodes.Extends, nodes.Include, nodes.Import, nodes.FromImport, nodes.EvalContextModifier)
_MARKS = {
    name: traced("", source)
    for name, source in [
        ("loop_start", LOOP_START),
        ("loop_end", LOOP_END),
        ("generation_start", GENERATION_START),
        ("generation_end", GENERATION_END),
    ]
}


@dataclass(frozen=True)
class Program:
    """`code` defines the generator `root(context)`, and needs `constants` among its globals."""

    code: CodeType
    constants: dict[str, Any]
    has_generation_tags: bool
    # Whether `loop` is used for more than its simple fields.
    needs_full_loop: bool
    # The names that it may take from outside: variables, and functions such as `range`.
    names_read: frozenset[str]


@lru_cache(maxsize=32)
def compile_template(source: str) -> Program:
    if len(source) > LONGEST_TEMPLATE:
        raise LimitError(f"is longer than the limit of {LONGEST_TEMPLATE:,} characters")
    environment = Environment(
        trim_blocks=True, lstrip_blocks=True, extensions=[_GenerationTags, loopcontrols], optimized=False
    )
    # The sandbox's versions are plain functions, which are given no context by the caller.
    environment.filters = dict.fromkeys(environment.filters, len)
    del environment.filters["urlize"]  # its regular expressions can take any time
    environment.tests = dict.fromkeys(environment.tests, len)
    try:
        tree = environment.parse(source)
        for node in tree.find_all(_UNSUPPORTED):
            raise TemplateSyntaxError("blocks, other files and autoescape are not supported", node.lineno)
        for reference in tree.find_all(nodes.NSRef):
            if reference.attr.startswith("_"):
                raise TemplateSyntaxError("a namespace's attribute may not start with '_'", reference.lineno)
        # Jinja takes time for each variable in each branch.
        if len(_assigned_in(tree)) > MOST_VARIABLES:
            raise LimitError(f"has more than the limit of {MOST_VARIABLES} variables")
        has_tags = tree.find(nodes.EnvironmentAttribute) is not None
        uses = sum(name.name == "loop" for name in tree.find_all(nodes.Name))
        simple_uses = sum(
            _is_name(use.node, "loop") and use.attr in LOOP_FIELDS for use in tree.find_all(nodes.Getattr)
        )
        generator = _Generator(environment, None, None, optimized=False)
        generator.constants, generator.names_read = {}, set()
        generator.visit(_LoopMarker().visit(tree).set_environment(environment))
        # The first line imports Jinja's helpers; the sandbox supplies them, and replaces some.
        python = generator.stream.getvalue().partition("\n")[2]  # type: ignore[attr-defined]
        code = compile(python, "<chat template>", "exec")
    except TemplateSyntaxError as error:
        raise UsageError(f"the chat template is not valid, at line {error.lineno}: {error.message}") from None
    except LimitError:
        raise
    except (RecursionError, MemoryError, SyntaxError, ValueError) as error:
        raise UsageError(f"the chat template cannot be compiled: {error}") from None
    constants = {name: traced(text, TEMPLATE) for text, name in generator.constants.items()}
    return Program(code, constants | _MARKS, has_tags, uses != simple_uses, frozenset(generator.names_read))


def _is_name(node: nodes.Node, name: str) -> bool:
    return isinstance(node, nodes.Name) and node.name == name


def _is_key(name: object) -> bool:
    return isinstance(name, str) and not name.startswith("_") and not hasattr(dict, name)


def _output(node: nodes.Expr) -> nodes.Output:
    return nodes.Output([node], lineno=0)


def _helper(name: str, *arguments: nodes.Expr) -> nodes.Call:
    """A call of ours. A template has no way to write an EnvironmentAttribute itself."""
    return nodes.Call(nodes.EnvironmentAttribute(name), list(arguments), [], None, None, lineno=0)


class _GenerationTags(Extension):
    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        start, end = (_output(nodes.EnvironmentAttribute(f"generation_{edge}")) for edge in ("start", "end"))
        return nodes.Scope([start, *body, end], lineno=line)


class _LoopMarker(NodeTransformer):
    """Makes each loop count its rounds, and write a mark for each if it writes anything."""

    def visit_For(self, loop: nodes.For) -> nodes.Node | list[nodes.Node]:
        self.generic_visit(loop)
        if loop.test:
            loop.test = nodes.Or(_helper("step"), loop.test, lineno=loop.lineno)
        outputs = sum(len(output.nodes) for output in loop.find_all(nodes.Output))
        start, end = nodes.EnvironmentAttribute("loop_start"), nodes.EnvironmentAttribute("loop_end")
        this_round = self._round(loop, nodes.Const(outputs + 1))
        if outputs:
            loop.body.insert(0, _output(this_round))
            return [_output(start), loop, _output(end)]
        variables = _gathering_variables(loop)

        def mark_each(mark: nodes.Expr) -> list[nodes.Node]:
            calls = (
                _helper("mark_in", nodes.Name(name, "load"), nodes.Const(field), mark) for name, field in variables
            )
            return [nodes.ExprStmt(call, lineno=loop.lineno) for call in calls]

        loop.body[:0] = mark_each(this_round) or [nodes.ExprStmt(_helper("step"), lineno=loop.lineno)]
        return [*mark_each(start), loop, *mark_each(end)]

    def _round(self, loop: nodes.For, outputs: nodes.Const) -> nodes.Call:
        if not isinstance(loop.target, nodes.Name):
            return _helper("round", nodes.Const(None), outputs)
        item = nodes.Name(loop.target.name, "load")
        assigned = _assigned_in(loop)
        for lookup in loop.find_all(nodes.Getitem):
            items = lookup.node
            if _is_name(lookup.arg, item.name) and isinstance(items, nodes.Name) and items.name not in assigned:
                return _helper("round_at", nodes.Name(items.name, "load"), item, outputs)
        return _helper("round", item, outputs)


def _gathering_variables(loop: nodes.For) -> list[tuple[str, str]]:
    """Each `ns.text` that the loop only ever adds to, as in `set ns.text = ns.text + more`."""

    def variable(node: nodes.Node) -> tuple[str, str] | None:
        if isinstance(node, nodes.NSRef):
            return node.name, node.attr
        is_field = isinstance(node, nodes.Getattr) and isinstance(node.node, nodes.Name)
        return (node.node.name, node.attr) if is_field else None  # type: ignore[attr-defined]

    additions: Counter[Any] = Counter()
    for assignment in loop.find_all(nodes.Assign):
        first = assignment.node
        while isinstance(first, nodes.Add | nodes.Concat):
            first = first.left if isinstance(first, nodes.Add) else first.nodes[0]
        if isinstance(assignment.target, nodes.NSRef) and variable(first) == variable(assignment.target):
            additions[variable(first)] += 2
    uses = Counter(map(variable, loop.find_all((nodes.NSRef, nodes.Getattr))))
    assigned = _assigned_in(loop)
    return [each for each, count in additions.items() if uses[each] == count and each[0] not in assigned]


def _assigned_in(node: nodes.Node) -> set[str]:
    names = {name.name for name in node.find_all(nodes.Name) if name.ctx != "load"}
    return names | {macro.name for macro in node.find_all(nodes.Macro)}


class _Generator(CodeGenerator):
    """Nothing is worked out while compiling, as Jinja would with constants: no limit is in force yet."""

    constants: dict[str, str]
    names_read: set[str]

    def enter_frame(self, frame: Frame) -> None:
        super().enter_frame(frame)
        self.names_read.update(name for how, name in frame.symbols.loads.values() if name and how == VAR_LOAD_RESOLVE)

    def _write_call(self, function: str, frame: Frame, *arguments: nodes.Node | str | None) -> None:
        self.write(f"{function}(")
        for argument in arguments:
            if isinstance(argument, nodes.Node):
                self.visit(argument, frame)
            else:
                self.write(repr(argument))
            self.write(", ")
        self.write(")")

    def write_commons(self) -> None:
        self.writeline("if 0: yield None")

    def pop_assign_tracking(self, frame: Frame) -> None:
        """Variables are not exported, since no other template can import this one."""
        self._assign_stack.pop()

    def visit_Output(self, node: nodes.Output, frame: Frame) -> None:
        for child in node.nodes:
            self.start_write(frame, node)
            self.visit(child, frame)
            self.end_write(frame)

    def visit_Const(self, node: nodes.Const, frame: Frame) -> None:
        if isinstance(node.value, str):
            self.write(self.constants.setdefault(node.value, f"text_{len(self.constants)}"))
        else:
            super().visit_Const(node, frame)

    def visit_TemplateData(self, node: nodes.TemplateData, frame: Frame) -> None:
        self.visit_Const(nodes.Const(node.data), frame)

    def visit_EnvironmentAttribute(self, node: nodes.EnvironmentAttribute, frame: Frame) -> None:
        self.write(node.name)

    def _visit_collection(self, node: Any, frame: Frame) -> None:
        is_made = getattr(node, "ctx", "load") == "load" and not all(
            isinstance(each, nodes.Const) for each in node.items
        )
        self.write("made(" * is_made)
        getattr(CodeGenerator, f"visit_{type(node).__name__}")(self, node, frame)
        self.write(")" * is_made)

    visit_List = visit_Tuple = visit_Dict = _visit_collection

    def visit_Add(self, node: nodes.BinExpr, frame: Frame) -> None:
        operands = [node.right]
        while isinstance(node.left, nodes.Add):
            node = node.left
            operands.append(node.right)
        self._write_call("add", frame, node.left, *reversed(operands))

    def _visit_growing(self, node: nodes.BinExpr, frame: Frame) -> None:
        self._write_call("operate", frame, node.operator, node.left, node.right)

    visit_Mul = visit_Pow = visit_Mod = _visit_growing

    def visit_Sub(self, node: nodes.BinExpr, frame: Frame) -> None:
        if isinstance(node.right, nodes.Const):
            super().visit_Sub(node, frame)
        else:
            self._visit_growing(node, frame)

    def visit_Compare(self, node: nodes.Compare, frame: Frame) -> None:
        """Any but a test for a constant may take as long as its values are large."""
        is_quick = all(each.op in ("eq", "ne") and isinstance(each.expr, nodes.Const) for each in node.ops)
        self.write("(" if is_quick else "(step() or ")
        super().visit_Compare(node, frame)
        self.write(")")

    def visit_Getattr(self, node: nodes.Getattr, frame: Frame) -> None:
        self._write_call("attribute" if _is_key(node.attr) else "environment.getattr", frame, node.node, node.attr)

    def visit_Getitem(self, node: nodes.Getitem, frame: Frame) -> None:
        if isinstance(node.arg, nodes.Slice):
            self._write_call("slice", frame, node.node, node.arg.start, node.arg.stop, node.arg.step)
        elif isinstance(node.arg, nodes.Const) and _is_key(node.arg.value):
            self._write_call("key", frame, node.node, node.arg.value)
        else:
            self._write_call("item", frame, node.node, node.arg)

    def visit_Test(self, node: nodes.Test, frame: Frame) -> None:
        if node.name not in _INLINE_TESTS or any(node.iter_child_nodes(exclude=("node",))):
            super().visit_Test(node, frame)
            return
        before, after = _INLINE_TESTS[node.name]
        self.write(before)
        self.visit(node.node, frame)
        self.write(after)

    def visit_Call(self, node: nodes.Call, frame: Frame, forward_caller: bool = False) -> None:
        if isinstance(node.node, nodes.EnvironmentAttribute):
            self._write_call(node.node.name, frame, *node.args)
            return
        if isinstance(node.node, nodes.Getattr):
            self.write("method(")
            self.visit(node.node.node, frame)
            self.write(f", {node.node.attr!r}")
        else:
            self.write("call(")
            self.visit(node.node, frame)
        self.signature(node, frame, {"caller": "caller"} if forward_caller else None)
        self.write(")")
