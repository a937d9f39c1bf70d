"""Scorers and benchmarks from outside koeval: those that the settings name, and installed ones.

Nothing is imported until something needs a plugin, and a request can only choose among them.
"""

# Plain English for what a plugin's import raises, as Python's own errors are.

import contextlib
import hashlib
import importlib
import inspect
import os
import re
import sys
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.util import module_from_spec, spec_from_file_location
from itertools import pairwise
from pathlib import Path
from types import ModuleType
from typing import TypeVar

from koeval.benchmarks.base import Benchmark
from koeval.benchmarks.plugin_versions import files_of, is_file, origin_of, package_files
from koeval.benchmarks.schemas import BenchmarkInfo
from koeval.config.suites import all_suites
from koeval.errors import InputError, KoevalError, SettingsError, suggest
from koeval.models.secrets import Secret, hide_all
from koeval.phrases import Phrase, joined, say
from koeval.tasks.base import Task
from koeval.tasks.built_in_scorers import BUILT_IN_SCORERS
from koeval.tasks.further import RESERVED_SCORES, FurtherScorer, Origin, check_metric
from koeval.text import storable

Part = TypeVar("Part")
# A file's path and a line in it.
Frame = tuple[str, int | None]

LOAD_SECONDS = 60
_MODULE_PREFIX = "koeval_plugin_"
_BENCHMARK_NAME = re.compile(r"\w[\w.-]{0,49}")
# A setting may be a header, a URL or a connection string, with a key somewhere inside.
_PIECE = re.compile(r"""[^\s;,=:@&?"']{12,}""")
_LONGEST_TEXT = 2000
_MEND = say("plugin.mend", "Mend it, or take it out of KOEVAL_PLUGINS.")


@dataclass
class Plugin:
    origin: Origin
    scorers: dict[str, FurtherScorer] = field(default_factory=dict)
    benchmark: Benchmark | None = None
    # Why it could not be loaded.
    error: Phrase | None = None
    # It was still loading when its time ran out.
    loader: threading.Thread | None = None

    @property
    def name(self) -> str:
        """With no folder, since the app's paths are not for its users."""
        return name_of(self.origin.source)


@dataclass
class Loaded:
    """What can be used. A name that two have taken is neither's."""

    plugins: list[Plugin]
    scorers: dict[str, FurtherScorer] = field(default_factory=dict)
    benchmarks: dict[str, Benchmark] = field(default_factory=dict)
    tasks: dict[str, tuple[type[Task], Origin]] = field(default_factory=dict)
    # By the name of the scorer or the benchmark that is left out.
    clashes: dict[str, Phrase] = field(default_factory=dict)

    @property
    def problems(self) -> list[Phrase]:
        return [*(each.error for each in self.plugins if each.error), *self.clashes.values()]

    def missing(self, name: str, cause: str, known: Iterable[str]) -> InputError:
        """The error for a name that nothing has. A plugin that did not load may be why."""
        if name in self.clashes:
            return InputError(self.clashes[name], say("plugin.rename", "Rename one of them."))
        choices = list(known)
        if errors := [each.error for each in self.plugins if each.error]:
            return InputError(
                joined([cause, *errors]),
                joined([_MEND, suggest(name, choices) if choices else None]),
            )
        if choices:
            return InputError(cause, suggest(name, choices))
        return InputError(cause, say("plugin.name_file", "Name its file in KOEVAL_PLUGINS."))


class Plugins:
    def __init__(self, built_in: Mapping[str, Benchmark]) -> None:
        self._built_in = built_in
        self._lock = threading.Lock()
        self.use({})

    def use(self, variables: Mapping[str, str]) -> None:
        """Takes the app's settings. It reads no file."""
        named = (each.strip() for each in variables.get("KOEVAL_PLUGINS", "").split(","))
        self._named = [_source(each) for each in named if each]
        self._variables = variables
        self._installed: list[str] | None = None
        self._plugins: dict[str, Plugin] = {}

    def load(self) -> Loaded:
        """A file that has been edited or mended is loaded again."""
        with self._lock:
            plugins = {
                source: _up_to_date(self._plugins.get(source)) or self._load(source, is_named)
                for source, is_named in self._sources().items()
            }
            self._plugins = plugins
        return _gathered(list(plugins.values()), self._built_in)

    def shown(self, text: str) -> str:
        """A plugin's own words, without any setting that they quote."""
        settings = (*self._variables.items(), *os.environ.items())
        values = {value for name, value in settings if name != "KOEVAL_PLUGINS"}
        forms = {form for value in values for form in (value, *_PIECE.findall(value))}
        secrets = [Secret(form) for form in forms if len(form) >= 8 and form in text]
        return storable(hide_all(text, secrets))[:_LONGEST_TEXT]

    @contextlib.contextmanager
    def blamed(self) -> Iterator[None]:
        """Makes an error of koeval's out of one in a plugin's questions, prompts or figures."""
        try:
            yield
        except (Exception, SystemExit) as raised:
            error = raised.__cause__ if isinstance(raised, KoevalError) else raised
            files = [file for plugin in self._plugins.values() for file in plugin.origin.files]
            if not (error and (place := place_in(frames_of(error), files))):
                raise
            cause = say(
                "plugin.failed",
                "A plugin failed at {place}: {error}.",
                place=place,
                # Its message may quote a private question.
                error=type(error).__name__,
            )
            raise SettingsError(
                cause, say("plugin.mend_again", "Mend it, and try again.")
            ) from None

    def _sources(self) -> dict[str, bool]:
        """Each with whether it is named itself, and not only as one of a folder's files."""
        if self._installed is None:
            from importlib.metadata import entry_points

            self._installed = sorted(each.module for each in entry_points(group="koeval"))
        folders = [path for path in map(Path, self._named) if path.is_absolute() and path.is_dir()]
        files = (str(file) for folder in folders for file in sorted(folder.glob("[!_.]*.py")))
        named = (each for each in self._named if Path(each) not in folders)
        return dict.fromkeys(files, False) | dict.fromkeys([*named, *self._installed], True)

    def _load(self, source: str, is_named: bool) -> Plugin:
        """In a thread, so that an import which never ends holds nothing up for good."""
        plugin = Plugin(origin_of(source, files_of(source)))

        def fail(frames: Sequence[Frame], error: str) -> None:
            place = place_in(frames, plugin.origin.files) or _place_of_import(frames)
            plugin.error = say(
                "plugin.not_loaded",
                "The plugin {name} did not load: {error}.",
                name=plugin.name,
                error=joined([place, error], ": "),
            )

        def load() -> None:
            try:
                found = read_plugin(source)
                if is_named and not (found.scorers or found.benchmark):
                    raise ValueError("It has no @koeval.scorer and no BENCHMARK.")
                vars(plugin).update(vars(found))
            except BaseException as error:
                fail(frames_of(error), self._described(error))

        thread = threading.Thread(target=load, daemon=True)
        thread.start()
        thread.join(LOAD_SECONDS)
        if thread.is_alive() and (frame := sys._current_frames().get(thread.ident or 0)):
            plugin.loader = thread
            stack = [(each.filename, each.lineno) for each in traceback.extract_stack(frame)]
            fail(stack, f"it took over {LOAD_SECONDS} s")
        return plugin

    def _described(self, error: BaseException) -> str:
        text = str(error.msg if isinstance(error, SyntaxError) else error)
        message = " ".join(self.shown(text).split())[:300].rstrip(".")
        return f"{type(error).__name__}: {message}" if message else type(error).__name__


def read_plugin(source: str) -> Plugin:
    """Runs its code, and raises whatever that does."""
    importlib.invalidate_caches()
    if is_file(source):
        origin = origin_of(source, files_of(source))
        module = _run_file(origin)
    else:
        module = importlib.import_module(source)
        origin = origin_of(source, package_files(module))
    plugin = Plugin(origin)
    if (benchmark := vars(module).get("BENCHMARK")) is not None:
        _check(benchmark)
        plugin.benchmark = replace(benchmark, plugin=plugin.name)
    for each in vars(module).values():
        if isinstance(each, FurtherScorer):
            if plugin.scorers.get(each.name, each).function is not each.function:
                raise ValueError(f"Two of its scorers are named {each.name}.")
            version = "-".join(filter(None, [each.metric.version, origin.version]))
            metric = replace(each.metric, version=version)
            plugin.scorers[each.name] = replace(each, metric=metric, origin=origin)
    return plugin


def name_of(source: str) -> str:
    return Path(source).name


def frames_of(error: BaseException) -> list[Frame]:
    """The outermost first."""
    frames = [(each.filename, each.lineno) for each in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename:
        frames.append((error.filename, error.lineno))
    return frames


def place_in(frames: Sequence[Frame], files: Sequence[str]) -> str | None:
    """The innermost that is in one of `files`."""
    own = [f"{name_of(file)}, line {line}" for file, line in frames if file in files]
    return own[-1] if own else None


def _place_of_import(frames: Sequence[Frame]) -> str | None:
    """A module that did not load has no known files. Its code is what the import machinery ran."""
    files = [file for file, _ in frames]
    run = [file for before, file in pairwise(files) if "<frozen" in before]
    return place_in(frames, [file for file in run if "<frozen" not in file][:1])


def _source(named: str) -> str:
    is_module = all(part.isidentifier() for part in named.split(".")) and named[-3:] != ".py"
    return (
        named if is_module and not Path(named).is_dir() else str(Path(named).expanduser().resolve())
    )


def _up_to_date(plugin: Plugin | None) -> Plugin | None:
    if plugin is None or (plugin.error and not (plugin.loader and plugin.loader.is_alive())):
        return None
    source, _, files = plugin.origin
    # Python imports a module once.
    return plugin if not is_file(source) or origin_of(source, files) == plugin.origin else None


def _run_file(origin: Origin) -> ModuleType:
    path = Path(origin.source)
    name = f"{_MODULE_PREFIX}{hashlib.sha256(bytes(path)).hexdigest()[:8]}"
    if not (path.is_file() and (spec := spec_from_file_location(name, path))):
        raise FileNotFoundError("There is no such Python file or folder.")
    # Last, so that a plugin's helper can hide no library.
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    for helper, module in list(sys.modules.items()):
        if helper != "__main__" and inspect.getattr_static(module, "__file__", "") in origin.files:
            del sys.modules[helper]
    module = sys.modules[name] = module_from_spec(spec)
    # Not through the loader, whose cached bytecode misses an edit within the same second.
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


def _check(benchmark: object) -> None:
    if not isinstance(benchmark, Benchmark):
        raise TypeError("BENCHMARK is not a koeval.Benchmark.")
    if not _BENCHMARK_NAME.fullmatch(benchmark.name):
        raise ValueError("A benchmark's name has up to 50 letters, digits and . _ -")
    if not benchmark.tasks:
        raise ValueError("BENCHMARK has no task.")
    # Here, so that a wrong type fails this plugin, and not the list of all benchmarks.
    BenchmarkInfo.of(benchmark)
    for task in benchmark.tasks:
        if not (isinstance(task, type) and issubclass(task, Task)):
            raise TypeError("`tasks` holds classes that derive from koeval.Task.")
        for name in ("name", "title", "scorer_class"):
            if not hasattr(task, name):
                raise TypeError(f"{task.__name__} has no `{name}`.")
        for each in (task, task.scorer_class):
            if inspect.isabstract(each):
                raise TypeError(f"{each.__name__} has no `{min(each.__abstractmethods__)}`.")
        for metric in task.scorer_class.metrics.values():
            check_metric(metric)


def _gathered(plugins: list[Plugin], built_in: Mapping[str, Benchmark]) -> Loaded:
    loaded = Loaded(plugins)
    own_tasks = {task.name: task for each in built_in.values() for task in each.tasks}
    scorers: dict[str, list[tuple[Plugin, FurtherScorer]]] = {}
    benchmarks: dict[str, list[tuple[Plugin, Benchmark]]] = {}
    tasks: dict[str, list[tuple[Plugin, type[Task]]]] = {}
    for plugin in plugins:
        for name, scorer in plugin.scorers.items():
            scorers.setdefault(name, []).append((plugin, scorer))
        if benchmark := plugin.benchmark:
            benchmarks.setdefault(benchmark.name, []).append((plugin, benchmark))
            for task in benchmark.tasks:
                if own_tasks.get(task.name) is not task:
                    tasks.setdefault(task.name, []).append((plugin, task))
    for name, having in scorers.items():
        having = _distinct(having, lambda scorer: scorer.function)
        if clash := _clash(name, having, name in RESERVED_SCORES or name in BUILT_IN_SCORERS):
            loaded.clashes[name] = clash
        else:
            loaded.scorers[name] = having[0][1]
    for name, with_task in tasks.items():
        [(plugin, task), *_] = distinct = _distinct(with_task, lambda task: task)
        if clash := _clash(name, distinct, name in own_tasks):
            loaded.clashes |= {
                each.benchmark.name: clash for each, _ in with_task if each.benchmark
            }
        else:
            loaded.tasks[name] = task, plugin.origin
    for name, with_benchmark in benchmarks.items():
        [(plugin, benchmark), *_] = with_benchmark
        if clash := _clash(name, with_benchmark, name in built_in or name in all_suites({})):
            loaded.clashes[name] = clash
        elif all(t.name in loaded.tasks or own_tasks.get(t.name) is t for t in benchmark.tasks):
            loaded.benchmarks[name] = benchmark
    return loaded


def _distinct(
    having: list[tuple[Plugin, Part]], code_of: Callable[[Part], object]
) -> list[tuple[Plugin, Part]]:
    """One plugin may import what another defines. It is then the latter's."""
    by_home: dict[str, tuple[Plugin, Part]] = {}
    for plugin, part in having:
        module, source = code_of(part).__module__, plugin.origin.source
        is_own = module.startswith(_MODULE_PREFIX)
        beside = str(Path(source).with_name(f"{module}.py"))
        home = source if is_own else beside if beside in plugin.origin.files else module
        if is_own or home not in by_home:
            by_home[home] = plugin, part
    return list(by_home.values())


def _clash(name: str, having: Sequence[tuple[Plugin, object]], is_taken: bool) -> Phrase | None:
    if is_taken:
        return say(
            "plugin.name_built_in",
            "The plugin {plugin} uses the name {name!r}, which is built in.",
            plugin=having[0][0].name,
            name=name,
        )
    if len(having) == 1:
        return None
    return say(
        "plugin.name_twice",
        "The plugins {first} and {second} both use the name {name!r}.",
        first=having[0][0].name,
        second=having[1][0].name,
        name=name,
    )
