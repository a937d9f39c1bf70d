"""Whether an application's retrieval or its generation is why a gate failed. It decides nothing."""

from collections.abc import Sequence

import numpy as np

from koeval.analysis.case_grid import Places, Scores
from koeval.analysis.gate import reasons
from koeval.analysis.gate.pairs import Guard, Pairs
from koeval.analysis.paired import Vector
from koeval.scores import PASS_RATE
from koeval.storage.decisions import Reason
from koeval.tasks.retrieval import RANK, RETRIEVED

# The part of a loss from which a stage is one cause of it, and the cause.
_SOME, _MOST = 0.2, 2 / 3
# Another score, such as that of the answers' language, says nothing of the two stages.
_TELLING = (RETRIEVED, "faithful", PASS_RATE)


def stages_at_fault(
    pairs: Pairs, has_main_failed: bool, guards: Sequence[Guard], alpha: float
) -> list[Reason]:
    if not pairs.guarded_scores.get(RETRIEVED) or _may_be_renamed(pairs, alpha):
        return []
    failed = [(g.scores, g.among) for g in guards if g.kind == "category" or g.name in _TELLING]
    failed = [(pairs.grid.main, pairs.sampled)] if has_main_failed else failed
    found = {
        reason.code: reason
        for scores, among in reversed(failed)
        for reason in _stages(pairs, scores, among, alpha)
    }
    return [found[code] for code in sorted(found, reverse=True)]


def _may_be_renamed(pairs: Pairs, alpha: float) -> bool:
    """No document is found and the answers are no worse, as when the passages get other ids."""
    if np.nansum(pairs.grid.further(RETRIEVED).known[1]):
        return False
    sample = pairs.sample(pairs.changes(pairs.grid.main).real, pairs.sampled)
    return not (sample and sample.high(alpha) < 0)


def _stages(pairs: Pairs, scores: Scores, among: Places, alpha: float) -> list[Reason]:
    def shown_loss(changes: Vector) -> float:
        sample = pairs.sample(changes, among)
        return -sample.mean if sample and sample.high(alpha) < 0 else 0

    changes = pairs.changes(scores).real
    if not (whole := shown_loss(changes)):
        return []
    # A document that has slipped down the list is still found, but the generator's input is worse.
    found, ranks = (pairs.grid.further(name).known for name in (RETRIEVED, RANK))
    before, after = np.where(pairs.unanswered, np.nan, found / np.nan_to_num(ranks, nan=1))
    stages = {"generation": (before > 0) & (after >= before)}
    # A retriever that only varies, and is no worse, is not blamed.
    if shown_loss(np.where(pairs.paired, after - before, np.nan)):
        stages["retrieval"] = after < before
    shares = {stage: shown_loss(changes * cases) / whole for stage, cases in stages.items()}
    named = [stage for stage, share in shares.items() if share >= _SOME]
    is_worse = changes[among] < 0
    return [
        reasons.lost_in(
            pairs,
            stage,
            len(named) == 1 and shares[stage] >= _MOST,
            int((is_worse & stages[stage][among]).sum()),
            int(is_worse.sum()),
        )
        for stage in named
    ]
