"""Finds the answers that two runs gave to questions whose score changed."""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from koeval.analysis.schemas import Flip
from koeval.analysis.scored_run import ScoredRun
from koeval.data.samples import shuffle_key
from koeval.reports import privacy
from koeval.reports.rows import Fill, as_stored
from koeval.scores import Answer
from koeval.storage.scorecard import by_question
from koeval.storage.store import Store

_FEW_LOSSES, _FEW_GAINS = 2, 1


@dataclass(frozen=True)
class Change:
    flip: Flip
    before: Answer
    after: Answer
    # False where either run asked the question several times.
    is_only_pair: bool

    @property
    def is_gain(self) -> bool:
        return self.flip.candidate > self.flip.base


async def a_few_changes(store: Store, old: ScoredRun, new: ScoredRun) -> list[Change]:
    """Drawn at random, and the same each time."""
    from koeval.analysis.compare import compare

    shown = privacy.disclosure(old.run, new.run)
    comparison = await asyncio.to_thread(compare, old, new, None, shown)
    flips = sorted(comparison.flips or (), key=lambda flip: shuffle_key(flip.id, 0))
    losses = [flip for flip in flips if flip.candidate < flip.base][:_FEW_LOSSES]
    gains = [flip for flip in flips if flip.candidate > flip.base][:_FEW_GAINS]
    return await read_changes(store, old, new, losses + gains)


async def read_changes(
    store: Store, old: ScoredRun, new: ScoredRun, flips: Sequence[Flip], fill: Fill = as_stored
) -> list[Change]:
    before, after = [
        await fill(side.run, await _read(store, side, ids)) if ids else []
        for side, ids in zip((old, new), _ids_of(flips), strict=True)
    ]
    return await asyncio.to_thread(changes_in, flips, before, after)


async def _read(store: Store, side: ScoredRun, ids: set[str]) -> Iterable[Answer]:
    if len(side.card.ids) != side.report.counts.total:
        return await store.results.answers(side.run)
    # With one answer a question, the scorecard's order is that of the answers.
    numbers = [number for number, id_ in enumerate(side.card.ids) if id_ in ids]
    return await store.results.some_answers(side.run, lambda _: numbers)


def changes_in(
    flips: Sequence[Flip], base: Iterable[Answer], candidate: Iterable[Answer]
) -> list[Change]:
    before, after = map(answers_to, _ids_of(flips), (base, candidate))
    changes = []
    for flip in flips:
        old, new = before[flip.base_id], after[flip.id]
        pair = _telling_pair(old, new, flip.candidate > flip.base)
        changes.append(Change(flip, *pair, is_only_pair=len(old) == len(new) == 1))
    return changes


def _ids_of(flips: Sequence[Flip]) -> tuple[set[str], set[str]]:
    return {flip.base_id for flip in flips}, {flip.id for flip in flips}


def answers_to(ids: set[str], answers: Iterable[Answer]) -> dict[str, list[Answer]]:
    wanted = (a for a in answers if a.question.id in ids and a.shown_outcome != "failed")
    return {group[0].question.id: group for group in by_question(wanted)}


def _telling_pair(
    before: Sequence[Answer], after: Sequence[Answer], gained: bool
) -> tuple[Answer, Answer]:
    """Two replies that show the change, to the same prompt if there are such."""

    def value(answer: Answer) -> float:
        return answer.score.value if gained else -answer.score.value

    by_variant = {answer.variant: answer for answer in before}
    for new in after:
        if (old := by_variant.get(new.variant)) and value(new) > value(old):
            return old, new
    return min(before, key=value), max(after, key=value)
