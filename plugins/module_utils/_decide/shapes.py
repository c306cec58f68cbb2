"""The shape of a Secret's key: its text without what looks random, as a jq filter.

A key that is partly random, such as a URL or a configuration file, is held whole. If its shape changes, a change is
being held back with it. What only looks random is a guess, so a shape counts only if each rendering has the same.
"""

from __future__ import annotations

import base64
import re
from collections.abc import Iterable

from .._base.masking import holds_secret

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
IS_DIGEST = r'any(test("^[0-9a-f]{32,}$|[$][0-9a-z]{1,8}[$].{20}|[{]S?SHA"))'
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
    given = given | {base64.b64encode(each.encode()).decode() for each in given}
    if {old, new} & given:
        return False
    # A checksum has one case.
    gone, come = (
        {len(run) for run in random_runs(one) - random_runs(other) - given if run != run.lower()}
        for one, other in ((old, new), (new, old))
    )
    return holds_secret({}, name) or bool(gone & come)


def differs_only_at_random(old: str, new: str) -> bool:
    def outline(text: str) -> str:
        return re.sub(_RUN, lambda run: "x" * len(run[0]) if random_runs(run[0]) else run[0], text)

    return outline(old) == outline(new)
