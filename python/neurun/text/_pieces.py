"""Text from tokens as they come."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Sequence

    from neurun.text._tokenizers import Tokenizer

_BROKEN = "\N{REPLACEMENT CHARACTER}"


class Detokenizer:
    """A token may be a part of a character, and its leading space depends on what came before.

    So new tokens are decoded behind the last ones, whose text is then cut off.
    """

    def __init__(self, tokenizer: Tokenizer, prompt: Sequence[int]) -> None:
        self._decode = tokenizer.decode
        self._waiting: list[int] = []
        # Back to the start of a character, which has up to four bytes.
        tails = [list(prompt[-count:]) for count in range(1, 5)]
        self._before = next((t for t in tails if not self._decode(t).startswith(_BROKEN)), [])

    def add(self, token: int) -> str:
        self._waiting.append(token)
        text = self.rest()
        if not text or text.endswith(_BROKEN):
            return ""
        self._before, self._waiting = self._waiting, []
        return text

    def rest(self) -> str:
        """The text that add() has held back."""
        return self._decode(self._before + self._waiting)[len(self._decode(self._before)) :]


class StopStrings:
    """Ends a text before the first of some strings. What may be the start of one is held back."""

    def __init__(self, strings: Sequence[str]) -> None:
        if not all(isinstance(each, str) and each for each in strings):
            raise ValueError(f"stop must be strings that are not empty, not {strings!r}")
        self._strings = strings
        self.held = ""
        self.is_found = False

    def add(self, piece: str) -> str:
        text, self.held = self.held + piece, ""
        if starts := [start for each in self._strings if (start := text.find(each)) >= 0]:
            self.is_found = True
            return text[: min(starts)]
        for start in range(len(text) if self._strings else 0):
            if any(each.startswith(text[start:]) for each in self._strings):
                text, self.held = text[:start], text[start:]
                break
        return text
