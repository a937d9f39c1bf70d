"""The local host behind `koeval.connect()`. It runs until its standard input ends or has a line.

It tells its parent, `koeval.client.local_app`, of each event by a line of JSON on standard output.
If the home already has a host that will do, it gives that one's address and exits.
"""

import contextlib
import json
import os
import signal
import sys
import threading

from koeval.client.messages import print_message
from koeval.config.environment import read_variables
from koeval.errors import KoevalError, SettingsError
from koeval_local.home import Home, Owner


def host(starts_work: bool, stop: threading.Event) -> None:
    variables = read_variables()
    home, told = Home(variables), None
    for owner in home.wait_to_own():
        if stop.is_set():
            return
        if owner and (owner.accepts_work(variables) or not starts_work):
            _tell_ready(owner, started=False, accepts_work=owner.accepts_work(variables))
            return
        if owner and owner != told:
            told = owner
            _tell("waiting", url=owner.url, message=home.waiting_message(owner, variables))
    if stop.is_set():
        home.release()
        return
    from koeval_local.stack import local_stack

    with local_stack(home, variables, shared=True) as (owner, azurite):
        _tell_ready(owner, started=True, accepts_work=True)
        azurite.died.add_done_callback(lambda _: stop.set())
        stop.wait()
        # No error: the client's next call starts another host.
        if azurite.died.done():
            print_message(azurite.died.result().cause)


def _tell_ready(owner: Owner, started: bool, accepts_work: bool) -> None:
    _tell("ready", url=owner.url, key=owner.key, started=started, accepts_work=accepts_work)


def _tell(event: str, **fields: object) -> None:
    # The parent may be gone.
    with contextlib.suppress(OSError):
        os.write(sys.stdout.fileno(), json.dumps({"event": event, **fields}).encode() + b"\n")


def _fail(error: KoevalError) -> None:
    _tell("error", code=error.code, cause=error.cause, remedy=error.remedy)
    sys.exit(1)


def main() -> None:
    stop = threading.Event()
    # On Windows, loading a library hangs while a thread waits on standard input itself.
    parent = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def watch_parent() -> None:
        os.read(parent, 1)
        stop.set()

    threading.Thread(target=watch_parent, daemon=True).start()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with contextlib.suppress(KeyboardInterrupt):
            host("--starts-work" in sys.argv, stop)
    except KoevalError as error:
        _fail(error)
    except OSError as error:
        cause = f"{error.filename or 'A file'}: {error.strerror}."
        _fail(SettingsError(cause, "Check the path and try again."))


if __name__ == "__main__":
    main()
