"""Chat with a language model. /reset starts again, Ctrl-C ends a reply and Ctrl-D the chat."""

from __future__ import annotations

import argparse
import contextlib
import io
import re
import signal
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from neurun.text import Generation

#: Control characters but for tab and newline, and those that turn a line around.
_COMMANDING = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_SETTINGS = ("temperature", "top_p", "top_k", "seed", "max_new_tokens", "stop")
_ENDINGS = {"length": ", cut at --max-new-tokens", "context": ", cut at --max-tokens"}


def _harmless(text: str) -> str:
    """A model's text must not command the terminal."""
    return _COMMANDING.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r", ""))


def _tell(text: object) -> None:
    print(_harmless(str(text)), file=sys.stderr)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("neurun-chat", description=__doc__)
    add = parser.add_argument
    add(
        "model",
        help="a folder from ONNX Runtime GenAI or optimum, or a .onnx, .tflite or .litertlm",
    )
    add("prompt", nargs="?", help="answer this and exit; otherwise each line of input is a message")
    add("--tokenizer", metavar="FOLDER", help="has tokenizer.json, if that is not with the model")
    add("--system", metavar="TEXT", help="the system message")
    add("--raw", action="store_true", help="continue the text, without the chat template")
    add("--temperature", metavar="T", type=float, default=0.7, help="0 is greedy (default: 0.7)")
    add("--top-p", metavar="P", type=float, default=0.9, help="1 is no limit (default: 0.9)")
    add("--top-k", metavar="N", type=int, default=0, help="0 is no limit (default: 0)")
    add("--seed", metavar="N", type=int, help="makes replies repeat")
    add("--stop", metavar="TEXT", action="append", default=[], help="end a reply before this")
    add("--max-new-tokens", metavar="N", type=int, help="the longest reply")
    add("--max-tokens", metavar="N", type=int, help="the size of the context")
    add("--threads", metavar="N", type=int, help="default: the usable cores")
    return parser


def _lines() -> Iterator[str]:
    is_typed = sys.stdin.isatty()
    if is_typed:
        with contextlib.suppress(ImportError):
            import readline  # noqa: F401
    with contextlib.suppress(EOFError):
        while True:
            if line := input("> " if is_typed else "").lstrip("\ufeff").strip():
                yield line
    if is_typed:
        print()


def _figures(generation: Generation) -> str:
    figures = f"{len(generation.tokens)} tokens"
    if generation.tokens_per_second:
        figures += f" at {generation.tokens_per_second:.1f} tokens/s"
    figures += _ENDINGS.get(generation.ended_by or "", "")
    if generation.prompt_seconds:
        rate = generation.prompt_tokens / generation.prompt_seconds
        figures += f"; prompt: {generation.prompt_tokens} tokens at {rate:.0f} tokens/s"
    return f"[{figures}]"


def _show(generation: Generation) -> None:
    try:
        for piece in generation:
            print(_harmless(piece), end="", flush=True)
    finally:
        print(flush=True)
        _tell(_figures(generation))


class _Chat:
    def __init__(self, arguments: argparse.Namespace) -> None:
        from neurun.text import TextModel

        self._settings: dict[str, Any] = {name: getattr(arguments, name) for name in _SETTINGS}
        self._model = model = TextModel(
            arguments.model, arguments.tokenizer, arguments.max_tokens, threads=arguments.threads
        )
        model.generate([0], **self._settings)  # Checks them before anyone types.
        is_raw = arguments.raw or not model.can_chat
        if is_raw and arguments.system is not None:
            raise ValueError("--system needs a chat template, and does not go with --raw")
        if is_raw and not arguments.raw:
            _tell("[the model has no chat template, so it continues what you write]")
        self._conversation = None if is_raw else model.chat(arguments.system)

    def answer(self, message: str) -> None:
        if self._conversation is None:
            _show(self._model.generate(message, **self._settings))
            return
        before = self._conversation.forgotten
        reply = self._conversation.reply(message, **self._settings)
        if dropped := self._conversation.forgotten - before:
            _tell(f"[the context is full: the {dropped} oldest messages are forgotten]")
        _show(reply)

    def converse(self) -> None:
        for line in _lines():
            try:
                if line != "/reset":
                    self.answer(line)
                elif self._conversation is not None:
                    self._conversation.reset()
            except (ValueError, KeyboardInterrupt) as error:
                if not sys.stdin.isatty():
                    raise
                _tell(f"[{str(error) or 'interrupted'}]")


def main() -> int:
    arguments = _parser().parse_intermixed_args()
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    for stream in (sys.stdin, sys.stdout):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        chat = _Chat(arguments)
        if arguments.prompt is None:
            chat.converse()
        else:
            chat.answer(arguments.prompt)
    except (ImportError, OSError, RuntimeError, ValueError) as error:
        _tell(f"neurun-chat: {error}")
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0


if __name__ == "__main__":
    sys.exit(main())
