"""Asks yes-or-no questions about the data of Secrets, which Argo CD masks in all its answers.

The expressions in ignoreDifferences see the real data. A question has a preview ignore all of a Secret unless a test
holds, so the Secret is OutOfSync for yes. A test that fails ignores nothing, and so says yes too. No question holds a
value, since any may be a secret.
"""

from __future__ import annotations

import dataclasses
import json
from typing import Callable

from .._base.resources import Key
from .._base.task import Json
from .._decide import secret_keys
from .._model.objects import SecretKeys
from .preview import Preview

# A rendering that differs passes for the same once in 2 ** (BITS * RENDERINGS) times.
BITS, RENDERINGS = 4, 4
# Two shapes pass for the same once in 2 ** SHAPE_BITS times.
SHAPE_BITS = 10
IS_SALTED_HASH = r'any(test("[$]2[aby][$]"))'
# Argo CD gives an expression one second, which a loop over a large key would not meet.
_SUM = '(join("") | explode | add // 0)'
_ORDERED = r'(reduce (join("\n") | explode[]) as $c (7; (. * 131 + $c) % 1000003))'
_IS_LIVE = ".metadata.uid != null"


@dataclasses.dataclass(frozen=True)
class Questions:
    """About what `spec` renders. Each Secret must be there and on the cluster. A test gets a list of their texts."""

    preview: Preview
    spec: Json

    def matching(self, keys: SecretKeys, test: str) -> SecretKeys:
        return self._which(keys, lambda some: self._ask(some, lambda key: test))

    def varying(self, keys: SecretKeys) -> SecretKeys:
        """Pick those that differ from one rendering to the next."""
        return self._which(keys, self._vary)

    def written_as_strings(self, keys: SecretKeys) -> SecretKeys:
        """Pick those of Secrets whose manifest has had stringData, which Argo CD turns into data before it compares."""
        applied = '$secret.metadata.annotations["kubectl.kubernetes.io/last-applied-configuration"] // "{}"'
        managed = '$secret.metadata.managedFields // [] | any(.fieldsV1 | has("f:stringData"))'
        found = self._ask(keys, lambda key: f'({applied} | fromjson | has("stringData")) or ({managed})', live=True)
        return {key: keys[key] for key in found}

    def _which(self, keys: SecretKeys, holds_for_any: Callable[[SecretKeys], set[Key]]) -> SecretKeys:
        """An answer is about a whole Secret, so its keys are halved until one is left."""
        found = {key: sorted(keys[key]) for key in (holds_for_any(keys) if keys else ())}
        halves = (
            {key: frozenset(names[start::2]) for key, names in found.items() if len(names) > 1} for start in (0, 1)
        )
        single = {key: frozenset(names) for key, names in found.items() if len(names) == 1}
        return secret_keys.union(single, *(self._which(half, holds_for_any) for half in halves if half))

    def reshaped(self, keys: SecretKeys, shape: str, earlier: Questions | None) -> tuple[SecretKeys, SecretKeys]:
        """Pick those whose shape is neither the live one nor the `earlier` one, and those whose shape is random too."""
        number = f"(map({shape}) | {_ORDERED})"

        def differ(some: SecretKeys) -> set[Key]:
            tests = self._unlike(some, number, SHAPE_BITS)
            found = self._ask(some, tests.__getitem__, live=True)
            rest = {key: some[key] for key in found}
            return found - (earlier._ask(rest, lambda key: f"({tests[key]}) | not") if earlier else set())

        found = self._which(keys, differ)
        random = self._which(found, lambda some: self._vary(some, number))
        return secret_keys.without(found, random), random

    def _unlike(self, keys: SecretKeys, number: str, bits: int) -> dict[Key, str]:
        """Learn the last bits of a number. Give the test of whether another rendering has other ones."""
        found = dict.fromkeys(keys, 0)
        for bit in (2**power for power in range(bits)):
            for key in self._ask(keys, lambda key: f"({number} / {bit} | floor) % 2 == 1"):  # noqa: B023
                found[key] += bit
        return {key: f"{number} % {2**bits} != {value}" for key, value in found.items()}

    def _vary(self, keys: SecretKeys, number: str = _SUM) -> set[Key]:
        tests, found = self._unlike(keys, number, BITS), set[Key]()
        for _ in range(RENDERINGS):
            rest = {key: names for key, names in keys.items() if key not in found}
            found |= self._ask(rest, tests.__getitem__, anew=True)
        return found

    def _ask(self, keys: SecretKeys, test: Callable[[Key], str], *, live: bool = False, anew: bool = False) -> set[Key]:
        if not keys:
            return set()
        entries = [_entry(key, names, test(key), live=live) for key, names in keys.items()]
        compared = self.preview.compare({**self.spec, "ignoreDifferences": entries}, anew=anew)
        return {each.key for each in compared.out_of_sync} & keys.keys()


def _entry(key: Key, names: frozenset[str], test: str, *, live: bool) -> Json:
    texts = f'[{json.dumps(sorted(names))}[] | $secret.stringData[.] // ($secret.data[.] // "" | @base64d) | tostring]'
    holds = f"(. as $secret | {texts} | {test})"
    # What only the live object has is no difference. So that says yes by losing its name.
    answers = [f"select({_IS_LIVE} and {holds}) | .metadata.name", ".data, .stringData"]
    answers = answers if live else [f"select({_IS_LIVE} or ({holds} | not)) | .data, .stringData"]
    rest = ".type, .immutable, (.metadata | .annotations, .labels, .finalizers, .ownerReferences)"
    return {"kind": "Secret", "namespace": key[2], "name": key[3], "jqPathExpressions": [*answers, rest]}
