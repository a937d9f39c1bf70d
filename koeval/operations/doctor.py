"""Checks the settings, plugins, storage, the maths scorer and each configured endpoint."""

# Plain English: no page shows these messages.

import asyncio
import contextlib
from collections.abc import Mapping
from typing import Any

from koeval.benchmarks import PLUGINS
from koeval.config.network import Network
from koeval.errors import KoevalError, some
from koeval.models.endpoints import Endpoint, configured, resolve
from koeval.models.faults import Fault
from koeval.models.model import Attempt, Model, asks_for_responses, without
from koeval.models.wires.application import LEAST_TIMEOUT_SECONDS
from koeval.models.wires.remote import RemoteModel
from koeval.models.wires.reply_paths import fields_of
from koeval.operations.schemas import Check, Diagnosis
from koeval.replies import Prompt, Reply, call_text
from koeval.runs.services import Services
from koeval.storage.account import STORAGE_ERRORS
from koeval.tasks.maths.symbolic import MathsWorker

_PROMPT = Prompt([{"role": "user", "content": "Reply with the letter A."}], ("A", "B"))
_SECONDS = 30
_GREETING = "안녕하세요. 무엇을 도와줄 수 있나요?"
# Characters of what a path found.
_SHOWN = 200


async def examine(services: Services, models: list[str], inputs: Mapping[str, str]) -> Diagnosis:
    """Sends one tiny request to each of `models`, or else to each configured endpoint."""
    models = models or configured(services.settings)
    checks = await asyncio.gather(
        _storage(services),
        asyncio.to_thread(_maths),
        *(_endpoint(services, m, inputs) for m in models),
    )
    found = ", ".join(configured(services.settings)) or "none, so only the baselines can run"
    settings = Check(name="settings", ok=True, detail=f"Endpoints: {found}.")
    data_dir = services.settings.data_dir
    if data_dir and not data_dir.expanduser().is_dir():
        detail, remedy = "KOEVAL_DATA_DIR is not a folder.", "Correct it or unset it."
        settings = Check(name="settings", ok=False, detail=detail, remedy=remedy)
    every = [settings, *_network(services.settings.network), *await _plugins(services), *checks]
    return Diagnosis(ok=all(check.ok for check in every), checks=every)


def _network(network: Network) -> list[Check]:
    """Only a fault is listed. It would stop downloads too, so it counts even with no endpoint."""
    try:
        network.trust_for("https://huggingface.co")
    except KoevalError as error:
        return [Check(name="network", ok=False, detail=error.cause, remedy=error.remedy)]
    return []


async def _plugins(services: Services) -> list[Check]:
    checks, loaded = [], await asyncio.to_thread(PLUGINS.load)
    for plugin in loaded.plugins:
        parts = [f"the benchmark {plugin.benchmark.name}"] if plugin.benchmark else []
        parts += [f"the scorer {name}" for name in plugin.scorers]
        if parts:
            detail = f"Version {plugin.origin.version} has {', '.join(parts)}."
            checks.append(Check(name=f"plugin {plugin.name}", ok=True, detail=detail))
    problems, remedy = loaded.problems, "Mend it, or take it out of KOEVAL_PLUGINS."
    # A set's name may clash too. Storage has a check of its own.
    with contextlib.suppress(*STORAGE_ERRORS):
        problems = await services.catalog.plugin_problems()
    return checks + [Check(name="plugins", ok=False, detail=p, remedy=remedy) for p in problems]


async def _storage(services: Services) -> Check:
    try:
        await services.store.try_writing()
    except STORAGE_ERRORS as error:
        remedy = "Check the account, and that the app has the Blob and Table data roles."
        return Check(name="storage", ok=False, detail=type(error).__name__, remedy=remedy)
    return Check(name="storage", ok=True, detail="Blob and Table can be written.")


def _maths() -> Check:
    """Each comparison has a LaTeX parser of its own, and only a formula loads it."""
    half, worker, remedy = r"\frac{1}{2}", MathsWorker(), "Install koeval again."
    try:
        works = worker.ask("value", half, "2^{-1}") and worker.ask("form", half, half)
    except KoevalError as error:
        return Check(name="maths", ok=False, detail=error.cause, remedy=remedy)
    finally:
        worker.stop()
    if not works:
        return Check(name="maths", ok=False, detail="A formula was scored wrongly.", remedy=remedy)
    return Check(name="maths", ok=True, detail="A formula can be scored.")


async def _endpoint(services: Services, name: str, inputs: Mapping[str, str]) -> Check:
    try:
        endpoint = resolve(name, services.settings)
        model = services.model(endpoint)
        if endpoint.service and isinstance(model, RemoteModel):
            return await _application(endpoint, model, inputs)
        async with asyncio.timeout(_SECONDS):
            result, sent = await _ask(model, model.translate({"max_tokens": 16}))
    except KoevalError as error:
        return Check(name=name, ok=False, detail=error.cause, remedy=error.remedy)
    except TimeoutError:
        detail = f"No response within {_SECONDS} s."
        return Check(name=name, ok=False, detail=detail, remedy="Check the endpoint's URL.")
    if isinstance(result, Reply):
        served = f" as {result.served_model}" if result.served_model else ""
        route = ", by the Responses API" if asks_for_responses(sent) else ""
        proxy = endpoint.network.proxy_for(endpoint.url) if endpoint.url else None
        way = f", through the proxy {proxy.address}" if proxy else ""
        return Check(name=endpoint.label, ok=True, detail=f"It answers{served}{route}{way}.")
    return Check(name=endpoint.label, ok=False, detail=result.message, remedy=result.remedy)


async def _application(endpoint: Endpoint, model: RemoteModel, inputs: Mapping[str, str]) -> Check:
    """Shows what each path finds in a real reply."""
    columns = dict.fromkeys(endpoint.columns, "1") | dict(inputs)
    prompt = Prompt(
        [{"role": "user", "content": inputs.get("question", _GREETING)}], inputs=columns
    )
    made_up = some(name for name in endpoint.columns if name not in inputs)
    hint = f'It was sent "1" for {made_up}. Give a real value with --input NAME=VALUE.' * bool(
        made_up
    )
    sent = model.translate({"max_tokens": 256, "temperature": 0})
    try:
        attempt = await asyncio.wait_for(model.ask(prompt, sent), LEAST_TIMEOUT_SECONDS)
    except TimeoutError:
        attempt = Attempt(Fault("transient", f"No response within {LEAST_TIMEOUT_SECONDS} s."))
    if isinstance(reply := attempt.result, Fault):
        remedy = f"{reply.remedy} {hint}".strip()
        return Check(name=endpoint.label, ok=False, detail=reply.message, remedy=remedy)
    found = {
        "ANSWER": [reply.text] * bool(reply.text.strip()),
        "CONTEXT": [*reply.context],
        "TOOL_CALLS": [*map(call_text, reply.tool_calls)],
    }
    lines = [reply.detail or ("Its answer is blank." if reply.is_blank else "It answers.")]
    for part, texts in found.items():
        first = " ".join(model.clean(texts[0]).split())[:_SHOWN] if texts else "nothing"
        more = f" (and {len(texts) - 1} more)" if len(texts) > 1 else ""
        said = f"found {first}{more}" if part in endpoint.options else "is not set"
        lines.append(f"{endpoint.variable(part)} {said}")
    lines.append(f"The reply's fields: {model.clean(fields_of(attempt.document))}")
    if "CONTEXT" in endpoint.options and not reply.context:
        hint += " To see passages, ask a real question with --input question=TEXT."
    detail = "\n".join(lines)
    return Check(name=endpoint.label, ok=not reply.is_blank, detail=detail, remedy=hint.strip())


async def _ask(model: Model, sent: dict[str, Any]) -> tuple[Reply | Fault, dict[str, Any]]:
    """Adapts to refusals as a run does."""
    result = (await model.ask(_PROMPT, sent)).result
    if isinstance(result, Reply) or result.kind != "unsupported":
        return result, sent
    adapted = without(sent, result.parameter)
    return (result, sent) if adapted == sent else await _ask(model, adapted)
