"""A chat template is a program that comes with a model, so it runs in a sandbox."""

from __future__ import annotations

import datetime
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from typing import TYPE_CHECKING, Any, NoReturn

from jinja2 import TemplateError, nodes
from jinja2.exceptions import SecurityError
from jinja2.ext import Extension, loopcontrols
from jinja2.sandbox import ImmutableSandboxedEnvironment

if TYPE_CHECKING:
    from jinja2.parser import Parser
    from jinja2.runtime import Context

_MOST_STEPS = 1_000_000
_LARGEST = 1 << 24


class _GenerationTag(Extension):
    """`{% generation %}` marks replies for training, and changes no text."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> list[nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


def _raise_exception(message: str) -> NoReturn:
    raise TemplateError(message)


def _to_json(value: object, ensure_ascii: bool = False, **layout: Any) -> str:  # noqa: ANN401
    return json.dumps(value, ensure_ascii=ensure_ascii, **layout)


def _size_of(operator: str, left: object, right: object) -> int:
    """About that of the result, in elements or in bits."""
    if isinstance(left, int) and isinstance(right, int):
        bits = (
            left.bit_length() * right
            if operator == "**"
            else left.bit_length() + right.bit_length()
        )
        return bits << 10  # Long arithmetic is slow.
    sizes = [
        len(x) if isinstance(x, Sized) else x if isinstance(x, int) else 0 for x in (left, right)
    ]
    return sum(sizes) if operator == "+" else sizes[0] * sizes[1]


class _Sandbox(ImmutableSandboxedEnvironment):
    """Has what templates expect. Jinja keeps Python from them, and this endless work."""

    intercepted_binops = frozenset(["+", "*", "**"])

    def __init__(self) -> None:
        super().__init__(
            trim_blocks=True, lstrip_blocks=True, extensions=[loopcontrols, _GenerationTag]
        )
        self.steps = 0
        self.filters.update(tojson=_to_json, counted=self._counted)
        self.globals.update(
            raise_exception=_raise_exception,
            strftime_now=lambda layout: datetime.datetime.now().strftime(layout),
        )

    def parse_counting(self, source: str) -> nodes.Template:
        tree = self.parse(source)
        for loop in list(tree.find_all(nodes.For)):
            loop.iter = nodes.Filter(loop.iter, "counted", [], [], None, None, lineno=loop.lineno)
        tree.set_environment(self)
        return tree

    def call(self, context: Context, callee: Any, /, *args: Any, **named: Any) -> Any:  # noqa: ANN401
        self._step()
        return super().call(context, callee, *args, **named)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:  # noqa: ANN401
        if _size_of(operator, left, right) > _LARGEST:
            raise SecurityError(f"the result of {operator} is too large")
        return super().call_binop(context, operator, left, right)

    def _counted(self, items: Iterable[object]) -> Iterator[object]:
        for item in items:
            self._step()
            yield item

    def _step(self) -> None:
        self.steps += 1
        if self.steps > _MOST_STEPS:
            raise SecurityError(f"it takes more than {_MOST_STEPS} steps")


class ChatTemplate:
    def __init__(self, source: str, special_tokens: Mapping[str, str]) -> None:
        self._sandbox = _Sandbox()
        self._special_tokens = special_tokens
        try:
            self._template = self._sandbox.from_string(self._sandbox.parse_counting(source))
        except (TemplateError, RecursionError, SyntaxError) as error:
            raise ValueError(f"the chat template is not valid: {error}") from None

    def render(self, messages: Sequence[Mapping[str, str]]) -> str:
        """The prompt for the next reply."""
        self._sandbox.steps = 0
        try:
            prompt = self._template.render(
                self._special_tokens,
                messages=messages,
                add_generation_prompt=True,
                tools=None,
                documents=None,
            )
        except Exception as error:  # Its code can raise anything.
            raise ValueError(f"the chat template failed: {error}") from None
        if not prompt.strip():
            raise ValueError("the chat template gives an empty prompt")
        return prompt
