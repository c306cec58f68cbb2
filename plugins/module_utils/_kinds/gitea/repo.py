"""Brings one repository to the state that a task asks for, and reports on repositories."""

from __future__ import annotations

import base64
import binascii
import dataclasses
import functools

from ..._base.errors import InputError, LifecycleError
from ..._base.files import Edit, File, blob_sha, branch_name, file_path
from ..._base.http import segment
from ..._base.masked_data import secret_values
from ..._base.options import text, typed
from ..._base.task import Json, Task, given
from ..._base.yaml_text import plain
from ..._engine.executor import carry_out
from ..._gitea import names
from ..._gitea.client import Gitea
from ..._gitea.repository import Repository, described
from ..._model.steps import Change
from .attachments import Attachments

DEFAULT_BRANCH = "main"


@dataclasses.dataclass(frozen=True)
class _Options:
    owner: str
    name: str
    state: str
    private: bool | None = None
    description: str | None = None
    default_branch: str | None = None
    is_template: bool | None = None
    template: str | None = None
    topics: list[str] | None = None
    files: Json | None = None
    binary_files: Json | None = None
    commit_message: str | None = None


@dataclasses.dataclass(frozen=True)
class _InfoOptions:
    owner: str
    files: list[str]
    name: str | None = None


def converge(task: Task) -> Json:
    return _RepoState(task, typed(_Options, task.params)).converge()


def report(task: Task) -> Json:
    options = typed(_InfoOptions, task.params)
    owner, gitea = names.plain_name(options.owner, "owner"), Gitea(task)
    if options.name is None:
        kind = "orgs" if gitea.organisation(owner) else "users"
        return {"changed": False, "repositories": list(map(described, gitea.pages(f"/{kind}/{segment(owner)}/repos")))}
    repository = Repository(gitea, owner, names.plain_name(options.name, "name"))
    paths = [file_path(path, "files") for path in options.files]
    if not (repo := repository.read()):
        return {"changed": False, "repositories": []}
    head = None if repo["empty"] else repository.head(repo["default_branch"])
    files = {path: _shown(repository.file(path, head) if head else None) for path in paths}
    # Masked text that a playbook edited and wrote back would put the asterisks into git.
    return {"changed": False, "revealed": {"repositories": [{**described(repo), "commit": head, "files": files}]}}


class _RepoState:
    def __init__(self, task: Task, options: _Options) -> None:
        self._task, self._options = task, options
        self._files = _wanted_files(options)
        task.secrets |= secret_values(dict(options.files or {}))
        self._topics = None if options.topics is None else names.topic_names(options.topics)
        if options.default_branch is not None:
            branch_name(options.default_branch, "default_branch")
        owner, name = names.plain_name(options.owner, "owner"), names.plain_name(options.name, "name")
        self._repository = Repository(Gitea(task), owner, name)
        self._attachments = Attachments(self._repository, task.params)
        self._settings = given(vars(options), "private", "description", "default_branch")
        self._settings.update({} if options.is_template is None else {"template": options.is_template})
        self._subject = f"repository {self._repository}"

    def converge(self) -> Json:
        repo = self._repository.read()
        if self._options.state == "absent":
            delete = functools.partial(self._repository.delete, (repo or {}).get("id", 0))
            return carry_out(self._task, [Change(self._subject, repo and described(repo), None, delete)])
        created: Json = {"changed": False, "diff": []}
        self._attachments.check_users()
        if not repo:
            created = carry_out(self._task, [self._creation()])
            repo = self._repository.read()
        result = carry_out(self._task, self._changes(repo))
        result = {"changed": created["changed"] or result["changed"], "diff": created["diff"] + result["diff"]}
        repo = self._repository.read() if result["changed"] else repo
        head = repo and self._repository.head(repo["default_branch"])
        return {**result, "repository": repo and described(repo), "commit": head}

    def _creation(self) -> Change:
        if self._options.state == "archived":
            raise LifecycleError("not_found", f"there is no {self._subject} to archive, or we may not see it")
        settings = {"private": True, **self._settings}
        template = self._template()
        if not template:
            settings = {"default_branch": DEFAULT_BRANCH, **settings}
        return Change(self._subject, None, settings, lambda: self._repository.create(template, **settings))

    def _template(self) -> Repository | None:
        if not self._options.template:
            return None
        owner, _, name = self._options.template.rpartition("/")
        parts = [names.plain_name(part, "template") for part in (owner or self._repository.owner, name)]
        template = Repository(self._repository.gitea, parts[0], parts[1])
        if not (found := template.read()):
            raise LifecycleError("not_found", f"there is no template {template}, or we may not see it")
        if not found["template"]:
            raise InputError(f"{template} is not a template", advice="Make it one with is_template: true.")
        return template

    def _changes(self, repo: Json | None) -> list[Change]:
        """`repo` is None only in check mode, for one that is still to be created."""
        if repo is None:
            return [self._topics_change([]), self._files_change(None), *self._attachments.changes(exists=False)]
        archived = self._options.state == "archived"
        files = self._files_change(repo)
        if files.needed and archived and repo["archived"]:
            what = f"the {self._subject} is archived, so its files cannot change"
            raise LifecycleError("conflict", what, advice="Write them with state: present first.")
        settings = self._settings_change(repo, self._settings)
        archive = self._settings_change(repo, {"archived": archived})
        rest = [self._topics_change(repo.get("topics") or []), *self._attachments.changes(exists=True)]
        return [files, settings, *rest, archive] if archived else [archive, files, settings, *rest]

    def _settings_change(self, repo: Json, wanted: Json) -> Change:
        before = {name: repo[name] for name in wanted}
        differing = {name: value for name, value in wanted.items() if value != repo[name]}
        return Change(self._subject, before, wanted, lambda: self._repository.edit(repo["id"], **differing))

    def _topics_change(self, present: list[str]) -> Change:
        wanted = {"topics": sorted(present) if self._topics is None else self._topics}

        def apply() -> None:
            self._repository.write("PUT", f"{self._repository.path}/topics", wanted)

        return Change(self._subject, {"topics": sorted(present)}, wanted, apply)

    def _files_change(self, repo: Json | None) -> Change:
        branch = self._options.default_branch or (repo["default_branch"] if repo else DEFAULT_BRANCH)
        head = self._repository.head(branch) if repo and not repo["empty"] else None
        if repo and not head and not repo["empty"]:
            raise InputError(f"default_branch: the {self._subject} has no branch {branch}")
        edits = [
            Edit(path, self._repository.file(path, head) if head else None, content)
            for path, content in self._files.items()
        ]
        edits = [edit for edit in edits if not edit.is_done(edit.before)]
        if edits and head:
            self._repository.require_right_to_commit(branch, edits)
        message = self._options.commit_message or f"Update {', '.join(edit.path for edit in edits)}"
        before = {edit.path: _shown(edit.before) for edit in edits if edit.before}
        after = {e.path: _shown(File(blob_sha(e.content), e.content)) for e in edits if e.content is not None}
        return Change(
            f"files of {self._repository}",
            before,
            after,
            functools.partial(self._repository.commit, branch, edits, message),
        )


def _wanted_files(options: _Options) -> dict[str, bytes | None]:
    files: dict[str, bytes | None] = {}
    for path, content in plain(options.files or {}, "files").items():
        files[file_path(path, "files")] = None if content is None else text(content, f"files.{path}").encode()
    for path, content in (options.binary_files or {}).items():
        if path in files:
            raise InputError(f"{path} is both in files and in binary_files")
        try:
            packed = "".join(text(content, f"binary_files.{path}").split())
            files[file_path(str(path), "binary_files")] = base64.b64decode(packed, validate=True)
        except (binascii.Error, ValueError):
            raise InputError(f"binary_files.{path} is not base64") from None
    return files


def _shown(file: File | None) -> str | None:
    if not file:
        return None
    try:
        if file.content is not None and b"\0" not in file.content:
            return file.content.decode()
    except UnicodeDecodeError:
        pass
    return f"(binary or large file, blob {file.sha})"
