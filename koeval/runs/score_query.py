"""The request that scores a log. The file is its body."""

from typing import Annotated

from pydantic import BeforeValidator, ConfigDict, Field

from koeval.config.options import (
    MOST_SCORERS,
    PASS_MARK,
    Guidance,
    JudgeParameters,
    Name,
    PassMark,
)
from koeval.data.own.logs import LogColumns
from koeval.phrases import say
from koeval.runs.request import NewRunId
from koeval.storage.limits import Limits


def _by_commas(names: object) -> object:
    return names.split(",") if isinstance(names, str) else names


class ScoreQuery(Limits, JudgeParameters, LogColumns):
    """The limits are for the judge."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    label: str = Field(min_length=1, max_length=100, description="Names whatever gave the replies.")
    file_name: str = Field(
        say("request.file", "The file"), max_length=250, description="For messages only."
    )
    dataset: Name | None = Field(
        None, description="Your set whose cases the rows answer. They take its keys."
    )
    mask: bool = Field(True, description="Mask personal data before anything is stored or judged.")
    private: bool = Field(False, description="Give out only aggregate scores.")
    limit: int | None = Field(None, ge=1, le=10_000_000, description="Score a sample of this size.")
    seed: int = Field(0, ge=0, le=2**31, description="Seeds the sample.")
    scorers: Annotated[list[Name], BeforeValidator(_by_commas)] = Field(
        default_factory=list, max_length=MOST_SCORERS, description="Further scores to give."
    )
    judge: Name | None = Field(
        None, description="The model that grades open answers, as PROVIDER:NAME."
    )
    pass_mark: PassMark = Field(
        PASS_MARK, description="Of 10: the judge's score from which an answer is correct."
    )
    judge_guidance: Guidance | None = Field(
        None, min_length=1, description="Your own instructions, added to the judge's."
    )
    run_id: NewRunId | None = Field(None, description="The new run's id.")
    dry_run: bool = Field(False, description="Describe the run, and store nothing.")
