"""Throwaway SSH and GPG keys."""

import contextlib
import tempfile
from pathlib import Path


def ssh_key(lab, kind="ed25519"):
    """Return a public key's line, without its comment."""
    with tempfile.TemporaryDirectory() as folder:
        lab.run(["ssh-keygen", "-q", "-t", kind, "-N", "", "-C", "", "-f", f"{folder}/key"])
        return Path(folder, "key.pub").read_text().strip()


@contextlib.contextmanager
def keyring(lab):
    """Give a function that runs gpg on an empty keyring. Its agent ends when the folder goes."""
    with tempfile.TemporaryDirectory() as home:
        unlocked = ["--batch", "--pinentry-mode", "loopback", "--passphrase", ""]

        def gpg(*words):
            return lab.run(["gpg", "--homedir", home, *unlocked, *words])

        gpg.home = home
        yield gpg


def gpg_key(gpg, address):
    gpg("--quick-generate-key", address, "ed25519", "sign", "1y")
    return gpg("--armor", "--export", address)


def revoked(gpg, fingerprint):
    """Import the certificate that gpg has made with the key. A colon in it prevents an accident."""
    file = Path(gpg.home, "openpgp-revocs.d", f"{fingerprint}.rev")
    file.write_text(file.read_text().replace(":-----BEGIN", "-----BEGIN"))
    gpg("--import", file)
    return gpg("--armor", "--export")
