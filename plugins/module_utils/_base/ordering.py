"""Dependency order. A graph maps each name to the names that must come before it."""

from __future__ import annotations

import graphlib
from collections.abc import Collection, Mapping

from .errors import InputError

Graph = Mapping[str, Collection[str]]


def refuse_cycle(graph: Graph) -> None:
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        raise InputError(f"depends_on forms a cycle: {' -> '.join(reversed(error.args[1]))}") from None


def waves(graph: Graph) -> list[list[str]]:
    """Group the names so that each depends only on earlier groups. Names outside the graph are left out."""
    refuse_cycle(graph)
    sorter = graphlib.TopologicalSorter(
        {name: [each for each in before if each in graph] for name, before in graph.items()}
    )
    sorter.prepare()
    found = []
    while ready := sorter.get_ready():
        found.append(sorted(ready))
        sorter.done(*ready)
    return found
