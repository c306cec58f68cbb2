"""Holds promises 10 and 11 against what Kubernetes shows before and after one operation. It never asks the product."""

import base64
import dataclasses

# With any other reason, a task has failed where it should have worked or refused.
REFUSALS = ("protected", "conflict", "not_found", "leftovers_present", "invalid_input")


@dataclasses.dataclass(frozen=True)
class Seen:
    # The uid of each claim that is not being deleted, and the text of each `Secret/key`.
    volumes: dict
    keys: dict
    colour: str = ""


@dataclasses.dataclass(frozen=True)
class Done:
    """One operation: what it was allowed, and what it has said."""

    name: str
    result: dict
    # The values that it was to deploy. None for a delete, and where only the product knows which.
    values: dict | None = None
    delete_volumes: bool = False
    rotates: tuple = ()
    # A delete may take the volumes that it names.
    is_delete: bool = False
    # Its values are broken, so it is meant to fail.
    is_doomed: bool = False
    # It has begun a rollback, and has not refused that.
    goes_back: bool = False


def look(kube, namespace, code):
    def own(kind):
        found = (each for each in kube.list(kind, namespace) if code in each["metadata"]["name"])
        return {each["metadata"]["name"]: each for each in found if "deletionTimestamp" not in each["metadata"]}

    keys = {
        f"{name.removeprefix(f'{code}-')}/{key}": base64.b64decode(text).decode()
        for name, secret in own("Secret").items()
        for key, text in secret.get("data", {}).items()
    }
    volumes = {name: claim["metadata"]["uid"] for name, claim in own("PersistentVolumeClaim").items()}
    config = kube.get("ConfigMap", f"{code}-config", namespace)
    return Seen(volumes, keys, config["data"]["colour"] if config else "")


def violations(before, done, after, by_colour):
    """`by_colour` has the values of each colour that was ever asked for."""
    reason = done.result.get("reason")
    if reason and reason not in REFUSALS and not (done.is_doomed and reason == "stalled"):
        yield f"it fails with {reason}"
    yield from _of_volumes(before, done, after)
    earlier, values = by_colour.get(before.colour, {}), by_colour.get(after.colour, {})
    if set(before.volumes.values()) & set(after.volumes.values()):
        yield from _of_passwords(before, done, after, earlier, values)
    if not reason and done.values and after.colour != done.values["colour"]:
        yield "promise 11: the change has not arrived"
    if done.goes_back and after.colour != before.colour:
        yield "promise 11: the rollback has not arrived"
    if reason in REFUSALS and before.colour and after.colour != before.colour:
        yield "promise 11: a refused change has arrived, or has left nothing running"
    if not reason and values.get("auth.enabled") and after.colour != before.colour:
        yield from _of_effect(before, done, after, earlier, values)


def _of_volumes(before, done, after):
    listed = {each["uid"] for each in done.result.get("deleted", [])}
    for name, uid in before.volumes.items():
        if after.volumes.get(name) == uid:
            continue
        if not (done.delete_volumes or (done.is_delete and uid in listed)):
            yield "promise 10: a volume has gone unasked"
        elif uid not in listed and not done.result.get("failed"):
            yield "promise 10: a volume has gone, and is in no list"


def _of_passwords(before, done, after, earlier, values):
    """A password that the values give can be given again. One that they no longer give cannot."""
    given = {"auth/password": values.get("auth.password"), "token/token": None, "widget/password": None}
    for key, text in given.items():
        was, now = before.keys.get(key), after.keys.get(key)
        is_known = key == "auth/password" and str(was).endswith("-given-password") and now is None
        # An operator's Secret goes with the operator's volume.
        has_no_use = key == "widget/password" and not any(name.endswith("-widget") for name in after.volumes)
        if was and now not in (was, text or was) and not (key in done.rotates or is_known or has_no_use):
            yield f"promise 10: {key} has changed or gone while a volume stays"


def _of_effect(before, done, after, earlier, values):
    password, host, admin = (values[f"auth.{name}"] for name in ("password", "host", "adminPassword"))
    if password and after.keys.get("auth/password") != password:
        yield "promise 11: a given password has not arrived"
    if host and not all(host in after.keys.get(f"auth/{key}", "") for key in ("url", "address")):
        yield "promise 11: a host has not arrived"
    has_new_admin = admin and earlier.get("auth.adminPassword") not in (admin, "", None)
    if has_new_admin and after.keys.get("auth/htpasswd") == before.keys.get("auth/htpasswd"):
        yield "promise 11: the hash of the old password is still there"
    if "auth/password" in done.rotates and not password and after.keys["auth/password"] == before.keys["auth/password"]:
        yield "promise 11: a password is not rotated"
