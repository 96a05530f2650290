"""SmolVLM's tokenizer, and the chat template in which it expects a picture and a prompt."""

import functools
from collections.abc import Sequence
from pathlib import Path

from tokenizers import Tokenizer

from swincap.errors import ModelError


class ChatTokenizer:
    def __init__(self, file: Path) -> None:
        self._tokenizer = tokenizer = Tokenizer.from_file(str(file))
        tokenizer.encode_special_tokens = True  # so that a prompt's text cannot stand for one
        names = "<|im_start|>", "<fake_token_around_image>", "<global-img>", "<end_of_utterance>"
        ids = [id_ for name in names if (id_ := tokenizer.token_to_id(name)) is not None]
        if len(ids) < len(names):
            raise ModelError(f"{file} is not a tokenizer of SmolVLM.")
        start, self._around, whole, self.end = ids
        self.opening = [start, *self.encode("User:"), self._around, whole]
        (self.full_stop,) = self.encode(".")
        self.special = frozenset(tokenizer.get_added_tokens_decoder())
        self.piece = functools.cache(lambda token: self.decode([token]))

    def after_picture(self, prompt: str) -> list[int]:
        return [self._around, *self.encode(prompt), self.end, *self.encode("\nAssistant:")]

    def encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self._tokenizer.decode(list(tokens)))
