"""Text in and out of a language model. It needs the extra: pip install 'neurun[text]'."""

try:
    import jinja2  # noqa: F401
    import tokenizers  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"text needs the package {error.name}, which is in neurun's extra `text`: "
        "pip install tokenizers jinja2",
        name=error.name,
    ) from None

from neurun.text._conversation import Conversation
from neurun.text._generation import Generation, Settings
from neurun.text._model import TextModel, load_tokenizer
from neurun.text._tokenizers import Tokenizer

__all__ = ["Conversation", "Generation", "Settings", "TextModel", "Tokenizer", "load_tokenizer"]
