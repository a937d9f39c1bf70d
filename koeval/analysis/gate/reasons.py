"""A verdict's reasons in words. Each says what to do, where there is something."""

from collections.abc import Sequence

import numpy as np

from koeval.analysis.gate.pairs import Guard, Pairs
from koeval.config.checksums import comparable, guidance_checksum
from koeval.config.options import Protocol, flag_of
from koeval.errors import some
from koeval.phrases import Phrase, joined, say, score_name
from koeval.scores import UNUSABLE_JUDGE
from koeval.storage.decisions import Reason, Rule
from koeval.storage.scorecard import VERSION, Figure, RunFacts
from koeval.tasks.retrieval import RETRIEVED
from koeval.text.display import score

_MOST_NAMED = 5


def _reason(code: str, *sentences: Phrase | None) -> Reason:
    return Reason(code=code, text=joined(sentences))


ASKING = _reason("asking", say("gate.asking", "The questions asked so far do not settle it."))
NONE_ANSWERED = _reason(
    "none_answered",
    say(
        "gate.none_answered",
        "Every case was blocked or cut off in one of the runs, so the models were not compared.",
    ),
)


def passed(rule: Rule, smallest_margin: float) -> Reason:
    if rule.gate_on == "drop":
        text = say(
            "gate.no_drop",
            "That does not show it to be as good: a loss of up to {loss:g} percentage points is "
            "not ruled out.",
            loss=smallest_margin,
        )
        return _reason("no_drop", text)
    text = say(
        "gate.within_margin",
        "The candidate is at most {loss:g} percentage points worse (95% confidence), and the "
        "margin is {margin:g}.",
        loss=min(smallest_margin, rule.margin),
        margin=rule.margin,
    )
    return _reason("within_margin", text)


def worse(pairs: Pairs, rule: Rule, mean: float, shown: float, where_answered: bool) -> Reason:
    if where_answered:
        text = say(
            "gate.worse_where_answered",
            "On the cases that both runs answered, the candidate is worse. The base's blocked or "
            "cut-off replies hide that in the overall score.",
        )
        figure = say("gate.loss", "The loss is {loss:.1f} percentage points.", loss=-100 * mean)
        return _reason(
            "worse_where_answered", text, figure if pairs.candidate.run.by_question else None
        )
    text = say(
        "gate.worse",
        "The candidate is {loss:.1f} percentage points worse, and at least {shown:.1f} (95% "
        "confidence). The margin is {margin:g}.",
        loss=-100 * mean,
        shown=100 * shown,
        margin=rule.margin,
    )
    return _reason("worse", text)


def lost_replies(pairs: Pairs) -> list[Reason]:
    """The candidate's, of the kind that it has more of than the base."""
    grid, run = pairs.grid, pairs.candidate.run
    (was_cut, cut), (was_blocked, blocked) = (
        (marks & pairs.asked).sum(axis=1) for marks in (grid.cut_off, grid.blocked)
    )
    if blocked - was_blocked > max(cut - was_cut, 0):
        cause = say("gate.blocked", "The cause is a content filter, which blocked the candidate.")
        remedy = say("gate.same_filter", "Give it the base's filter, and run it again.")
        return [_reason("blocked", cause, _of_the_cases(pairs, blocked), remedy)]
    if cut <= was_cut:
        return []
    cause = say(
        "gate.cut_off", "The cause is the token cap, which cut off the candidate's replies."
    )
    remedy = say("gate.raise_cap", "Run it again with a higher --max-tokens.")
    if run.may_reask:
        remedy = say(
            "gate.reask",
            "Ask only those again: `koeval reask {run} --max-tokens {cap}`.",
            run=run.run_id,
            cap=4 * run.protocol.max_tokens,
        ).in_console(remedy)
    return [_reason("cut_off", cause, _of_the_cases(pairs, cut), remedy)]


def lost_in(pairs: Pairs, stage: str, is_alone: bool, count: int, total: int) -> Reason:
    """`count` of the `total` cases that got worse are put down to that part of an application."""
    texts = {
        ("retrieval", True): say("gate.retrieval", "The cause is retrieval."),
        ("retrieval", False): say("gate.partly_retrieval", "One cause is retrieval."),
        ("generation", True): say("gate.generation", "The cause is generation."),
        ("generation", False): say("gate.partly_generation", "One cause is generation."),
    }
    evidence = {
        "retrieval": say(
            "gate.no_longer_found",
            "In {count:,} of the {total:,} cases that got worse, the expected document is no "
            "longer found, or ranks lower.",
            count=count,
            total=total,
        ),
        "generation": say(
            "gate.still_found",
            "In {count:,} of the {total:,} cases that got worse, the expected document is still "
            "found, and ranks no lower.",
            count=count,
            total=total,
        ),
    }
    shown = evidence[stage] if pairs.candidate.run.by_question else None
    return _reason(stage, texts[stage, is_alone], shown)


def _of_the_cases(pairs: Pairs, count: int) -> Phrase | None:
    total = pairs.asked.sum()
    text = say(
        "gate.of_the_cases", "That is {count:,} of {total:,} cases.", count=count, total=total
    )
    return text if pairs.candidate.run.by_question else None


def guards_failed(pairs: Pairs, guards: Sequence[Guard]) -> list[Reason]:
    reasons = []
    for kind in ("score", "category"):
        own = [guard for guard in guards if guard.kind == kind]
        if names := some((_with_figures(pairs, guard) for guard in own), _MOST_NAMED):
            limit = 100 * own[0].limit
            texts = {
                "score": say(
                    "gate.score_worse",
                    "A score is worse by more than the margin: {names}.",
                    names=names,
                ),
                "category": say(
                    "gate.category_worse",
                    "A category is worse by more than {limit:g} percentage points: {names}.",
                    limit=limit,
                    names=names,
                ),
            }
            reasons.append(_reason(f"{kind}_worse", texts[kind]))
    return reasons


def _with_figures(pairs: Pairs, guard: Guard) -> str:
    if not pairs.candidate.run.by_question:
        return _name_of(guard)
    known = guard.scores.known[:, guard.among[pairs.paired[guard.among]]]
    least, most = guard.metric.range or (0, 1)
    means = least + (most - least) * known[:, ~np.isnan(known).any(axis=0)].mean(axis=1)
    return joined([_name_of(guard), f"({' → '.join(score(mean, guard.metric) for mean in means)})"])


def _name_of(guard: Guard) -> str:
    return score_name(guard.name) if guard.kind == "score" else guard.name


def too_few(
    rule: Rule, loss: float, needed: int | None, bounds: tuple[int, int | None] | None
) -> Reason:
    cause = say(
        "gate.too_few",
        "A loss of over {loss:g} percentage points is ruled out (95% confidence), but the margin "
        "is {margin:g}.",
        loss=loss,
        margin=rule.margin,
    )
    if needed is None:
        remedy = say(
            "gate.too_near",
            "The difference is so near the margin that more questions are unlikely to settle it.",
        )
    elif bounds is None:
        remedy = say(
            "gate.needs", "About {needed:,} questions in all would settle it.", needed=needed
        )
    elif bounds[1] is None:
        remedy = say(
            "gate.needs_at_least",
            "About {needed:,} questions in all would settle it if the difference holds: at least "
            "{fewest:,}, and perhaps far more.",
            needed=needed,
            fewest=bounds[0],
        )
    else:
        remedy = say(
            "gate.needs_range",
            "From {fewest:,} to {most:,} questions in all would settle it.",
            fewest=bounds[0],
            most=bounds[1],
        )
    return _reason("too_few", cause, remedy)


def out_of_reach(rule: Rule, benchmark: str, least: float, usual: float) -> Phrase | None:
    """Before anything is asked. The two figures are those of `margins_within_reach`."""
    if rule.gate_on == "drop" or rule.margin >= usual:
        return None
    if rule.margin < least:
        cause = say(
            "gate.out_of_reach",
            "A margin of {margin:g} is out of reach on {name}: even a candidate that gives the "
            "same answers would be inconclusive.",
            margin=rule.margin,
            name=benchmark,
        )
    else:
        cause = say(
            "gate.hard_to_reach",
            "A margin of {margin:g} is tight for {name}: an equally good candidate will often be "
            "inconclusive.",
            margin=rule.margin,
            name=benchmark,
        )
    remedy = say(
        "gate.widen_or_drop",
        "Ask more cases, widen the margin, or ask only whether it is shown to be worse, with "
        "--gate-on drop in `run` or `compare`.",
    ).in_console(say("gate.widen", "Ask more cases, or widen the margin."))
    return joined([cause, remedy])


def unmeasured(pairs: Pairs, added_alone: bool) -> list[Reason]:
    could = say("gate.could_change", "They could change the result.")
    added = (
        [_reason("added", _added(pairs), could, _on_todays_cases(pairs))]
        if pairs.added.any()
        else []
    )
    remedy = say("gate.mend_unscored", "The runs' reports say why, and what to do.")
    return added if added_alone else [_reason("unscored", _unscored(pairs), could, remedy), *added]


def guard_unmeasured(pairs: Pairs, guard: Guard) -> Reason:
    text = say(
        "gate.guard_unmeasured",
        "So many cases have no score or no pair that they could hide a fall in {name}.",
        name=_name_of(guard),
    )
    scorers = pairs.earlier.protocol.scorers
    if guard.kind == "category" and pairs.added[guard.among].any():
        return _reason("added", text, _on_todays_cases(pairs))
    if guard.kind == "score" and pairs.earlier.is_realigned and guard.name in scorers:
        return _reason("unscored", text, _on_todays_cases(pairs))
    return _reason(
        "unscored", text, say("gate.mend_unscored", "The runs' reports say why, and what to do.")
    )


def _added(pairs: Pairs) -> Phrase:
    if not pairs.lacking:
        return say(
            "gate.new_cases",
            "{count:,} of the cases are new or reworded since {run} was run. The base gets "
            "full marks on those, so a right answer costs the candidate nothing, and a wrong one "
            "counts.",
            count=pairs.added.sum(),
            run=pairs.earlier.run_id,
        )
    return say(
        "gate.added",
        "{count:,} of the cases were added after {run} was run, and count against the candidate.",
        count=pairs.added.sum(),
        run=pairs.earlier.run_id,
    )


def _on_todays_cases(pairs: Pairs) -> Phrase:
    return _run_again(pairs.earlier, (pairs.candidate, pairs.base)[pairs.lacking].run.protocol)


def _run_again(run: RunFacts, today: Protocol) -> Phrase:
    """On today's cases, paying only for what has changed where the replies are at hand."""
    if run.model.startswith("log:"):
        return say(
            "gate.same_log_questions",
            "Score logs of the same questions, or hold one alone to --require by comparing it "
            "with itself.",
        )
    # A set of choices that gains an open case is asked in another way.
    may_reuse = run.has_replies and run.protocol.task == today.task
    how = f"--reuse {run.run_id}" if may_reuse else f"--model {run.model}"
    is_taken_over = may_reuse and run.protocol.judge == today.judge
    judge = f" --judge {today.judge}" if today.judge and not is_taken_over else ""
    command = f"koeval run {run.benchmark} {how}{judge}"
    remedy = say("gate.run_again", "Make a new baseline: `{command}`.", command=command)
    # A command that lacked its prompt would make a weak baseline, which anything passes.
    if not may_reuse and not run.imported:
        remedy = say(
            "gate.repeat_command",
            "Make a new baseline: repeat the command that made {run}, `{command} ...`, with all "
            "its options, such as its prompt and its scorers.",
            run=run.run_id,
            command=command,
        )
    return remedy.in_console(
        say("gate.test_again", "Test {model} again, on today's cases.", model=run.model)
    )


def _unscored(pairs: Pairs) -> Phrase:
    return say(
        "gate.unscored",
        "{count:,} of the cases failed or went unjudged, and count against the candidate.",
        count=(pairs.grid.unscored.any(axis=0) & pairs.asked).sum(),
    )


def key_changed(pairs: Pairs) -> Reason:
    cause = say(
        "gate.key_changed",
        "The key of {count:,} of the cases has changed since {run} was scored, and its replies "
        "cannot be scored again here for free.",
        count=pairs.rekeyed.sum(),
        run=pairs.earlier.run_id,
    )
    return _reason("key_changed", cause, _on_todays_cases(pairs))


def incomplete(pairs: Pairs) -> list[Reason]:
    runs = [card.run.run_id for card in (pairs.base, pairs.candidate) if not card.run.is_complete]
    text = say("gate.incomplete", "Only complete runs can pass. Resume {runs}.", runs=some(runs))
    return [_reason("incomplete", text)] if runs else []


def scores_changed(pairs: Pairs) -> list[Reason]:
    """A score that both runs have, under an edited scorer or another pass mark."""
    cards = pairs.base, pairs.candidate
    names = [
        name
        for name, is_alike in pairs.guarded_scores.items()
        if not is_alike and all(name in card.metrics for card in cards)
    ]
    if not names:
        return []
    cause = say(
        "gate.score_changed",
        "The rule for {names} has changed between the runs, so a fall in it could not be seen.",
        names=some(map(score_name, names)),
    )
    run, today = pairs.base.run, pairs.candidate.run.protocol
    remedy = _run_again(run, today)
    if run.has_replies and names[0] in today.scorers:
        remedy = say(
            "gate.rescore_further",
            "Score the base again, for free, and use that run: `koeval rescore {run} --scorer "
            "{name}`.",
            run=run.run_id,
            name=",".join(names),
        ).in_console("")
    return [_reason("score_changed", cause, remedy)]


def scorers_omitted(pairs: Pairs) -> list[Reason]:
    """What the base was asked to keep must not go unguarded."""
    old, new = pairs.base, pairs.candidate
    # A bare model has no retriever to guard.
    spared = [RETRIEVED] if new.run.protocol.app_inputs is None else []
    had = *new.metrics, *new.run.protocol.scorers, *spared
    names = [
        name
        for name in old.run.protocol.requested_scorers
        if name in pairs.guarded_scores and name not in had
    ]
    cause = say(
        "gate.scorer_omitted",
        "The base is scored by {names} and the candidate is not, so a fall could not be seen.",
        names=some(map(score_name, names)),
    )
    remedy = say(
        "gate.rescore_candidate",
        "Score its replies, and use that run: `koeval rescore {run} --scorer {name}`.",
        run=new.run.run_id,
        name=",".join(names),
    ).in_console("")
    reason = _reason("scorer_omitted", cause, remedy if new.run.has_replies else None)
    return [reason] if names else []


def reused(pairs: Pairs) -> list[Reason]:
    """The same replies would agree with themselves, whatever the model has become."""
    runs = pairs.base.run, pairs.candidate.run
    old, new = (
        (run.model, protocol.system, protocol.prompt, protocol.passage, protocol.parameters)
        for run, protocol in zip(runs, comparable([run.protocol for run in runs]), strict=True)
    )
    text = say(
        "gate.reused",
        "The candidate is the base's model with reused replies, which cannot show a change. Run it "
        "afresh.",
    )
    return [_reason("reused", text)] if pairs.candidate.run.is_reused and old == new else []


def incomparable(pairs: Pairs) -> list[Reason]:
    base, candidate = pairs.base, pairs.candidate
    old, new = base.run.protocol, candidate.run.protocol
    if new.plugin and old.scorer_version != new.scorer_version:
        cause = say("gate.scorer_edited", "The benchmark's scorer was edited between the two runs.")
        remedy = say(
            "gate.rescore", "Score the earlier one again, for free: `koeval rescore RUN`."
        ).in_console("")
        return [_reason("scorer_changed", cause, remedy)]
    if base.has_unusable_judge or candidate.has_unusable_judge:
        return [_reason("unusable_judge", UNUSABLE_JUDGE)]
    if reason := judges_differ(base.run, candidate.run.protocol):
        return [reason]
    if base.judge_versions and candidate.judge_versions not in (set(), base.judge_versions):
        cause = say(
            "gate.judge_changed",
            "The judge was {before} for the base and {after} for the candidate, so the difference "
            "may be the judge's.",
            before=some(sorted(base.judge_versions)),
            after=some(sorted(candidate.judge_versions)),
        )
        # Under two versions, a run must be judged again whichever the other had.
        stale = base if len(candidate.judge_versions) == 1 else candidate
        return [_reason("judge_changed", cause, _judge_again(stale.run, candidate.run.protocol))]
    if not pairs.paired.any():
        cause = say("gate.no_pairs", "The two runs have no case in common.")
        no_pairs = _reason("no_pairs", cause, _on_todays_cases(pairs))
        return [key_changed(pairs) if pairs.rekeyed.any() else no_pairs]
    return []


def judges_differ(base: RunFacts, candidate: Protocol) -> Reason | None:
    """As far as that can be told before anything is asked."""
    from koeval.benchmarks import lacks_its_judge

    own = base.protocol
    if lacks_its_judge(own) != lacks_its_judge(candidate):
        cause = say(
            "gate.one_judged",
            "Only one of the runs had a judge, who may pass what the exact rule fails. Run both "
            "with the same judge, or both with none.",
        )
        return _reason("judge_differs", cause)
    by_rubric = own.is_graded and candidate.is_graded
    before, after = (_judge_of(each, by_rubric) for each in (own, candidate))
    if own.judge and candidate.judge and before != after:
        cause = say(
            "gate.judge_differs",
            "The base was judged by {before} and the candidate by {after}, so the difference may "
            "be the judges'.",
            before=before,
            after=after,
        )
        return _reason("judge_differs", cause, _judge_again(base, candidate))
    if own.judge and candidate.judge and guidance_checksum(own) != guidance_checksum(candidate):
        remedy = say(
            "gate.same_guidance",
            "Give both the same with `koeval rescore RUN --judge MODEL --judge-guidance TEXT`.",
        ).in_console("")
        cause = say("compare.guidance_differs", "The runs were judged under different guidance.")
        return _reason("judge_differs", cause, remedy)
    if own.has_baseline_judge or candidate.has_baseline_judge:
        remedy = say(
            "gate.choose_judge", "Choose a model with `koeval rescore RUN --judge MODEL`."
        ).in_console("")
        cause = say("gate.baseline_judge", "A baseline cannot judge.")
        return _reason("baseline_judge", cause, remedy)
    return None


def _judge_of(protocol: Protocol, by_rubric: bool) -> str:
    effort = protocol.judge_effort
    details = ", ".join(filter(None, [protocol.rubric_version if by_rubric else None, effort]))
    return f"{protocol.judge} ({details})" if details else str(protocol.judge)


def _judge_again(run: RunFacts, protocol: Protocol) -> Phrase:
    if not run.has_replies:
        return _run_again(run, protocol)
    effort = protocol.judge_effort
    return say(
        "gate.judge_again",
        "Have it judged again, and use that run: `koeval rescore {run} --judge {judge}`.",
        run=run.run_id,
        judge=" ".join(
            [str(protocol.judge), *([flag_of("judge_reasoning_effort"), effort] if effort else [])]
        ),
    ).in_console(say("gate.test_again", "Test {model} again, on today's cases.", model=run.model))


def not_met(requirement: str, figure: Figure) -> Reason:
    text = say(
        "gate.not_met",
        "The requirement {requirement} is not met: the figure is {figure}.",
        requirement=requirement,
        figure=score(figure.value, figure.metric),
    )
    return _reason("requirement", text)


def not_measured(requirement: str) -> Reason:
    text = say(
        "gate.not_measured",
        "The requirement {requirement} cannot be checked: the run lacks that figure, or the cases "
        "with no score could change it.",
        requirement=requirement,
    )
    return _reason("requirement_unknown", text)


def coverage(pairs: Pairs, causes: Sequence[Reason], too_small: Sequence[str]) -> list[Reason]:
    """What the verdict covers, and what it does not. None of it decides."""
    grid, said, found = pairs.grid, {cause.code for cause in causes}, []
    if pairs.added.any() and "added" not in said:
        found.append(_reason("counts_added", _added(pairs)))
    if (grid.unscored.any(axis=0) & pairs.asked).any() and "unscored" not in said:
        found.append(_reason("counts_unscored", _unscored(pairs)))
    if outside := int((~pairs.in_scope & ~pairs.rekeyed).sum()):
        text = say(
            "gate.scope",
            "The verdict covers {count:,} cases. It leaves out {outside:,} that only one run has.",
            count=pairs.in_scope.sum(),
            outside=outside,
        )
        if pairs.added.any():
            text = say(
                "gate.scope_with_new",
                "The verdict covers {count:,} cases: {paired:,} that both runs have, and {added:,} "
                "new. It leaves out {outside:,} that only one run has, such as a case's old "
                "wording.",
                count=pairs.in_scope.sum(),
                paired=pairs.paired.sum(),
                added=pairs.added.sum(),
                outside=outside,
            )
        found.append(_reason("scope", text))
    cases, units = pairs.in_scope.sum(), len(np.unique(grid.units[pairs.in_scope]))
    if units < 0.95 * cases:
        text = say(
            "gate.units",
            "The {cases:,} cases count as {units:,}, since copies and groups are not independent.",
            cases=cases,
            units=units,
        )
        found.append(_reason("units", text))
    if pairs.base.run.is_realigned or pairs.candidate.run.is_realigned:
        text = say(
            "gate.realigned", "Stored replies were scored again, under today's keys and rules."
        )
        found.append(_reason("realigned", text))
    if too_small:
        text = say(
            "gate.small_categories",
            "Too small to show even a total collapse: {names}.",
            names=some(too_small, _MOST_NAMED),
        )
        found.append(_reason("small_categories", text))
    if unchecked := some(_unchecked(pairs), 10):
        text = say(
            "gate.not_checked",
            "Not checked, since the two runs did not record it alike: {names}.",
            names=unchecked,
        )
        found.append(_reason("not_checked", text))
    return found


def _unchecked(pairs: Pairs) -> list[str]:
    cards = pairs.base, pairs.candidate
    old, new = (card.run.protocol for card in cards)
    gaps = {
        say("gate.cut_off_replies", "cut-off replies"): any(c.version < VERSION for c in cards),
        say("gate.judge_version", "the judge's version"): bool(old.judge and new.judge)
        and not all(card.judge_versions for card in cards),
        say("gate.readers", "the rules that read the answers"): old.task == new.task
        and (old.scorer_version, old.extractor) != (new.scorer_version, new.extractor),
    }
    # A run that has the scorer and no score had no answer that it applies to.
    had = [{*card.metrics, *card.run.protocol.scorers} for card in cards]
    scores = [name for name in pairs.guarded_scores if not all(name in own for own in had)]
    return [*map(score_name, scores), *(name for name, is_gap in gaps.items() if is_gap)]
