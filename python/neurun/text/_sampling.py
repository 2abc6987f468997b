"""From logits to a token. It takes a few passes over the vocabulary, and no sort."""

from __future__ import annotations

import math
import numbers
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

#: Below this, exponentials are subnormal and slow. Their tokens would never be drawn anyway.
_LEAST_EXPONENT = -80
_BLOCK = 256


def check_count(name: str, value: object) -> None:
    if value is not None and not (isinstance(value, numbers.Integral) and int(value) >= 0):
        raise ValueError(f"{name} must be a whole number, 0 or more, not {value!r}")


class Sampler:
    def __init__(self, temperature: float, top_p: float, top_k: int, seed: int | None) -> None:
        if not 0 <= temperature < math.inf:
            raise ValueError(f"temperature must be 0 or more, not {temperature}")
        if not 0 < top_p <= 1:
            raise ValueError(f"top_p must be above 0 and at most 1, not {top_p}")
        check_count("top_k", top_k)
        check_count("seed", seed)
        self._temperature, self._top_p, self._top_k = temperature, top_p, top_k
        self._random = np.random.default_rng(seed)

    def __call__(self, logits: NDArray[np.float32]) -> int:
        best = int(logits.argmax())
        if not math.isfinite(logits[best]):
            raise RuntimeError(f"the model gave the logit {logits[best]} for token {best}")
        if self._temperature < 1e-30:
            return best
        gaps = logits - logits[best]
        if self._top_k and self._top_k < len(gaps):
            ids = np.flatnonzero(gaps >= np.partition(gaps, -self._top_k)[-self._top_k])
            return int(ids[self._pick(gaps[ids])])
        return self._pick(gaps)

    def _pick(self, gaps: NDArray[np.float32]) -> int:
        temperature = min(self._temperature, 1e30)
        np.maximum(gaps, np.float32(_LEAST_EXPONENT * temperature), out=gaps)
        gaps *= np.float32(1 / temperature)
        weights = np.exp(gaps, out=gaps)
        enough = self._top_p * float(weights.sum()) if self._top_p < 1 else math.inf
        # A token is among the likeliest if those above it are not enough. If it is not, neither is
        # any below it, so the next draw is among those above.
        while True:
            starts = np.arange(0, len(weights), _BLOCK)
            block = _BLOCK * self._draw(np.add.reduceat(weights, starts))
            token = block + self._draw(weights[block : block + _BLOCK])
            if enough == math.inf or weights[token] == 1:
                return token
            weights *= weights > weights[token]
            if float(weights.sum()) < enough:
                return token

    def _draw(self, weights: NDArray[np.float32]) -> int:
        ends = np.cumsum(weights, dtype=np.float64)
        return int(np.searchsorted(ends, (1 - self._random.random()) * ends[-1]))
