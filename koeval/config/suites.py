"""Suites: several benchmarks whose plain mean is a score."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import BaseModel

from koeval.config.options import Scoring
from koeval.errors import InputError, suggest
from koeval.phrases import say

KO_H5 = ("ko-arc", "ko-hellaswag", "ko-mmlu", "ko-truthfulqa", "ko-commongen-v2")
BUILT_IN_SUITES = {"ko-h5": KO_H5, "korean-core": ("click", "haerae", "kmmlu", "kmmlu-hard")}
# The slots of the broad suites, with what each stands for.
ABILITIES = {
    "click": "knowledge",
    "hrm8k": "maths",
    "ifeval-ko": "instructions",
    "logickor": "chat",
    "functionchat": "tools",
    "korquad": "reading",
}
BROAD_SUITES = {
    "korean-broad": ("click", "hrm8k", "ifeval-ko", "logickor"),
    "korean-broad-v2": tuple(ABILITIES),
}


class Suite(BaseModel):
    name: str
    # Each slot, with the benchmark that fills it. A slot gives its shots, prompt style and metric.
    slots: dict[str, str]
    # What a request changed for all of its slots, such as the shots.
    changes: dict[str, Any] = {}

    def without_versions(self) -> "Suite":
        """As a run keeps it: a set's version is in the run's protocol."""
        slots = {slot.partition("@")[0]: b.partition("@")[0] for slot, b in self.slots.items()}
        return self.model_copy(update={"slots": slots})

    @property
    def scoring(self) -> Scoring | None:
        """None leaves it to each benchmark."""
        return "likelihood" if self.slots.keys() <= set(KO_H5) else None


def all_suites(defined: Mapping[str, Sequence[str]]) -> dict[str, Suite]:
    """A member is `BENCHMARK`, or `SLOT=BENCHMARK`."""
    # A user's suite keeps a name that a later release gave to one of its own.
    suites = {**BROAD_SUITES, **defined, **BUILT_IN_SUITES}
    return {
        name: Suite(name=name, slots={m.partition("=")[0]: m.rpartition("=")[2] for m in members})
        for name, members in suites.items()
    }


def fill_slots(suites: Sequence[Suite], fillings: Mapping[str, str]) -> list[Suite]:
    known = [slot for suite in suites for slot in suite.without_versions().slots]
    for slot in fillings.keys() - known:
        remedy = (
            suggest(slot, known)
            if known
            else say("benchmark.name_suite_run", "Name a suite to run.")
        )
        raise InputError(say("benchmark.no_slot", "There is no slot {slot!r}.", slot=slot), remedy)
    filled = [
        Suite(
            name=suite.name,
            slots={s: fillings.get(s.partition("@")[0], name) for s, name in suite.slots.items()},
        )
        for suite in suites
    ]
    for suite in filled:
        if len(set(suite.without_versions().slots.values())) < len(suite.slots):
            raise InputError(
                say(
                    "benchmark.benchmark_fills",
                    "One benchmark fills two slots of {name}.",
                    name=suite.name,
                ),
                say("benchmark.give_own", "Give each its own."),
            )
    return filled
