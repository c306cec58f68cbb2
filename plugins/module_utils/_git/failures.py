"""Tells from the words of git and of the git hosts why a call has failed."""

from __future__ import annotations

import re

from .._base.errors import Reason, RequestError

_NO_ANSWER = (
    r"resolve host|connect to|connection (refused|reset|closed)|timed out|error: (429|50[0234])|empty reply"
    r"|internal server error|rpc failed|early eof|hung up|unexpected disconnect|failure when receiving"
)
_NO_RIGHT = ("this account lacks a right on {}", "Give it the right to read and to push.")
_SIGNING = "Check commit.gpgSign, gpg.format and user.signingKey in git's settings."
# The first pattern that is found decides. `{}` is the repository.
_CAUSES: tuple[tuple[str, Reason, str, str], ...] = (
    (
        r"ssh: (command )?not found|cannot (run|exec) \S*ssh|ssh: no such file",
        "invalid_input",
        "{} is reached by the program ssh, which is not on the PATH",
        "Install OpenSSH's client.",
    ),
    (
        r"failed to sign|couldn't load public key|signingkey",
        "invalid_input",
        "git cannot sign a commit for {}",
        _SIGNING,
    ),
    (
        r"verified signature|must be signed|unverified commit|unsigned commit",
        "forbidden",
        "{} takes only signed commits",
        _SIGNING,
    ),
    (
        r"protected branch|branch \S+ is protected|repository rule violations|tf402455"
        r"|permission denied to update branch|modified through pull requests",
        "forbidden",
        "the branch of {} is protected against this commit",
        "Let this account push there, in the repository's branch protection.",
    ),
    # Gitea checks this right in a hook.
    (r"user permission denied for writing|tf401027", "forbidden", *_NO_RIGHT),
    (r"hook declined", "forbidden", "a hook of {} refuses this commit", "Meet the hook's rule, and run again."),
    (
        r"host key verification failed",
        "unreachable",
        "the host key of {} is not known, or has changed",
        "Check the key, and give it in git_known_hosts.",
    ),
    (
        r"ssl certificate|certificate verif|certificate subject|trust anchors|certificate (verify|file)",
        "unreachable",
        "the certificate of {} cannot be verified",
        "For a private CA, set git_ca_cert.",
    ),
    (
        r"authentication failed|could not read (username|password)|permission denied \(|error: 401",
        "unauthorized",
        "{} does not accept these credentials",
        "Set git_username and git_password, or git_ssh_key.",
    ),
    (
        r"error: 403|denied|read.only|not allowed|insufficient permission|unable to create temporary object",
        "forbidden",
        *_NO_RIGHT,
    ),
    (
        r"tf401019|not found|does not appear to be a git repository|could not be found",
        "not_found",
        "there is no repository {} that this account may see",
        "Create it, or check its address and the account's rights.",
    ),
    (r"error: 30\d", "unreachable", "{} redirects, which is never followed", "Give its full address, with .git."),
    (_NO_ANSWER, "unreachable", "{} cannot be reached", ""),
)


def explained(url: str, verb: str, output: str) -> RequestError:
    method, lines = "POST" if verb == "push" else "GET", (line.strip() for line in output.splitlines())
    quote = " ".join(line for line in lines if line not in ("", "remote:", "Done") and not line.startswith("hint:"))
    # The address is the user's own text, and may hold any of these words.
    words = quote.replace(url, "").lower()
    for pattern, reason, what, advice in _CAUSES:
        if re.search(pattern, words):
            error = RequestError(reason, what.format(url), method=method, transient=pattern is _NO_ANSWER)
            return error.saying(quote, advice)
    return RequestError("server_error", f"git {verb} has failed for {url}", method=method).saying(quote)
