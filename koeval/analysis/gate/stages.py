"""Whether an application's retrieval or its generation is why a gate failed. It decides nothing."""

from collections.abc import Sequence

from koeval.analysis.case_grid import Places, Scores
from koeval.analysis.gate import reasons
from koeval.analysis.gate.pairs import Guard, Pairs
from koeval.scores import PASS_RATE
from koeval.storage.decisions import Reason
from koeval.tasks.retrieval import RETRIEVED

# The part of a loss from which a stage is one cause of it, and the cause.
_SOME, _MOST = 0.2, 2 / 3
# Another score, such as that of the answers' language, says nothing of the two stages.
_TELLING = (RETRIEVED, "faithful", PASS_RATE)


def stages_at_fault(
    pairs: Pairs, has_main_failed: bool, guards: Sequence[Guard], alpha: float
) -> list[Reason]:
    if not pairs.guarded_scores.get(RETRIEVED):
        return []
    failed = [(g.scores, g.among) for g in guards if g.kind == "category" or g.name in _TELLING]
    failed = [(pairs.grid.main, pairs.sampled)] if has_main_failed else failed
    found = {
        reason.code: reason
        for scores, among in reversed(failed)
        for reason in _stages(pairs, scores, among, alpha)
    }
    return [found[code] for code in sorted(found, reverse=True)]


def _stages(pairs: Pairs, scores: Scores, among: Places, alpha: float) -> list[Reason]:
    """Gains are set against losses, so that a retriever that only varies is not blamed."""
    changes, (before, after) = pairs.changes(scores).real, pairs.grid.further(RETRIEVED).known
    if not (whole := pairs.sample(changes, among)) or whole.mean >= 0:
        return []
    is_answered = ~pairs.unanswered.any(axis=0)
    stages = {"retrieval": abs(after - before) > 0, "generation": (before > 0) & (after == before)}
    is_worse, shares = changes[among] < 0, {}
    for stage, cases in stages.items():
        # The other cases count as unchanged, and those with no score stay out.
        part = pairs.sample(changes * (cases & is_answered), among)
        if part and part.mean / whole.mean >= _SOME and part.high(alpha) < 0:
            shares[stage] = part.mean / whole.mean
    stages["retrieval"] = after < before
    return [
        reasons.lost_in(
            pairs,
            stage,
            len(shares) == 1 and share >= _MOST,
            int((is_worse & (stages[stage] & is_answered)[among]).sum()),
            int(is_worse.sum()),
        )
        for stage, share in shares.items()
    ]
