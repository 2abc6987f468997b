"""A Decoder with its tokenizer."""

from __future__ import annotations

import operator
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from neurun.decoder import Decoder
from neurun.text._conversation import Conversation
from neurun.text._generation import Generation, Settings
from neurun.text._template import ChatTemplate
from neurun.text._vocabulary import Vocabulary

if TYPE_CHECKING:
    from collections.abc import Sequence

    from neurun._types import OptionValue
    from neurun.text._tokenizers import Tokenizer


def load_tokenizer(path: str | os.PathLike[str]) -> Tokenizer:
    """That of a model, or of a folder with a tokenizer.json."""
    return Vocabulary(Path(path)).tokenizer


class TextModel:
    """Writes text with a model that `neurun.Decoder` opens. One thread at a time may use it.

    `tokenizer` is a folder with a tokenizer.json, if that is not with the model. Further keywords
    are neurun's options.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        tokenizer: str | os.PathLike[str] | None = None,
        max_tokens: int | None = None,
        **options: OptionValue,
    ) -> None:
        self._vocabulary = Vocabulary(Path(path if tokenizer is None else tokenizer))
        self.tokenizer = self._vocabulary.tokenizer
        self.decoder = Decoder(path, max_tokens=max_tokens, **options)

    @property
    def can_chat(self) -> bool:
        """Whether the model has a chat template."""
        return self._vocabulary.chat_template() is not None

    def generate(self, prompt: str | Sequence[int], **settings: Any) -> Generation:  # noqa: ANN401
        """Continue a text, or some tokens. The keywords are those of Settings."""
        if isinstance(prompt, str):
            tokens = self.tokenizer.encode(prompt)
        else:
            tokens = [operator.index(token) for token in prompt]
        return Generation(
            self.decoder, self._vocabulary, self._or_start(tokens), Settings(**settings)
        )

    def chat(self, system: str | None = None) -> Conversation:
        source = self._vocabulary.chat_template()
        if source is None:
            raise ValueError("the model has no chat template, so it can only continue text")
        template = ChatTemplate(source, self._vocabulary.special_tokens)
        return Conversation(self.decoder, self._vocabulary, template, system)

    def _or_start(self, tokens: list[int]) -> list[int]:
        if tokens:
            return tokens
        if self._vocabulary.start_token is None:
            raise ValueError("the prompt is empty, and the model has no token that starts a text")
        return [self._vocabulary.start_token]
