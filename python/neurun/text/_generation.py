"""One text that a model is writing."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from neurun.text._pieces import Detokenizer, StopStrings
from neurun.text._sampling import Sampler, check_count

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from neurun.decoder import Decoder
    from neurun.text._vocabulary import Vocabulary


class Settings(NamedTuple):
    """How tokens are chosen, and when to stop."""

    #: 0 always takes the most likely token.
    temperature: float = 0.0
    #: Draws among the most likely tokens that together have this probability.
    top_p: float = 1.0
    #: Draws among so many tokens. 0 is no limit.
    top_k: int = 0
    seed: int | None = None
    max_new_tokens: int | None = None
    #: The text ends before any of these.
    stop: str | Sequence[str] = ()
    #: None stands for the model's own stop tokens and strings.
    stop_tokens: Collection[int] | None = None


def _common_length(first: list[int], second: list[int]) -> int:
    if first == second:
        return len(first)
    pairs = enumerate(zip(first, second, strict=False))
    return next((i for i, (a, b) in pairs if a != b), min(len(first), len(second)))


class Generation(Iterator[str]):
    """Gives pieces of text, and runs the model as they are asked for."""

    def __init__(
        self,
        decoder: Decoder,
        vocabulary: Vocabulary,
        prompt: list[int],
        settings: Settings,
        listener: Callable[[str], object] | None = None,
    ) -> None:
        if len(prompt) > decoder.max_tokens:
            raise ValueError(
                f"the prompt has {len(prompt)} tokens, but max_tokens is {decoder.max_tokens}"
            )
        size = decoder.vocabulary_size
        if outside := [token for token in prompt if not 0 <= token < size]:
            raise ValueError(
                f"the prompt has the token {outside[0]}, but the model knows only {size}. "
                "Is the tokenizer the model's?"
            )
        check_count("max_new_tokens", settings.max_new_tokens)
        self._decoder, self._prompt, self._listener = decoder, prompt, listener
        self._most = settings.max_new_tokens
        self._sample = Sampler(settings.temperature, settings.top_p, settings.top_k, settings.seed)
        stop, stop_tokens = settings.stop, settings.stop_tokens
        strings = [stop] if isinstance(stop, str) else list(stop)
        if stop_tokens is None:
            strings, stop_tokens = strings + vocabulary.stop_strings, vocabulary.stop_tokens
        self._stop_strings, self._stop_tokens = StopStrings(strings), frozenset(stop_tokens)
        self._suppressed = np.array([t for t in vocabulary.suppressed_tokens if t < size], np.intp)
        self._detokenizer = Detokenizer(vocabulary.tokenizer, prompt)
        self._steps, self._step_seconds = 0, 0.0
        #: All the pieces so far.
        self.text = ""
        #: The new ones, without a stop token.
        self.tokens: list[int] = []
        #: A stop token or string, max_new_tokens, or max_tokens. None until then.
        self.ended_by: Literal["stop", "length", "context"] | None = None
        #: How many of the prompt's tokens were not in the cache, and the time that they took.
        self.prompt_tokens, self.prompt_seconds = 0, 0.0

    @property
    def tokens_per_second(self) -> float:
        """After the prompt, with sampling and decoding. 0 until the second token."""
        return self._steps / self._step_seconds if self._steps else 0.0

    def read(self) -> str:
        """Run to the end, and give the whole text."""
        for _ in self:
            pass
        return self.text

    def __next__(self) -> str:
        piece = ""
        while not piece:
            if self.ended_by is not None:
                raise StopIteration
            piece = self._finish("length") if len(self.tokens) == self._most else self._step()
        self.text += piece
        if self._listener is not None:
            self._listener(self.text)
        return piece

    def _step(self) -> str:
        began, is_first = time.perf_counter(), not self.tokens
        logits = self._logits()
        logits[self._suppressed] = -np.inf
        token = self._sample(logits)
        if token in self._stop_tokens:
            piece = self._finish("stop")
        else:
            self.tokens.append(token)
            piece = self._stop_strings.add(self._detokenizer.add(token))
            if self._stop_strings.is_found:
                self.ended_by = "stop"
            elif len(self.tokens) == self._most:
                piece += self._finish("length")
            elif len(self._prompt) + len(self.tokens) > self._decoder.max_tokens:
                piece += self._finish("context")
        if is_first:
            self.prompt_seconds = time.perf_counter() - began
        else:
            self._steps += 1
            self._step_seconds += time.perf_counter() - began
        return piece

    def _logits(self) -> NDArray[np.float32]:
        """The cache may hold another text by now. The last token is fed in any case."""
        decoder, wanted = self._decoder, self._prompt + self.tokens
        held = decoder.tokens
        kept = _common_length(held, wanted[:-1])
        if kept < len(held):
            decoder.rewind(kept)
        if not self.tokens:
            self.prompt_tokens = len(wanted) - kept
        return decoder.feed(wanted[kept:])

    def _finish(self, cause: Literal["stop", "length", "context"]) -> str:
        piece = self._stop_strings.add(self._detokenizer.rest())
        self.ended_by = "stop" if self._stop_strings.is_found else cause
        return piece + self._stop_strings.held
