"""The request that starts an experiment. An experiment's file is the same, in YAML."""

import hashlib
import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from koeval.config.options import JudgeParameters, Name, Options, Parameters
from koeval.errors import suggest
from koeval.models.calls import FromCaller
from koeval.models.pacing.presence import Ceilings
from koeval.phrases import say
from koeval.runs.protocols import judged_scorers
from koeval.runs.request import MOST_RUNS, RUN_ID, STRICT, RunRequest
from koeval.storage.decisions import Requirements
from koeval.storage.experiment_records import Traffic
from koeval.tasks.retrieval import RETRIEVED
from koeval.text import compose_hangul

MOST_VARIANTS = 50

Label = Annotated[str, StringConstraints(pattern=r"^[^\x00-\x1f\x7f]+$", max_length=120)]
# An experiment's name is also a row's key, a part of a URL and a file's name.
_NAME = re.compile(r"[A-Za-z0-9가-힣](?: ?[A-Za-z0-9가-힣._-]){0,59}")


def is_name(name: str) -> bool:
    return len(name) <= 60 and bool(_NAME.fullmatch(name))


def checked_name(typed: str) -> str:
    if not is_name(name := compose_hangul(typed)):
        raise ValueError(
            say("experiment.use_up_60", "Use up to 60 letters, digits, Hangul, spaces and . _ -")
        )
    return name


def run_prefix(name: str) -> str:
    """A run's id is ASCII, so a checksum keeps the runs of two Korean names apart."""
    if re.fullmatch(RUN_ID, name):
        return name
    words = re.findall(r"[A-Za-z0-9]+", name) or ["experiment"]
    return "-".join([*words, hashlib.sha256(name.encode()).hexdigest()[:6]])


class Variant(Ceilings, JudgeParameters, Parameters, Options):
    model_config = STRICT

    model: Name | None = Field(None, description="PROVIDER:NAME")
    slots: dict[Name, Name] = Field(default_factory=dict, max_length=MOST_RUNS)
    batch: bool = False


class ExperimentRequest(FromCaller, Variant):
    """A variant's options that are given here hold for each variant that has none of its own."""

    name: Annotated[str, StringConstraints(max_length=180), AfterValidator(checked_name)]
    benchmarks: list[Name] = Field(min_length=1, max_length=MOST_RUNS)
    baseline: Label = Field(description="The label of the variant that is in use today.")
    variants: dict[Label, Variant] = Field(min_length=2, max_length=MOST_VARIANTS)
    margin: float = Field(
        2, ge=0, le=100, description="The points by which a candidate may be below the baseline."
    )
    require: Requirements = Field(
        default_factory=list,
        description="Limits on a candidate's figures, each on the benchmarks that have the figure.",
    )
    baseline_retiring: bool = Field(
        False, description="The baseline cannot be kept, so the best candidate is named."
    )
    traffic: Traffic | None = None
    max_cost: float | None = Field(
        None, gt=0, le=1e12, description="The most that all which this request asks may cost."
    )
    fresh: bool = Field(False, description="Reuse no earlier run.")
    assume_same_model: bool = Field(
        False, description="Reuse a run whose endpoint reports no version, or cannot be asked."
    )
    dry_run: bool = Field(False, description="Say what would be asked, and start nothing.")

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.baseline not in self.variants:
            nearest = suggest(self.baseline, self.variants)
            raise ValueError(
                say(
                    "experiment.baseline_not",
                    "The baseline {baseline!r} is not a variant. {nearest}",
                    baseline=self.baseline,
                    nearest=nearest,
                )
            )
        for label, variant in self.variants.items():
            if not (variant.model or self.model):
                raise ValueError(
                    say(
                        "experiment.variant_names_no",
                        "The variant {label!r} names no model",
                        label=label,
                    )
                )
        return self

    def run_request(self, label: str) -> RunRequest:
        shared = self.model_dump(include=set(Variant.model_fields), exclude_unset=True)
        options = shared | self.variants[label].model_dump(exclude_unset=True)
        # Without the baseline's scorers the verdict, once paid for, would be inconclusive.
        base = self.run_request(self.baseline) if label != self.baseline else None
        if base and (inherited := [name for name in base.scorers if name != RETRIEVED]):
            options["scorers"] = sorted({*options.get("scorers", ()), *inherited})
            if judged_scorers(inherited) and not options.get("judge"):
                judging = {"judge", "judge_guidance", *JudgeParameters.model_fields}
                options = base.model_dump(include=judging, exclude_unset=True) | options
        model = options.pop("model", None) or self.model
        fields = {"benchmarks": self.benchmarks, "models": [model], "max_cost": self.max_cost}
        return RunRequest.model_validate(options | fields | {"caller": self.caller})
