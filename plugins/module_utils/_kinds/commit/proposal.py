"""The option `review` of a commit: it waits on a branch, and on Gitea in a pull request, until someone merges it."""

from __future__ import annotations

from ..._base.errors import LifecycleError, RequestError
from ..._base.masking import without
from ..._git import history
from ..._git.remote import Remote
from ..._gitea import pulls
from ..git_access import GitAccess


def branch_of(commit: str) -> str:
    return f"review/commit-{commit[:8]}"


def awaiting(access: GitAccess, remote: Remote, base: str, commit: str, body: str) -> LifecycleError:
    """Open the pull request if there is none yet, and say where the change waits."""
    branch, repository = branch_of(commit), access.in_gitea(remote.url)
    pull = repository and pulls.find(repository, base, branch)
    if repository and not pull and not remote.task.check_mode:
        title = history.parent_and_message(remote, commit)[1].partition("\n")[0]
        try:
            pull = pulls.create(repository, base, branch, title, without(remote.task.secrets, body))
        except RequestError as error:
            if error.status not in (403, 404):
                raise
            remote.task.warn(f"No pull request was opened, since this account may not open one in {repository}.")
    review = {"branch": branch, "url": pull["html_url"] if pull else None}
    if pull and pull["state"] != "open":
        advice = f"To propose it again, reopen that, or delete the branch {branch}."
        return LifecycleError("conflict", f"this change was closed: {review['url']}", advice=advice, review=review)
    where = f"at {review['url']}" if pull else f"on the branch {branch} of {remote}"
    advice = f"Merge it into {base}, and run this task again."
    return LifecycleError("awaiting_approval", f"the change awaits its review {where}", advice=advice, review=review)
