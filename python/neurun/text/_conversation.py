"""A chat: the messages so far, of which the model sees as many as fit."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from neurun.text._generation import Generation, Settings

if TYPE_CHECKING:
    from neurun.decoder import Decoder
    from neurun.text._template import ChatTemplate
    from neurun.text._vocabulary import Vocabulary

Message = dict[str, str]


class Conversation:
    """From TextModel.chat(). Each reply reads only what is not in the model's cache yet."""

    def __init__(
        self, decoder: Decoder, vocabulary: Vocabulary, template: ChatTemplate, system: str | None
    ) -> None:
        self._decoder, self._vocabulary, self._template = decoder, vocabulary, template
        #: What the model sees, each with a "role" and a "content". It may be edited.
        self.messages = [] if system is None else [{"role": "system", "content": system}]
        #: How many messages have been dropped to make room.
        self.forgotten = 0

    def reply(self, message: str, **settings: Any) -> Generation:  # noqa: ANN401
        """Add a message, and the reply as far as it is read. The keywords are those of Settings."""
        chosen = Settings(**settings)
        everything = [*self.messages, {"role": "user", "content": message}]
        kept, prompt = self._fit(everything, chosen.max_new_tokens)
        answer = {"role": "assistant", "content": ""}
        generation = Generation(
            self._decoder, self._vocabulary, prompt, chosen, lambda t: answer.update(content=t)
        )
        self.forgotten += len(everything) - len(kept)
        self.messages[:] = [*kept, answer]
        return generation

    def reset(self) -> None:
        """Forget all but the system message."""
        self.messages[:] = _system_of(self.messages)

    def _fit(self, messages: list[Message], most: int | None) -> tuple[list[Message], list[int]]:
        """Drops the oldest exchanges, if the reply would have too little room."""
        context = self._decoder.max_tokens
        room = context - min(context // 4, most if isinstance(most, int) else context)
        prompt = self._prompt(messages)
        if len(prompt) <= room:
            return messages, prompt
        # What stays has to be read again, so enough goes for that to be rare.
        system, kept = _system_of(messages), messages
        for start in range(len(system) + 1, len(messages)):
            if messages[start]["role"] == "user" and len(prompt) > context // 2:
                kept = system + messages[start:]
                prompt = self._prompt(kept)
        return kept, prompt

    def _prompt(self, messages: list[Message]) -> list[int]:
        return self._vocabulary.tokenizer.encode(
            self._template.render(messages), add_special_tokens=False
        )


def _system_of(messages: list[Message]) -> list[Message]:
    return [message for message in messages[:1] if message["role"] == "system"]
