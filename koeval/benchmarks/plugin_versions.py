"""Which files a plugin's code is in, and the checksum that is its version."""

import ast
import contextlib
import hashlib
import inspect
import json
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

from koeval.tasks.further import Origin


def is_file(source: str) -> bool:
    return Path(source).is_absolute()


def origin_of(source: str, files: Sequence[str]) -> Origin:
    """The version is the same in any folder, and under any system's line ends."""
    texts = [code_in(file).decode(errors="replace").splitlines() for file in files]
    return Origin(source, hashlib.sha256(json.dumps(texts).encode()).hexdigest()[:8], tuple(files))


def code_in(file: str) -> bytes:
    try:
        return Path(file).read_bytes()
    except OSError:
        return b""


def files_of(source: str) -> list[str]:
    """A file, and those in its folder that it imports, also through one another."""
    files = [source] if is_file(source) else []
    for file in files:
        for name in _imported_names(code_in(file)):
            helper = Path(source).with_name(name)
            found = [helper.with_suffix(".py"), *sorted(helper.rglob("*.py"))]
            files += [str(each) for each in found if each.is_file() and str(each) not in files]
    return files


def _imported_names(code: bytes) -> list[str]:
    names: list[str] = []
    with contextlib.suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(code)):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.module:
                names.append(node.module)
    # In a clone, koeval itself is beside the file.
    return sorted({name.partition(".")[0] for name in names} - {"koeval"})


def package_files(module: ModuleType) -> list[str]:
    file = inspect.getfile(module)
    others = sorted(map(str, Path(file).parent.rglob("*.py"))) if module.__package__ else []
    return list(dict.fromkeys([file, *others]))
