"""Finds the parameter that an error refuses, in any vendor's words."""

import re

from koeval.models.faults import Fault
from koeval.models.model import Parameters
from koeval.phrases import say

LOGPROBS = "logprobs"

_SPELLINGS = {"max_tokens": r"max_?tokens", "temperature": r"temperature"}
_ONLY_ONE_VALUE = r"only (the default|[\d.]+ is (allowed|supported))"
_NOT_TAKEN = (
    r"unsupported|(not|n['’]t) (be )?(support|allow|permit|accept)|no longer (support|accept)"
    r"|(unknown|unrecogni[sz]ed|unexpected|invalid).(request |keyword )?(param|name|field|argument)"
    r"|deprecated|extra_forbidden|extraneous key|cannot (both )?be (set|specified|used|changed)"
    rf"|{_ONLY_ONE_VALUE}|only (be set to|supports?|accepts?)"
    r"|must be (set to |exactly )?1(\.0)?(?![.,]?\d)|is fixed|지원(하|되)지 않"
)
# The user can choose a value that fits, and the model's default may be far from the one meant.
_OUT_OF_RANGE = re.compile(
    r"too (large|small|high|low)|between|\brange\b|(greater|less|more) than|at (most|least)"
    r"|exceed|m(ax|in)imum|positive|[<>]=",
    re.IGNORECASE,
)
# Ollama, Bedrock, Foundry, OpenRouter, llama.cpp and vLLM.
_NO_TOOLS = re.compile(
    r"(not|n['’]t) support (tools\b(?! in| with)|tool (use|call)|function call)"
    r"|(\btools|tool (use|calling)|function calling)['`]? (is|are) not supported"
    r"|no endpoints found that support tool|unsupported param(eter)?: '?tools\b"
    r"|tools param requires --jinja|requires --enable-auto-tool-choice",
    re.IGNORECASE,
)
# An error may quote the request, in which a name is followed by its value.
_NOT_QUOTED = r"""(?!\\?["']: ?(true|\d))"""


def refused_parameter(named: str, said: str, codes: str, sent: Parameters) -> str:
    """One that koeval can do without, or "". `named` is the error's `param`, if it has one."""
    if _OUT_OF_RANGE.search(said):
        return ""
    for parameter, spelling in _SPELLINGS.items():
        name = rf"\b{spelling}\b{_NOT_QUOTED}"
        if named:
            is_refused = _has(name, named) and _has(_NOT_TAKEN, f"{codes} {said}")
        else:
            # Close together, since the error may also quote a question about temperature.
            near = rf"{name}.{{0,60}}({_NOT_TAKEN})|({_NOT_TAKEN}).{{0,60}}{name}"
            is_refused = _has(near, said) or (_has(name, said) and _has(_NOT_TAKEN, codes))
        if is_refused and parameter in sent:
            return parameter
    names_another = named or any(_has(rf"\b{re.escape(name)}\b", said) for name in sent)
    is_bare = not names_another and re.match(_ONLY_ONE_VALUE, said, re.IGNORECASE)
    return "temperature" if is_bare and "temperature" in sent else ""


def wants_logprobs(sent: Parameters) -> bool:
    return bool(sent.get("logprobs") or sent.get("top_logprobs"))


def refuses_logprobs(named: str, said: str, sent: Parameters) -> bool:
    return wants_logprobs(sent) and _has(rf"log.?prob(s|abilities)\b{_NOT_QUOTED}", named or said)


def no_logprobs(message: str) -> Fault:
    """Never adapted to: a run that scores by them would have nothing to score."""
    remedy = (
        say(
            "model.use_model_endpoint",
            "Use a model and an endpoint that give log-probabilities, or --scoring generation, "
            "which is a different protocol.",
        )
    ).in_console(
        say("model.use_logprobs", "Use a model and an endpoint that give log-probabilities.")
    )
    return Fault("fatal", message, parameter=LOGPROBS, code="request_refused", remedy=remedy)


def refuses_tools(said: str) -> bool:
    return bool(_NO_TOOLS.search(said))


def no_tools(message: str) -> Fault:
    """Never adapted to: without its tools, a case asks something else."""
    remedy = say(
        "model.use_tools",
        "The cases have tools. Use a model and an endpoint that take them, or turn on the "
        "server's tool calling.",
    )
    return Fault("fatal", message, code="request_refused", remedy=remedy)


def _has(pattern: str, text: str) -> bool:
    return bool(re.search(pattern, text, re.IGNORECASE))
