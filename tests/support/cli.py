"""The real `koeval` command, in a process of its own."""

import contextlib
import io
import json
import os
import socket
import subprocess
import sys
from unittest import mock

from koeval_cli.main import run_command

_OURS = ("KOEVAL_", "AZURE", "OPENAI_", "HF_", "ANTHROPIC_", "AWS_", "BEDROCK_")


def clean_environment():
    """Without any setting of the person who runs the tests, so that nothing of theirs is spent."""
    return {
        name: value
        for name, value in os.environ.items()
        if name == "KOEVAL_CACHE_DIR" or not name.upper().startswith(_OURS)
    }


class Cli:
    def __init__(self, folder, **variables):
        self.folder = folder
        self.home = folder / "home"
        # Bound and not listening, so a test that forgets its data cannot reach a real host.
        self._closed_port = socket.socket()
        self._closed_port.bind(("127.0.0.1", 0))
        nowhere = f"http://127.0.0.1:{self._closed_port.getsockname()[1]}"
        self.variables = {
            "KOEVAL_HOME": str(self.home),
            "HF_HOME": str(folder / "hub-cache"),
            "HF_ENDPOINT": nowhere,
            "KOEVAL_GITHUB_URL": nowhere,
            **variables,
        }
        self.processes = []

    def start(self, *arguments, **variables):
        process = subprocess.Popen(
            [sys.executable, "-m", "koeval_cli", *map(str, arguments)],
            cwd=self.folder,
            env={**clean_environment(), **self.variables, **variables},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )
        self.processes.append(process)
        return process

    def __call__(self, *arguments, status=0, **variables):
        return finished(self.start(*arguments, **variables), status)

    def json(self, *arguments, status=0, **variables):
        return json.loads(self(*arguments, "--json", status=status, **variables).stdout)

    @contextlib.contextmanager
    def serving(self, **variables):
        process = self.start("serve", "--port", "0", **variables)
        line = process.stdout.readline()
        assert line.startswith("Serving "), process.stderr.read()
        yield line.split()[1].removesuffix("/api")
        process.terminate()
        finished(process, 0)

    def close(self):
        self._closed_port.close()
        for process in self.processes:
            if process.poll() is None:
                process.kill()
                process.communicate()


class InProcessCli(Cli):
    """Saves a process's start, for commands that start no host and get no signal."""

    def __call__(self, *arguments, status=0, **variables):
        environment = {**clean_environment(), **self.variables, **variables}
        stdout, stderr = (io.TextIOWrapper(io.BytesIO(), "utf-8") for _ in range(2))
        with (
            mock.patch.dict(os.environ, environment, clear=True),
            contextlib.chdir(self.folder),
            contextlib.redirect_stdout(stdout),
            contextlib.redirect_stderr(stderr),
        ):
            ended_with = run_command(list(map(str, arguments)))
        output, errors = (stream.detach().getvalue().decode() for stream in (stdout, stderr))
        assert ended_with == status, output + errors
        return subprocess.CompletedProcess(arguments, status, output, errors)


def finished(process, status):
    stdout, stderr = process.communicate(timeout=240)
    assert "Traceback" not in stderr, stderr
    assert process.returncode == status, stdout + stderr
    return subprocess.CompletedProcess(process.args, status, stdout, stderr)
