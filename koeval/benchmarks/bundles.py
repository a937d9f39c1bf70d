"""A benchmark's files as one ZIP, for an app that cannot download them."""

import contextlib
import io
import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from koeval.benchmarks.base import Benchmark
from koeval.benchmarks.source import MissingFilesError, Source
from koeval.data.archives import open_zip
from koeval.errors import InputError
from koeval.phrases import say


def pack(benchmark: Benchmark, copy: Path | None) -> bytes:
    """Only the files that its loader reads, from a local copy or else downloaded."""
    source = benchmark.source(copy)
    if copy:
        loadable_categories(benchmark, source)
    else:
        benchmark.read(source, list(benchmark.categories), benchmark.max_shots > 0)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.comment = (source.revision or "").encode()
        for name, path in sorted(source.used.items()):
            archive.writestr(name, path.read_bytes())
    return buffer.getvalue()


@contextlib.contextmanager
def unpacked(benchmark: Benchmark, bundle: bytes) -> Iterator[Source]:
    with (
        open_zip(bundle, say("benchmark.upload", "The upload")) as archive,
        tempfile.TemporaryDirectory() as folder,
    ):
        try:
            # The library keeps every member inside the folder, and makes no links.
            archive.extractall(folder)
        except (zipfile.BadZipFile, zlib.error, RuntimeError, OSError):
            raise InputError(
                say("benchmark.upload_cannot", "The upload cannot be unpacked."),
                say("benchmark.send_again", "Send it again."),
            ) from None
        source = benchmark.source(Path(folder), say("benchmark.uploaded_copy", "The uploaded copy"))
        if re.fullmatch(rb"[0-9a-f]{40}", archive.comment):
            source.revision = archive.comment.decode()
        yield source


def loadable_categories(benchmark: Benchmark, source: Source) -> list[str]:
    """A copy may lack some categories, or examples that are not asked for by default."""
    with contextlib.suppress(MissingFilesError):
        return _loadable(benchmark, source, benchmark.max_shots > 0)
    return _loadable(benchmark, source, benchmark.default_shots > 0)


def _loadable(benchmark: Benchmark, source: Source, examples: bool) -> list[str]:
    """Those that it has must be valid."""
    with contextlib.suppress(MissingFilesError):
        whole = benchmark.read(source, list(benchmark.categories), examples)
        return list(dict.fromkeys(question.category for question in whole.questions))
    found, first_gap = [], None
    for category in benchmark.categories:
        try:
            benchmark.read(source, [category], examples)
            found.append(category)
        except MissingFilesError as gap:
            first_gap = first_gap or gap
    if first_gap and not found:
        raise first_gap
    return found
