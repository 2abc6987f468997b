"""A language model, token by token."""

from __future__ import annotations

import copy
import operator
import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, SupportsIndex

from neurun import _native
from neurun._options import make_options

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from neurun._types import OptionValue

_LARGEST = 2**31 - 1


class Decoder:
    """A language model, and the sequence of tokens that it has read.

    `path` is an ONNX Runtime GenAI folder, an optimum export with past, a .tflite file with prefill
    and decode signatures, or a .litertlm bundle. One thread at a time; others use a `clone()`.
    """

    def __init__(
        self, path: str | os.PathLike[str], max_tokens: int | None = None, **options: OptionValue
    ) -> None:
        if max_tokens is not None and not 1 <= operator.index(max_tokens) <= _LARGEST:
            raise ValueError(f"max_tokens is {max_tokens}, which no model can have")
        self._decoder = _native.Decoder(os.fsencode(path), max_tokens, make_options(options))

    def feed(
        self, token_ids: Iterable[SupportsIndex], *, timeout: float | None = None
    ) -> NDArray[np.float32]:
        """Append tokens, and return the last one's logits. If it raises, none was appended."""
        tokens = [operator.index(token) for token in token_ids]
        if tokens and abs(farthest := max(tokens, key=abs)) > _LARGEST:
            size = self.vocabulary_size
            raise ValueError(f"the token {farthest} is outside the vocabulary of {size}")
        return self._decoder.feed(tokens, timeout)

    def rewind(self, length: int) -> None:
        """Keep only the first `length` tokens."""
        if not 0 <= operator.index(length) <= _LARGEST:
            raise ValueError(f"cannot rewind to {length} tokens")
        self._decoder.rewind(length)

    def reset(self) -> None:
        """Forget all tokens."""
        self._decoder.rewind(0)

    def clone(self) -> Decoder:
        """Another with the same tokens. The two share weights and threads, and can run at once."""
        twin = copy.copy(self)
        twin._decoder = self._decoder.clone()
        return twin

    @property
    def tokens(self) -> list[int]:
        """All that have been fed."""
        return self._decoder.tokens()

    @property
    def max_tokens(self) -> int:
        return self._decoder.max_tokens()

    @property
    def vocabulary_size(self) -> int:
        return self._decoder.vocabulary_size()
