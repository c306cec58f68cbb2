"""Reads a public key with the program gpg, and imports nothing."""

from __future__ import annotations

import dataclasses
import subprocess
import tempfile

from ..._base.errors import InputError
from ..._base.task import Json

LONGEST_KEY = 200_000
_REVOKED = "revoked"


@dataclasses.dataclass(frozen=True)
class PublicKey:
    fingerprint: str
    # Its owners and subkeys with their ends, which is what a renewal changes.
    details: Json

    @property
    def id(self) -> str:
        return self.fingerprint[-16:]

    @property
    def revoked(self) -> set[str]:
        return {key for key, end in self.details["keys"].items() if end == _REVOKED}


def read(text: str) -> PublicKey:
    if "PRIVATE KEY" in text:
        raise InputError("public_key holds a private key", advice="Give what `gpg --armor --export` prints.")
    if len(text) > LONGEST_KEY:
        advice = "Export it with `--export-options export-minimal`."
        raise InputError(f"public_key has more than {LONGEST_KEY:,} characters", advice=advice)
    with tempfile.TemporaryDirectory() as home:
        command = ["gpg", "--homedir", home, "--batch", "--no-autostart", "--with-colons", "--show-keys"]
        try:
            done = subprocess.run(
                command, input=text, capture_output=True, encoding="utf-8", errors="replace", check=False
            )
        except FileNotFoundError:
            raise InputError("the program gpg is not installed, and is needed to read public_key") from None
    rows = [line.split(":") for line in done.stdout.splitlines()]
    # Two keys in one entry would make Argo CD's whole list unreadable.
    if done.returncode or (count := sum(row[0] == "pub" for row in rows)) == 0:
        raise InputError("public_key is not a GPG public key", advice="Give what `gpg --armor --export` prints.")
    if count > 1:
        raise InputError(f"public_key holds {count} keys", advice="Give each its own task.")
    keys = {
        row[4]: _REVOKED if row[1] == "r" else f"expires {row[6] or 'never'}"
        for row in rows
        if row[0] in ("pub", "sub")
    }
    owners = sorted(row[9] for row in rows if row[0] == "uid")
    return PublicKey(next(row[9] for row in rows if row[0] == "fpr"), {"owners": owners, "keys": keys})
