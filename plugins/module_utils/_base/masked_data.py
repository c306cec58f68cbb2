"""Masks the secrets in the data that a result or a diff shows: by their names, and by their forms within a text."""

from __future__ import annotations

import re
from typing import Any

from . import clear_secrets
from .errors import InputError
from .masking import MASK, SECRET_NAME, YAML_TEXT_NAME, has_login, holds_secret, texts, without, without_assignments
from .yaml_text import dump, load_mapping

CHANGED_MASK = f"{MASK} (changed)"


def masked(data: Any, earlier: Any = None) -> Any:
    """With `earlier`, show which of them changed."""
    before, after = clear_secrets.places(earlier), clear_secrets.places(data)

    def mask(path: str, text: str) -> str:
        if text in (MASK, CHANGED_MASK):
            return text
        is_whole = text in after[path] and not has_login(text)
        shown = MASK if is_whole else without_assignments(without((), text))
        return shown if before.get(path) in (None, after[path]) else shown.replace(MASK, CHANGED_MASK)

    return clear_secrets.replaced(_by_name(data, earlier, secret=False), after, mask)


def secret_values(data: Any) -> set[str]:
    """Collect what `masked` would hide, so that it can be cut from a server's message as well."""
    named = set(texts(data)) - set(texts(_by_name(data, None, secret=False)))
    # A login is cut from any text by its form.
    others = {each for each in clear_secrets.values(data) - named if not has_login(each)}
    return named | (others and others - set(texts(masked(data))))


def _by_name(data: Any, earlier: Any, *, secret: bool) -> Any:
    if isinstance(data, dict):
        before = earlier if isinstance(earlier, dict) else {}
        return {
            key: _mask_yaml_text(value, before.get(key))
            if isinstance(value, str) and not secret and YAML_TEXT_NAME.search(str(key))
            else _by_name(value, before.get(key), secret=secret or holds_secret(data, str(key)))
            for key, value in data.items()
        }
    if isinstance(data, list):
        before_items = dict(enumerate(earlier)) if isinstance(earlier, list) else {}
        return [_by_name(item, before_items.get(index), secret=secret) for index, item in enumerate(data)]
    if not secret or data in (None, "", MASK, CHANGED_MASK) or isinstance(data, bool):
        return data
    return MASK if earlier in (None, data) else CHANGED_MASK


def _mask_yaml_text(text: str, earlier: Any) -> str:
    try:
        data = load_mapping(text, "text", strict=False)
        before = load_mapping(earlier, "text", strict=False) if isinstance(earlier, str) else None
    except InputError:
        names_a_secret = any(SECRET_NAME.search(word) for word in re.findall(r"[\w.-]+", text))
        return str(_by_name(text, earlier, secret=names_a_secret))
    hidden = _by_name(data, before, secret=False)
    return text if hidden == data else dump(hidden)
