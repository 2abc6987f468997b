"""The two kinds of tokenizer file, behind one interface."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, Protocol


class Tokenizer(Protocol):
    """It neither pads nor truncates."""

    def encode(self, text: str, add_special_tokens: bool = True) -> list[int]:
        """The special tokens are those around a text. Those inside it are always recognised."""

    def decode(self, tokens: Sequence[int]) -> str:
        """Special and unknown tokens are left out."""

    def token_to_id(self, token: str) -> int | None: ...

    def id_to_token(self, token: int) -> str | None: ...


def _as_unicode(text: str) -> str:
    """Python keeps undecoded bytes of arguments and file names as surrogates."""
    return text.encode(errors="replace").decode()


class HuggingFaceTokenizer:
    """From a tokenizer.json."""

    def __init__(self, description: str) -> None:
        import tokenizers

        inner: Any = tokenizers.Tokenizer.from_str(description)
        # Files keep these two from training, and a prompt would silently lose its end.
        if hasattr(inner, "compile"):  # From version 1 of the package.
            inner.padding = inner.truncation = None
            inner = inner.compile()
        else:
            inner.no_padding()
            inner.no_truncation()
        self._inner = inner

    def encode(self, text: str, add_special_tokens: bool = True) -> list[int]:
        return list(
            self._inner.encode(_as_unicode(text), add_special_tokens=add_special_tokens).ids
        )

    def decode(self, tokens: Sequence[int]) -> str:
        known = [token for token in tokens if self.id_to_token(token) is not None]
        return str(self._inner.decode(known, skip_special_tokens=True))

    def token_to_id(self, token: str) -> int | None:
        found: int | None = self._inner.token_to_id(_as_unicode(token))
        return found

    def id_to_token(self, token: int) -> str | None:
        found: str | None = self._inner.id_to_token(token) if 0 <= token < 2**32 else None
        return found


class SentencePieceTokenizer:
    """From a tokenizer.model."""

    def __init__(self, content: bytes) -> None:
        import sentencepiece

        inner: Any = sentencepiece.SentencePieceProcessor()
        inner.LoadFromSerializedProto(content)
        self._inner, self._size = inner, inner.GetPieceSize()
        # SentencePiece would spell these out, and chat templates write them as text.
        self._controls = {inner.IdToPiece(i): i for i in range(self._size) if inner.IsControl(i)}
        names = sorted(map(re.escape, self._controls), key=len, reverse=True)
        self._control = re.compile(f"({'|'.join(names) or '(?!)'})")

    def encode(self, text: str, add_special_tokens: bool = True) -> list[int]:
        start = self._inner.bos_id()
        tokens = [start] if add_special_tokens and start >= 0 else []
        for part in self._control.split(_as_unicode(text)):
            tokens += [self._controls[part]] if part in self._controls else self._inner.Encode(part)
        return tokens

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self._inner.Decode([int(t) for t in tokens if 0 <= t < self._size]))

    def token_to_id(self, token: str) -> int | None:
        found: int = self._inner.PieceToId(_as_unicode(token))
        return found if self.id_to_token(found) == token else None

    def id_to_token(self, token: int) -> str | None:
        return str(self._inner.IdToPiece(token)) if 0 <= token < self._size else None
