"""Tells a violation with what led up to it."""

import math
import time

OPTIONS = ("uid", "delete_volumes", "keep_volumes", "reuse_data", "protected", "delete_shared_namespace")
MOST_EVENTS = 14


def clock(moment):
    return (
        "never" if moment == math.inf else time.strftime("%H:%M:%S", time.localtime(moment)) + f"{moment % 1:.2f}"[1:]
    )


def summary(history):
    deletions = sum(life.doomed < math.inf for life in history.objects)
    previews = sum(life.is_preview and life.gone == math.inf for life in history.lives)
    text = f"{len(history.edits)} hand edits, {len(history.freezes)} freezes, {deletions} deletions judged"
    return f"{text}, {previews} previews left" if previews else text


def told(violation, history):
    lines, life = [f"{violation.kind} at {clock(violation.moment)}: {violation.what}"], violation.life
    if life:
        lines.append(f"born {clock(life.born)}, deleted {clock(life.doomed)}, gone {clock(life.gone)}")
    events = [(each, _task(each, life)) for each in history.done if each.subject in violation.subjects]
    events += [
        (each, f"{each.subject} by hand: {each.kind}") for each in history.edits if each.subject in violation.subjects
    ]
    events += [(each, f"{each.server} frozen") for each in history.freezes]
    before = sorted(
        (each for each in events if each[0].started < violation.moment + 1), key=lambda each: each[0].started
    )
    lines += [f"{clock(each.started)} to {clock(each.ended)} {text}" for each, text in before[-MOST_EVENTS:]]
    return "\n    ".join(lines)


def _task(done, life):
    notes = [f"{name}={done.params[name]}" for name in OPTIONS if done.params.get(name) is not None]
    if life and done.renders is not None:
        notes.append("renders it" if life.source in done.renders else "does not render it")
    parts = [part for part in ("deleted", "leftovers", "retained", "plan") if life and done.lists(life, part)]
    uid = ((done.result or {}).get("uid") or "")[:8]
    listing = f"; lists it in {', '.join(parts)}" if parts else ""
    return f"{done.subject} {done.kind} ({', '.join(notes)}): {done.outcome} {uid}{listing}"
