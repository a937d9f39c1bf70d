"""Finds a benchmark by name, and its files: in KOEVAL_DATA_DIR, uploaded, or downloaded."""

import asyncio
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path

from koeval.benchmarks import BUILT_IN, PLUGINS, bundles, hub_benchmark
from koeval.benchmarks.base import Benchmark
from koeval.benchmarks.loader import load_from, load_questions
from koeval.benchmarks.own import OwnSet, SetInfo, as_benchmark
from koeval.benchmarks.plugins import Loaded, name_of
from koeval.benchmarks.schemas import ScorerInfo
from koeval.config.options import Protocol
from koeval.config.suites import Suite, all_suites
from koeval.errors import InputError, KoevalError, NotFoundError, SettingsError, suggest
from koeval.phrases import Phrase, say
from koeval.questions import Question, QuestionSet
from koeval.reports import privacy
from koeval.storage.store import Store
from koeval.tasks.built_in_scorers import BUILT_IN_SCORERS
from koeval.text.display import unversioned, versioned


class Catalog:
    def __init__(self, store: Store, data_dir: Path | None) -> None:
        self._store = store
        self._data_dir = data_dir and data_dir.expanduser()

    async def all(self) -> list[Benchmark]:
        """A user's set keeps its name, even if a built-in benchmark has come to share it."""
        own = {info.name: as_benchmark(info) for info in await self._store.sets.all()}
        return list((BUILT_IN | (await _plugins()).benchmarks | own).values())

    async def suites(self, defined: Mapping[str, Sequence[str]]) -> dict[str, Suite]:
        own = {info.name for info in await self._store.sets.all()} - defined.keys()
        return {name: suite for name, suite in all_suites(defined).items() if name not in own}

    async def find(self, name: str, also: Iterable[str] = ()) -> Benchmark:
        """A set's version is `NAME@3`, and by default its newest. `also` are names to suggest."""
        if (bare := unversioned(name)) != name:
            if versions := await self._store.sets.versions(bare):
                return as_benchmark(_version(name, versions))
            await self.find(bare)
            cause = say(
                "set.no_versions", "{name} is not your set, and has no versions.", name=bare
            )
            raise InputError(cause, say("set.name_alone", "Name it alone."))
        own = {info.name: as_benchmark(info) for info in await self._store.sets.all()}
        # So that no plugin can slow or break a built-in benchmark's run.
        if name in BUILT_IN:
            return (BUILT_IN | own)[name]
        plugins = await _plugins()
        if name in own and name in plugins.benchmarks:
            rename = say("plugin.rename", "Rename one of them.")
            raise InputError(_named_as_a_set(plugins.benchmarks[name]), rename)
        if name not in (known := BUILT_IN | plugins.benchmarks | own):
            cause = say("run.no_benchmark", "There is no benchmark {name!r}.", name=name)
            raise plugins.missing(name, cause, [*known, *also])
        return known[name]

    async def scorers(self) -> list[ScorerInfo]:
        known = BUILT_IN_SCORERS | (await _plugins()).scorers
        return [
            ScorerInfo(
                name=name, plugin=each.origin and name_of(each.origin.source), metric=each.metric
            )
            for name, each in known.items()
        ]

    async def plugin_problems(self) -> list[Phrase]:
        plugins = await _plugins()
        own = {info.name for info in await self._store.sets.all()} if plugins.benchmarks else ()
        return [
            *plugins.problems,
            *(_named_as_a_set(b) for b in plugins.benchmarks.values() if b.name in own),
        ]

    async def versions(self, name: str) -> list[SetInfo]:
        """Of a user's set, oldest first."""
        if versions := await self._store.sets.versions(name):
            return versions
        known = [info.name for info in await self._store.sets.all()]
        add = say("set.add_koeval", "Add one with `koeval datasets add`.").in_console("")
        raise _no_set(name, suggest(name, known) if known else add)

    async def own_set(self, name: str) -> OwnSet:
        """`name` may have a version."""
        info = _version(name, await self.versions(unversioned(name)), NotFoundError)
        if own := await self._store.sets.get(info.name, info.version):
            return own
        raise _no_set(name, say("set.just_removed", "It has just been removed."))

    async def load(self, name: str, protocol: Protocol) -> QuestionSet:
        benchmark = await self.find(versioned(name, protocol.set_version))
        if benchmark.version:
            own = await self.own_set(versioned(name, benchmark.version))
            return await asyncio.to_thread(
                load_questions, as_benchmark(own.info, own), protocol, None
            )
        if self._data_dir and benchmark.is_downloaded and not self._data_dir.is_dir():
            raise SettingsError(
                say("run.koeval_data_dir", "KOEVAL_DATA_DIR is not a folder."),
                say("run.correct_unset", "Correct it or unset it."),
            )
        copy = self._data_dir and self._data_dir / name
        bundle = None if copy and copy.is_dir() else await self._store.bundles.find(name)
        if bundle is None:
            with PLUGINS.blamed():
                return await asyncio.to_thread(load_questions, benchmark, protocol, copy)

        def load_uploaded() -> QuestionSet:
            with bundles.unpacked(benchmark, bundle) as source:
                return load_from(benchmark, protocol, source)

        return await asyncio.to_thread(load_uploaded)

    async def questions_at_hand(self, name: str, categories: Collection[str]) -> list[Question]:
        """Of a built-in benchmark, from the same places as `load`, but with no download."""
        benchmark = BUILT_IN.get(name)
        if benchmark is None or not categories or benchmark is not await self.find(name):
            return []
        copy = self._data_dir and self._data_dir / name
        bundle = None if copy and copy.is_dir() else await self._store.bundles.find(name)
        plain = benchmark.source(copy, offline=True)

        def read() -> list[Question]:
            questions: list[Question] = []
            with bundles.unpacked(benchmark, bundle) if bundle else nullcontext(plain) as source:
                # One by one, since a copy may hold only some.
                for category in categories:
                    with suppress(KoevalError):
                        questions += benchmark.read(source, [category], False).questions
            return questions

        return await asyncio.to_thread(read)

    async def keep_files(self, name: str, bundle: bytes) -> list[str]:
        """Store a copy of a benchmark's repository. Returns the categories that it holds."""
        benchmark = hub_benchmark(name)

        def check() -> list[str]:
            with bundles.unpacked(benchmark, bundle) as source:
                return bundles.loadable_categories(benchmark, source)

        categories = await asyncio.to_thread(check)
        await self._store.bundles.put(name, bundle)
        return categories

    async def forget_files(self, name: str) -> None:
        await self._store.bundles.delete(hub_benchmark(name).name)


def _no_set(name: str, remedy: str) -> NotFoundError:
    return NotFoundError(say("set.no_set", "There is no set {name!r}.", name=name[:60]), remedy)


def _version(
    name: str, versions: Sequence[SetInfo], error: type[KoevalError] = InputError
) -> SetInfo:
    named = {versioned(each.name, each.version): each for each in versions}
    if not (info := named.get(name) if "@" in name else versions[-1]):
        raise error(
            say("set.no_version", "There is no version {name!r}.", name=name[:60]),
            say("set.latest_versions", "The latest are {names}.", names=", ".join([*named][-5:])),
        )
    privacy.check_version(info, versions[-1])
    return info


async def _plugins() -> Loaded:
    return await asyncio.to_thread(PLUGINS.load)


def _named_as_a_set(benchmark: Benchmark) -> Phrase:
    return say(
        "plugin.name_of_a_set",
        "The plugin {plugin} uses the name {name!r}, which a set has too.",
        plugin=benchmark.plugin,
        name=benchmark.name,
    )
