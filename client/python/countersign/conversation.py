"""Evidence from a conversation."""

from collections.abc import Iterable, Mapping
from typing import Any

from .wire import Attachment

_LATEST_TURNS = 6
_MAX_TURN_LENGTH = 4000


def conversation(messages: Iterable[Mapping[str, Any]]) -> list[Attachment]:
    """The user's opening request and the latest turns, from messages with `role` and `content`."""
    turns = [(m["role"], _text(m.get("content"))) for m in messages if m.get("role") in ("user", "assistant")]
    turns = [(role, text) for role, text in turns if text.strip()]
    evidence: list[Attachment] = []
    if opening := next((turn for turn in turns if turn[0] == "user"), None):
        turns.remove(opening)
        evidence.append({"title": "The user's opening request", "content": _shorten(opening[1])})
    if len(turns) > _LATEST_TURNS:
        evidence.append({"title": "Missing turns", "content": ""})
    for role, text in turns[-_LATEST_TURNS:]:
        evidence.append({"title": "User" if role == "user" else "Agent", "content": _shorten(text)})
    return evidence


def _text(content: object) -> str:
    if isinstance(content, list):
        return "\n".join(map(_text, content)).strip()
    if isinstance(content, Mapping):
        return _text(content.get("text"))
    return content if isinstance(content, str) else ""


def _shorten(text: str) -> str:
    kept = text[:_MAX_TURN_LENGTH].encode(errors="replace").decode()
    return f"{kept}… [{len(text) - len(kept)} more characters]" if len(text) > len(kept) else kept
