"""The command's client, of an app that is deployed, another program's, or its own."""

import contextlib
import errno
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from koeval.client.client import REPORT_RETRY_SECONDS, Client
from koeval.client.messages import print_message
from koeval.client.progress import Watcher
from koeval.client.transport import Address, Transport, deployed_address
from koeval.config.environment import read_variables
from koeval.errors import InputError
from koeval_cli.terminal import make_folder
from koeval_local.disk import LEAST_FREE
from koeval_local.home import Home

if TYPE_CHECKING:
    from koeval import Comparison, Report, RunStatus
    from koeval.reports.monitors import MonitorStatus
    from koeval_local.stack import LocalStack

_REPORT_FORMATS = ("json", "md", "csv", "html")


class Session(Client):
    def __init__(
        self, stack: contextlib.ExitStack, starts_work: bool, detach: bool, asks_models: bool
    ) -> None:
        self._asks_models = starts_work and asks_models
        self._stack = stack
        self._starts_work = starts_work
        self._detach = detach
        self._own: LocalStack | None = None
        self.variables = variables = read_variables()
        self.home = Home(variables)
        address = deployed_address(None, None)
        self.is_deployed = address is not None
        find = self._find_local_app
        super().__init__(Transport(address) if address else Transport(find(), find), None, True)
        stack.callback(self.close)

    def watch(self, statuses: Sequence["RunStatus"], may_cancel: bool = True) -> list["RunStatus"]:
        """Follow runs until they end. Ctrl-C cancels local ones, and leaves the others going."""
        watcher = Watcher(self._app, statuses, progress=True)
        try:
            watcher.follow()
        except KeyboardInterrupt:
            if self.is_deployed or not may_cancel:
                for status in watcher.active:
                    print_message(
                        f"{status.run_id} goes on. `koeval cancel {status.run_id}` stops it."
                    )
                raise
            watcher.cancel()
        return watcher.statuses

    def read_comparison(self, base: str, candidate: str, **query: Any) -> "Comparison":
        """With a judge's verdicts as far as they are there."""
        return self._comparison(self._comparison_query(base, candidate, **query))

    def watch_check(self, name: str) -> "MonitorStatus":
        return self._check_monitor(name, lambda run: self.watch([run]))

    def save_reports(self, run_id: str, folder: Path) -> "Report":
        """Returns the report, also where there is no room for the copies."""
        if not self._write_copies(run_id, folder):
            print_message(
                f"The reports are not copied to {folder}: its disk is nearly full. "
                f"`koeval report {run_id}` prints them."
            )
        return self._report(run_id, REPORT_RETRY_SECONDS)

    def _write_copies(self, run_id: str, folder: Path) -> bool:
        """All of them, or none: neither a cut copy nor an outdated one is left."""
        spare, whole = LEAST_FREE * folder.is_relative_to(self.home.path), False
        paths = {kind: folder / f"report.{kind}" for kind in _REPORT_FORMATS}
        existing = next(each for each in (folder, *folder.absolute().parents) if each.exists())
        try:
            if shutil.disk_usage(existing).free < spare:
                return False
            make_folder(folder)
            for kind, path in paths.items():
                with path.open("wb") as file:
                    for part in self._report_parts(run_id, kind, REPORT_RETRY_SECONDS):
                        if shutil.disk_usage(folder).free < spare + len(part):
                            return False
                        file.write(part)
            whole = True
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
        finally:
            for path in () if whole or not folder.is_dir() else paths.values():
                path.unlink(missing_ok=True)
        return whole

    def _reuse_notice(self, status: "RunStatus") -> str:
        return nothing_asked(status)

    def _find_local_app(self) -> Address:
        if self._own:
            self._own.azurite.check_alive()
            return Address(self._own.owner.url, self._own.owner.key)
        told = None
        for owner in self.home.wait_to_own():
            if owner and (owner.accepts_work(self.variables) or not self._starts_work):
                return Address(owner.url, owner.key)
            if owner and owner != told:
                told = owner
                print_message(self.home.waiting_message(owner, self.variables))
        if self._detach:
            self.home.release()
            raise InputError(
                "--detach needs an app that stays up.", "Start `koeval serve`, or set KOEVAL_URL."
            )
        # In this process, which is quicker than starting a second one.
        from koeval_local.stack import local_stack

        self._own = self._stack.enter_context(
            local_stack(self.home, self.variables, asks_models=self._asks_models)
        )
        return Address(self._own.owner.url, self._own.owner.key)


def nothing_asked(status: "RunStatus") -> str:
    run_id, began = status.run_id, f"{status.created_at:%Y-%m-%d %H:%M} UTC"
    if not status.finished_at:
        return f"Nothing new was started: {run_id} has been going since {began}."
    return (
        f"Nothing was asked: {run_id} already ran on {began}, and this is that result. "
        "To ask the model again, start a run with another --run-id or with none."
    )


@contextlib.contextmanager
def open_session(
    starts_work: bool = False, detach: bool = False, asks_models: bool = True
) -> Iterator[Session]:
    """`starts_work` is for what depends on this command's settings, or outlasts a request."""
    with contextlib.ExitStack() as stack:
        yield Session(stack, starts_work, detach, asks_models)
