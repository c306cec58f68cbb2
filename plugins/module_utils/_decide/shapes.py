"""The shape of a Secret's key: its text without what looks random, as a jq filter.

A key that is partly random, such as a URL or a configuration file, is held whole. If its shape changes, a change is
being held back with it. What only looks random is a guess, so a shape counts only if each rendering has the same.
"""

from __future__ import annotations

import base64
import functools
import re
from collections.abc import Iterable
from typing import Any

from .._base import clear_secrets
from .._base.masking import disguised, holds_secret, texts, words_in
from .._base.task import Json
from .._base.yaml_text import merged

_RUN = "[A-Za-z0-9+/]{8,}"
# A longer run is no word, whatever its case.
_LONGEST_WORD = 19
_HEX = "[0-9a-f]"
# Of a certificate, the names of its hosts are left.
_NAMES = '[try @base64d | scan("[a-z0-9*.-]{8,}") | select(test("[a-z][.]|[.][a-z]"))] | join(" ")'
_KNOWN = (
    rf'gsub("-----BEGIN[^-]*-----(?<body>[^-]*)-----END[^-]*-----\n?"; .body | split("\n") | join("") | {_NAMES})'
    rf' | gsub("[$]2[aby][$][^\\s]+|:[^/\\s:@]+@|{_HEX}{{8}}(-{_HEX}{{4}}){{3}}-{_HEX}{{12}}"; "")'
)
COARSE = f'{_KNOWN} | gsub("{_RUN}=*"; "")'
# Where the random part looks like any text, it is what follows such a name.
_NAMED = "(?i)(?<name>(pass|secret|key|token|salt)[^=:\\n]{0,30}[=:])"
UNNAMED = f'gsub("{_NAMED}[^\\n]{{7,}}"; .name) | {COARSE}'
HAS_SETTINGS = f'any(test("\\n.|{_NAMED}"))'
HAS_DIGEST = 'any((., (try @base64d)) | test("[0-9a-f]{32}|[$][0-9a-z]{1,8}[$].{20}|[{]S?SHA"))'
IS_BARE_DIGEST = 'any((., (try @base64d)) | test("^[0-9a-f]+$"))'
# What stands in for a secret, to see where that goes.
_STRETCHED = "z" * 1024
HAS_STRETCHED = 'any(test("z{12}|(enp6){4}"))'
IS_STRETCHED = f"any(length >= {len(_STRETCHED)})"
IS_NO_PEM = 'any(startswith("-----BEGIN") | not)'


def fine(given: Iterable[str] = ()) -> str:
    """A long word stays if it has one case. So does whatever is as long as a random part of these texts."""
    lengths = sorted({len(run) for text in given for run in random_runs(text)})
    is_word = f'(length <= {_LONGEST_WORD} and (test("[a-z]") and test("[A-Z]") | not))'
    return (
        f'{_KNOWN} | gsub("(?<run>{_RUN})=*"; .run | if {is_word} or ([length] - {lengths} == []) then . else "" end)'
    )


def random_runs(text: str) -> set[str]:
    return {
        each for each in re.findall(_RUN, text) if len(each) > _LONGEST_WORD or each not in (each.lower(), each.upper())
    }


def is_made_anew(name: str, old: str, new: str, given: set[str]) -> bool:
    """For a key whose texts can be read. `given` are the texts and words of the values."""
    given = given | {base64.b64encode(each.encode(errors="surrogateescape")).decode() for each in given}
    fresh = words_in(new) - words_in(old) - {"", new}
    if {old, new} & given or (fresh and fresh <= given):
        return False
    gone, come = (
        {len(run) for run in random_runs(one) - random_runs(other) - given} for one, other in ((old, new), (new, old))
    )
    is_password = holds_secret({}, name) and (len(old) == len(new) or len(words_in(new)) == 1)
    return is_password or bool(gone & come and not re.search("checksum|digest|revision|version", name.lower()))


def stretched(documents: list[Any], secrets: set[str]) -> Json:
    """Give the values that put a long text in the place of these secrets. They hold no other secret."""
    pattern = re.compile("|".join(rf"(?<!\w){re.escape(each)}(?!\w)" for each in secrets))

    def replaced(data: Any, *, is_whole: bool) -> Any:
        if isinstance(data, dict):
            wanted = (name for name in data if is_whole or any(map(pattern.search, texts(data[name]))))
            return {name: replaced(data[name], is_whole=is_whole) for name in wanted}
        if isinstance(data, list):
            # Helm does not merge lists.
            return [replaced(each, is_whole=True) for each in data]
        return pattern.sub(_STRETCHED, str(data)) if pattern.search(str(data)) else data

    values = functools.reduce(merged, [each for each in documents if each], Json())
    return dict(disguised(replaced(values, is_whole=False), clear_secrets.values(values)))


def put_back(old: str, new: str, given: set[str]) -> str:
    """Give the new text with the random parts of the old one, or the old one if those cannot be paired."""
    gone, come = (
        [*dict.fromkeys(run for run in re.findall(_RUN, one) if run in random_runs(one) - random_runs(other) - given)]
        for one, other in ((old, new), (new, old))
    )
    if not gone or [*map(len, gone)] != [*map(len, come)] or "-----BEGIN" in old:
        return old
    return re.sub(_RUN, lambda run: dict(zip(come, gone)).get(run[0], run[0]), new)
