"""Daily motifs drawn as graphs."""

import math
from collections.abc import Iterable
from itertools import permutations

from markupsafe import Markup

from citycast.report.parts import render

RING, NODE, HEAD = 40, 9, 9
"""Radii and a length, in a square of side 120."""


def motif_cards(motifs: Iterable[tuple[str, str, str]]) -> Markup:
    """From each motif's name, as `people.motifs` gives it, a figure and a line under it."""
    cards = []
    for name, value, detail in motifs:
        edges = [(ord(edge[0]) - ord("A"), ord(edge[2]) - ord("A")) for edge in name.split() if ">" in edge]
        places = 1 + max(map(max, edges), default=0)
        points = _layout(places, edges)
        arrows = [_arrow(points[i], points[j], (j, i) in edges) for i, j in edges]
        nodes = [(round(point.real, 1), round(point.imag, 1)) for point in points]
        cards.append({"name": name, "value": value, "detail": detail, "nodes": nodes, "arrows": arrows})
    return render("graphs", cards=cards)


def _layout(places: int, edges: list[tuple[int, int]]) -> list[complex]:
    """On a ring, in the order that makes the edges shortest, with the first place at the bottom."""
    if places == 1:
        return [0j]
    ring = [RING * 1j * math.e ** (2j * math.pi * k / places) for k in range(places)]
    middle = (max(point.imag for point in ring) + min(point.imag for point in ring)) / 2
    orders = ([ring[0], *rest] for rest in permutations(ring[1:]))
    best = min(orders, key=lambda points: round(sum(abs(points[i] - points[j]) for i, j in edges), 6))
    return [point - middle * 1j for point in best]


def _arrow(start: complex, end: complex, is_paired: bool) -> tuple[str, str]:
    """The paths of its line and its head. One of a pair keeps to its own side."""
    along = (end - start) / abs(end - start)
    side = along * 4j * is_paired
    tail, tip = start + NODE * along + side, end - NODE * along + side
    neck = tip - HEAD * along

    def path(*points: complex) -> str:
        return "M" + " ".join(f"{point.real:.1f},{point.imag:.1f}" for point in points)

    return path(tail, neck), path(tip, neck + along * 3.4j, neck - along * 3.4j) + "Z"
