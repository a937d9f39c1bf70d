"""Loads the questions and examples that a protocol asks for."""

from dataclasses import replace
from itertools import chain
from pathlib import Path

from koeval.benchmarks.base import Benchmark
from koeval.benchmarks.source import Source
from koeval.config.options import Protocol
from koeval.data.samples import take
from koeval.errors import InputError
from koeval.phrases import say
from koeval.questions import QuestionSet
from koeval.tasks.templates import used_columns, with_columns


def load_questions(benchmark: Benchmark, protocol: Protocol, copy: Path | None) -> QuestionSet:
    """From a local copy of its repository, or else downloaded."""
    return load_from(benchmark, protocol, benchmark.source(copy))


def load_from(benchmark: Benchmark, protocol: Protocol, source: Source) -> QuestionSet:
    if protocol.scoring == "likelihood" and benchmark.load_for_likelihood:
        benchmark = replace(benchmark, load=benchmark.load_for_likelihood)
    loaded = _load_enough(benchmark, protocol, source)
    if (task := benchmark.without_judge) and task.name == protocol.task:
        loaded = replace(loaded, questions=list(filter(task.asks, loaded.questions)))
    rows = chain(loaded.questions, *loaded.examples.values())
    headings = benchmark.columns or dict.fromkeys(name for row in rows for name in row.inputs)
    used = used_columns(protocol, headings)
    questions = take(
        loaded.questions, protocol.limit, protocol.sampling, protocol.seed, loaded.shuffle_names
    )
    examples = {
        name: with_columns(group[: protocol.shots], used) for name, group in loaded.examples.items()
    }
    if short := [name for name, group in examples.items() if len(group) < protocol.shots]:
        raise InputError(
            say(
                "benchmark.examples",
                "{short} has only {count} examples.",
                short=short[0],
                count=len(examples[short[0]]),
            ),
            say("benchmark.ask_fewer_shots", "Ask for fewer shots."),
        )
    if protocol.cot and not all(each.rationale for group in examples.values() for each in group):
        examples = {}
    return replace(
        loaded,
        questions=with_columns(questions, used),
        examples=examples,
        revision=source.revision,
        private=benchmark.private,
    )


def _load_enough(benchmark: Benchmark, protocol: Protocol, source: Source) -> QuestionSet:
    categories, examples = protocol.subjects or list(benchmark.categories), protocol.shots > 0
    is_whole = not benchmark.without_judge
    if protocol.sampling == "first" and protocol.limit and is_whole and benchmark.is_downloaded:
        # The first rows usually lie in the first category, and then no other file is needed.
        head = benchmark.read(source, categories[:1], examples)
        if len(head.questions) >= protocol.limit:
            return head
    loaded = benchmark.read(source, categories, examples)
    if protocol.subjects or len(loaded.questions) == benchmark.size:
        return loaded
    warning = say(
        "benchmark.known_questions",
        "{name} is known to have {size:,} questions, and the data has {count:,}. It is another "
        "version or an incomplete copy, so the score may not compare with published ones.",
        name=benchmark.name,
        size=benchmark.size,
        count=len(loaded.questions),
    )
    return replace(loaded, warnings=[warning])
