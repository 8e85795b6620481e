"""The records that answer the questions of `obligations.components.settled`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, cast

from sdn_exact.islands.walks.exact_walk import Member, Walked, question_name
from sdn_exact.islands.walks.island import Island
from sdn_exact.islands.walks.known import KnownComponents, Place
from sdn_exact.islands.walks.points import Path, Site, key_at
from sdn_exact.islands.walks.shells import OnlyClass, Shell
from sdn_exact.islands.walks.solving import Answer, solve
from sdn_exact.obligations import questions
from sdn_exact.obligations.closure import CellBox
from sdn_exact.obligations.components import Facets, IslandOutline, OtherComponents, PathsFor, PointOfCell
from sdn_exact.obligations.grammar import ProofRecord
from sdn_exact.obligations.pieces import Subregion
from sdn_exact.obligations.questions import CheckedPath, Question
from sdn_exact.obligations.systems import name_of, scaled
from sdn_exact.proofs.answers import Answering
from sdn_exact.proofs.records import chunked, rational_words, words
from sdn_solvers.literals import code_of
from sdn_solvers.matrix import Vector

_WORDS_A_POINT = 100  # A point of a path takes as long to check as this many words of a tree.


class ComponentProver:
    """Answers one run of `settled`. `seeds` has a point of each cell that was settled, or a refutation."""

    def __init__(self, known: KnownComponents, seeds: Mapping[Subregion, Answer]) -> None:
        self.known, self.seeds = known, seeds
        self._places: dict[Vector, Place] = {}
        self._members: dict[Subregion, Member] = {}
        self._answers: dict[Any, Answer] = {}
        self._refutation: Callable[[], Iterable[ProofRecord]] = list  # of the next query
        self._is_island = True  # whether the component in question is one

    def answer(self, question: Question) -> Answering[Any]:
        match question:
            case PathsFor():
                return (yield from self._paths(question))
            case questions.Hint():
                value = self._hint(question)
                yield {question.record: value}
                return value
            case PointOfCell(_, cell):
                answer = Answer.at(self._members[cell].point) if cell in self._members else self.seeds[cell]
                yield {"answer": answer.words}
                return answer.point
            case questions.HasPoint(system):
                answer = self._answers.get(question_name(question)) or solve(system)
                yield {"answer": answer.words}
                return answer.point is not None
            case questions.Unsatisfiable():
                yield from self._refutation()
            case questions.RadiusBelow():
                return self._is_island
            case questions.Satisfies():
                pass  # It takes no record.
            case _:
                raise NotImplementedError(type(question).__name__)
        return None

    def _paths(self, question: PathsFor) -> Answering[list[CheckedPath]]:
        known, links = self.known, list[Path]()
        for _, witness in question.findings:
            links += self._links_from(witness, question.complete)
        paths = [(path, False) for path in links]
        if question.complete and not known.lone:
            paths += [(path, False) for walked in known.bulky for path in walked.links()] + known.paths
        yield from chunked("paths", (path.entry() for path, _ in paths), lambda entry: _WORDS_A_POINT * len(entry[1]))
        return [CheckedPath(list(path.points), is_wide) for path, is_wide in paths]

    def _links_from(self, witness: Vector, complete: bool) -> list[Path]:
        """Find the island that holds a witness. Return paths to the witness's cell, and on to others if needed."""
        systems = self.known.systems
        point = name_of(scaled(systems.forms.box.to_cube(witness)))
        place = self.known.place_of(Site(key_at(systems, point), point))
        if place is None or not isinstance(island := place.component, Island):
            raise RuntimeError("A finding's witness lies in no proved island. Please report this network as a bug.")
        self._places[witness] = place
        if place.member is None or isinstance(island.outline, Shell):
            return []
        onward = island.outline.links() if complete or island.measure else []
        return [Path([place.member.cell.key], [point, place.member.point]), *onward]

    def _hint(self, hint: Question) -> Any:
        match hint:
            case IslandOutline(witness):
                island, member = self._places[witness]
                return self._outline(cast(Island, island), member)
            case OtherComponents():
                lone, self._is_island = self.known.lone, False
                if isinstance(lone, OnlyClass):
                    self._refutation = lone.records
                    return [{"alone": True, "class": lone.label}]
                others = [lone] if lone else self.known.bulky
                return [{"alone": bool(lone), "cells": self._cells(walked)} for walked in others]
            case Facets(cell):
                return self._members[cell].facets
            case CellBox(cell):
                return rational_words(self._members[cell].bounds)
        raise NotImplementedError(type(hint).__name__)

    def _outline(self, island: Island, first: Member | None) -> ProofRecord:
        rival = {"rival": words(island.rival.point)}
        if isinstance(island.outline, Shell):
            inner, outer, self._refutation = island.outline
            return rival | {"shell": [rational_words(inner), rational_words(outer)]}
        return rival | {"cells": self._cells(island.outline, first)}

    def _cells(self, walked: Walked, first: Member | None = None) -> list[Any]:
        """List a component's cells, and be ready for the questions about them."""
        self._members |= {member.cell: member for member in walked.members}
        self._answers |= walked.answers
        cells = [member.cell for member in sorted(walked.members, key=lambda member: member is not first)]
        return [[list(cell.key), [*map(code_of, cell.rows)]] for cell in cells]
