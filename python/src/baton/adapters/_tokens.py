"""Decides which of a model's tokens a caller is shown as the answer.

Some clients cannot take back what they were streamed, so text that may turn out not to be the
answer goes to them as a progress note.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable

from .._context import Context


class Tokens:
    """Takes the tokens of one run.

    With `trimmed`, the answer will lose the space around it and any `closing` word. A message that
    begins with one of `openings` is the model's working, whoever writes it.
    """

    def __init__(
        self,
        context: Context,
        *,
        trimmed: bool = False,
        closing: str = "",
        openings: tuple[str, ...] = (),
    ) -> None:
        self._context, self._trimmed = context, trimmed
        self._closing, self._openings = closing, openings
        self._held: dict[Hashable, str] = defaultdict(str)
        self._seen: set[Hashable] = set()
        self._streaming: set[Hashable] = set()

    def add(self, text: str, message: Hashable, *, last: bool) -> None:
        """Take a token of a message. With `last`, no other is expected to follow it."""
        if not text:
            return
        if message not in self._seen:
            self._seen.add(message)
            self._note_earlier()
        self._held[message] += text
        choice = self._context._streams_tokens
        if choice or (last and choice is None):
            self._stream(message)

    def _note_earlier(self) -> None:
        for message in list(self._held):
            text = self._held.pop(message, "").strip()
            if text and message not in self._streaming:
                self._context.progress(text)

    def _stream(self, message: Hashable) -> None:
        text = self._held[message]
        if self._trimmed and message not in self._streaming:
            text = text.lstrip()
            if any(text.startswith(word) or word.startswith(text) for word in self._openings):
                return
        if sure := self._sure_part(text):
            self._streaming.add(message)
            self._held[message] = text[len(sure) :]
            self._context.stream(sure)

    def _sure_part(self, text: str) -> str:
        """Return text without the end that would be trimmed, if the message stopped about here."""
        if not self._trimmed:
            return text
        text = text.rstrip()
        begun = (self._closing[:n] for n in range(len(self._closing), -1, -1))
        return text.removesuffix(next(filter(text.endswith, begun))).rstrip()
