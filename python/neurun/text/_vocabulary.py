"""What the files of a model say about its text. They have Hugging Face's names."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from neurun import _native
from neurun.text._tokenizers import HuggingFaceTokenizer, SentencePieceTokenizer, Tokenizer

#: Gives a file's contents by its name, or None if there is no such file.
Reader = Callable[[str], bytes | None]

_TOKENIZERS = ("tokenizer.json", "tokenizer.model")
#: Exporters write the special tokens' ids in different places.
_CONFIGS = ("generation_config.json", "genai_config.json", "config.json")


def _find_files(path: Path) -> tuple[Reader, Path]:
    """Those that are attached to a bundle, or else those of the folder."""
    if not path.exists():
        raise ValueError(f"there is no file or folder {path}")
    if path.suffix.lower() == ".litertlm" and path.is_file():
        model = _native.Model.from_file(os.fsencode(path))
        names = model.metadata().files
        if any(name in names for name in _TOKENIZERS):
            return lambda name: model.attached_file(name) if name in names else None, path
    folder = (path if path.is_dir() else path.parent).absolute()
    # Repositories keep their ONNX files one level down.
    if folder.name == "onnx" and not any((folder / name).exists() for name in _TOKENIZERS):
        folder = folder.parent
    return lambda name: (folder / name).read_bytes() if (folder / name).is_file() else None, folder


def _token_text(value: object) -> str | None:
    text = value.get("content") if isinstance(value, dict) else value
    return text if isinstance(text, str) else None


class Vocabulary:
    """From a model's file or folder, or from a tokenizer's."""

    def __init__(self, path: Path) -> None:
        self._read, self._place = _find_files(path)
        self.tokenizer = tokenizer = self._load_tokenizer()
        self._settings = self._json("tokenizer_config.json")
        self._configs = {name: self._json(name) for name in _CONFIGS}
        named = self._json("special_tokens_map.json") | self._settings
        #: Such as "eos_token".
        self.special_tokens = {
            name: text
            for name, value in named.items()
            if name.endswith("_token") and (text := _token_text(value)) is not None
        }
        starts, ends = self._settle("bos_token"), self._settle("eos_token")
        self.start_token = starts[0] if starts else None
        self.suppressed_tokens = [t for t in self._listed("suppress_tokens", int) if t >= 0]
        sequences = [
            self._checked(each, int, _CONFIGS[0], "a stop sequence")
            for each in self._listed("stop_sequences", list)
        ]
        strings = [*self._listed("stop_strings", str), *map(tokenizer.decode, sequences)]
        self.stop_strings = [each for each in strings if each]
        # A special token has no text, in which its string could be found.
        ids = [each for each in map(tokenizer.token_to_id, self.stop_strings) if each is not None]
        self.stop_tokens = frozenset(ends + [each for each in ids if not tokenizer.decode([each])])

    def chat_template(self) -> str | None:
        if (text := self._text("chat_template.jinja")) is not None:
            return text
        given = (self._settings | self._json("chat_template.json")).get("chat_template")
        if isinstance(given, list) and all(isinstance(each, dict) for each in given):
            given = {str(each.get("name")): each.get("template") for each in given}
        if isinstance(given, dict):
            if len(given) != 1 and "default" not in given:
                raise ValueError(f"{self._place}: no chat template is 'default': {list(given)}")
            given = given.get("default", next(iter(given.values())))
        if not isinstance(given, str | None):
            raise ValueError(f"{self._place}: chat_template is no text, and no list of templates")
        return given

    def _load_tokenizer(self) -> Tokenizer:
        described = self._text(_TOKENIZERS[0])
        pieces = self._read(_TOKENIZERS[1]) if described is None else None
        try:
            if described is not None:
                return HuggingFaceTokenizer(described)
            if pieces is not None:
                return SentencePieceTokenizer(pieces)
        except ModuleNotFoundError as error:
            raise ValueError(
                f"the tokenizer of {self._place} needs: pip install {error.name}"
            ) from None
        except Exception as error:  # The packages have no types of their own.
            raise self._fault(_TOKENIZERS[described is None], error) from None
        raise ValueError(
            f"{self._place} has no tokenizer.json: name a folder that has the model's, "
            "as `tokenizer` or with --tokenizer"
        )

    def _settle(self, role: str) -> list[int]:
        """The ids of a special token, which may have several. Gives it a text if it has none."""
        ids = [each for each in self._listed(f"{role}_id", int) if each >= 0]
        if role in self.special_tokens:
            named = self.tokenizer.token_to_id(self.special_tokens[role])
            return ids if named is None else [named, *ids]
        if ids and (text := self.tokenizer.id_to_token(ids[0])) is not None:
            self.special_tokens[role] = text
        return ids

    def _listed(self, key: str, kind: type) -> list[Any]:
        found = []
        for name, config in self._configs.items():
            section = config["model"] if isinstance(config.get("model"), dict) else config
            found += self._checked(section.get(key), kind, name, key)
        return found

    def _checked(self, given: object, kind: type, name: str, key: str) -> list[Any]:
        values = [] if given is None else given if isinstance(given, list) else [given]
        if not all(type(each) is kind for each in values):
            raise self._fault(
                name, f"{key} is {given!r}, not one {kind.__name__} or a list of them"
            )
        return values

    def _text(self, name: str) -> str | None:
        content = self._read(name)
        try:
            return None if content is None else content.decode(json.detect_encoding(content))
        except UnicodeError as error:
            raise self._fault(name, error) from None

    def _json(self, name: str) -> dict[str, Any]:
        text = self._text(name)
        try:
            said = {} if text is None else json.loads(text)
        except (ValueError, RecursionError) as error:
            raise self._fault(name, error) from None
        if not isinstance(said, dict):
            raise self._fault(name, "it is not a JSON object")
        return said

    def _fault(self, name: str, reason: object) -> ValueError:
        return ValueError(f"cannot read {name} of {self._place}: {reason}")
