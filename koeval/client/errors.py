"""Turns what the app reports back into errors."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

from koeval.errors import (
    ConflictError,
    ForbiddenError,
    InputError,
    KoevalError,
    NotFoundError,
    ServerError,
    SettingsError,
    TooLargeError,
)

if TYPE_CHECKING:
    from koeval.reports.status import RunStatus

# The app refused this request, and may well accept the next.
REFUSALS = (InputError, ForbiddenError, NotFoundError, ConflictError, TooLargeError)
_BY_CODE = {kind.code: kind for kind in (*REFUSALS, SettingsError)}


class RunError(KoevalError):
    """A run ended without completing. Its answers so far are kept.

    `run` is its status, whose `problem.code` names the cause for programs. `runs` has the status
    of every run that the call waited for, complete or not.
    """

    code = "run_not_completed"

    def __init__(self, run: "RunStatus", runs: Sequence["RunStatus"]) -> None:
        problem = run.problem
        cause = f"{run.run_id} did not complete. {problem.cause if problem else ''}"
        remedy = problem.remedy if problem else ""
        if not problem or problem.code != "request_refused":
            remedy += f" To ask what is missing: {resume_call(run)}"
        super().__init__(cause.strip(), remedy.strip())
        self.run = run
        self.runs = list(runs)


def resume_call(run: "RunStatus") -> str:
    return f"client.resume({run.run_id!r}{', model=function' * run.needs_function})"


def error_with_code(code: str, cause: str, remedy: str, status: int = 500) -> KoevalError:
    kind = _BY_CODE.get(code, InputError if status < 500 else ServerError)
    return kind(cause, remedy)


def error_from_response(status: int, body: bytes) -> KoevalError:
    if status == 401:
        return SettingsError("The app refused the key.", "Set KOEVAL_KEY to its function key.")
    try:
        problem = json.loads(body)
        return error_with_code(problem["code"], problem["cause"], problem["remedy"], status)
    except (ValueError, KeyError, TypeError):
        remedy = "Check KOEVAL_URL, and that the app is up."
        return error_with_code("", f"The app answered HTTP {status}.", remedy, status)
