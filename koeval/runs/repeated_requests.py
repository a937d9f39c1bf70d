"""Whether a stored run is the one that a request would start today."""

import asyncio
import hashlib
import json

from koeval.benchmarks import task_for
from koeval.config.options import Protocol, options_that
from koeval.config.settings import Settings
from koeval.errors import ConflictError
from koeval.models.endpoints import resolve
from koeval.phrases import joined, say
from koeval.questions import QuestionSet
from koeval.runs.services import Services
from koeval.storage.records import Run

ANOTHER_ID = say("run.choose_another_run", "Choose another run id, or delete that run.")
_LOADED_BY = {"task", "scoring", "shots", "cot", "system", "prompt", "app_inputs"} | options_that(
    Protocol, lambda traits: traits.selects_questions
)
# A set or a release can change these under the same request.
_METHOD = {
    *("task", "scoring", "style", "metric", "extractor", "question_temperatures"),
    *("prompt_version", "scorer_version", "scorer_metrics", "rubric_version"),
}


def with_addresses(request_hash: str, run: Run, settings: Settings) -> str:
    """The request's hash, and after a space that of where its model and its judge are served."""
    endpoints = (resolve(name, settings) for name in run.models.values())
    urls = [each.service or each.url for each in endpoints]
    return f"{request_hash} {hashlib.sha256(json.dumps(urls).encode()).hexdigest()[:12]}"


def without_addresses(run: Run) -> str:
    return run.request_hash.partition(" ")[0]


class RepeatCheck:
    """A request names a set, a base and models, and each can be replaced under its name."""

    def __init__(self, services: Services) -> None:
        self._services = services
        # The last that was loaded, since a request's runs come in order of benchmark.
        self._loaded: tuple[str, QuestionSet] | None = None

    async def check(self, draft: Run, existing: Run) -> None:
        if change := await self._change(draft, existing):
            raise ConflictError(
                joined([say("run.exists", "The run {run!r} exists.", run=draft.run_id), change]),
                ANOTHER_ID,
            )

    async def has_same_data(self, draft: Run, existing: Run) -> bool:
        """True also of a run that takes its questions from another."""
        if existing.source and not existing.source.reused:
            return True
        if existing.plan is None:
            return existing.protocol.set_version in (None, draft.protocol.set_version)
        loaded, then = await self._load(draft), existing.protocol
        if await asyncio.to_thread(loaded.data_hash) != then.data_hash:
            return False
        if await asyncio.to_thread(loaded.column_hashes) != then.column_hashes:
            return False
        if then.shots != (draft.protocol.shots if loaded.examples else 0):
            return False
        # The hash leaves out the solved examples, which only the stored prompts hold.
        task = task_for(then, loaded.examples)
        for shard in range(existing.plan.shards if then.shots else 0):
            for item in await self._services.store.snapshots.shard(existing, shard):
                if task.first_prompt(item.question, item.variant).messages != item.prompt.messages:
                    return False
        return True

    async def _change(self, draft: Run, existing: Run) -> str | None:
        # A run of an earlier release has no hash of its addresses.
        moved = not draft.request_hash.startswith(existing.request_hash)
        if moved or draft.models != existing.models:
            return say(
                "run.settings_now_give",
                "The settings now give another model or endpoint under the same name.",
            )
        if (draft.against and draft.against.uid) != (existing.against and existing.against.uid):
            return say("run.base_replaced", "Its base has been replaced since.")
        if (
            draft.source
            and existing.source
            and draft.source.reused
            and draft.source.uid != existing.source.uid
        ):
            return say("reuse.source_replaced", "The run that it reuses has been replaced since.")
        if _set(draft) != _set(existing) or not await self.has_same_data(draft, existing):
            return say("run.questions_changed", "Its questions have changed since.")
        if not _has_same_method(draft.protocol, existing.protocol):
            return say(
                "run.asked_scored", "It was asked or scored in another way than it would be now."
            )
        return None

    async def _load(self, draft: Run) -> QuestionSet:
        key = draft.benchmark + draft.protocol.model_dump_json(include=_LOADED_BY)
        if self._loaded is None or self._loaded[0] != key:
            self._loaded = key, await self._services.catalog.load(draft.benchmark, draft.protocol)
        return self._loaded[1]


def _set(run: Run) -> object:
    return run.benchmark, run.private, run.suite and run.suite.slots


def _has_same_method(now: Protocol, then: Protocol) -> bool:
    now, then = now.without_default_scorers(), then.without_default_scorers()
    # A request's hash does not tell the usual temperature, given, from a benchmark's own.
    # The stored run has none if its model refused it.
    temperature = now.parameters.get("temperature")
    same_temperature = then.parameters.get("temperature", temperature) == temperature
    return same_temperature and now.model_dump(include=_METHOD) == then.model_dump(include=_METHOD)
