"""Reads tools and calls, in the forms of OpenAI, Anthropic, Bedrock, MCP and LangChain."""

import json
from typing import Any

from koeval.data.tables.nested import json_of
from koeval.data.tables.table import Cell, column_key
from koeval.phrases import say
from koeval.questions import NO_CALL
from koeval.replies import CALL_ARGUMENTS, ToolCall, read_call

MOST_TOOLS, MOST_CALLS = 128, 32

_NO_CALL = (NO_CALL, "nocall", "없음", "호출없음")
_SCHEMAS = ("parameters", "input_schema", "inputSchema")
# Of a call. With any other field, such as a misspelt `arguments`, every argument would pass.
_OTHER_FIELDS = {"name", "id", "call_id", "type", "index", "status"}
_UNREADABLE = (ValueError, RecursionError, LookupError, TypeError, AttributeError)


class ToolError(ValueError):
    """Why a row cannot be used. It quotes none of the row."""


def read_tools(cell: Cell) -> tuple[dict[str, Any], ...]:
    if not cell or (isinstance(cell, str) and column_key(cell) in _NO_CALL):
        return ()
    try:
        tools = tuple(map(_tool, _listed(json_of(cell), "tools")))
        # No endpoint takes NaN, which pandas writes for an empty field.
        json.dumps(tools, allow_nan=False)
    except _UNREADABLE:
        cause = say(
            "tools.not_functions",
            "its tools are not functions in JSON, each with a name and with a JSON Schema of an "
            "object as its parameters",
        )
        raise ToolError(cause) from None
    if len({tool["name"] for tool in tools}) < len(tools):
        raise ToolError(say("tools.same_name", "two of its tools have the same name"))
    if len(tools) > MOST_TOOLS:
        raise ToolError(say("tools.too_many", "it has over {most} tools", most=MOST_TOOLS))
    return tools


def _listed(value: Any, wrapper: str) -> list[Any]:
    value = value.get(wrapper, value) if isinstance(value, dict) else value
    return value if isinstance(value, list) else [value]


def _tool(given: Any) -> dict[str, Any]:
    tool = given.get("function") or given.get("toolSpec") or given
    schema: Any = next((tool[key] for key in _SCHEMAS if tool.get(key)), {})
    schema = json.loads(schema) if isinstance(schema, str) else schema
    schema = _without_nulls(schema.get("json", schema))
    # Names and types with no `properties` around them would be read as no parameters.
    is_object = not schema or schema.get("type", "properties" in schema and "object") == "object"
    if not is_object or (given.get("type") or "function") not in ("function", "custom"):
        raise ValueError
    read = {"name": _name(tool), "description": (tool.get("description") or "").strip()}
    read |= {"parameters": schema, "strict": tool.get("strict") is True}
    return {key: value for key, value in read.items() if value}


def _name(given: Any) -> str:
    if not (name := str.strip(given["name"])):
        raise ValueError
    return name


def _without_nulls(schema: Any) -> Any:
    """Parquet gives each object the fields of all the others, as nulls."""
    if not isinstance(schema, dict):
        return list(map(_without_nulls, schema)) if isinstance(schema, list) else schema
    return {
        key: each if key in ("default", "const") else _without_nulls(each)
        for key, each in schema.items()
        if each is not None or key in ("default", "const")
    }


def read_calls(value: Any) -> list[ToolCall]:
    """One call, a list, or a message that holds them."""
    return list(map(read_call, _listed(value, "tool_calls")))


def read_expected_call(cell: Cell) -> str:
    """As `Question.expected_call` holds it."""
    if cell == "" or (isinstance(cell, str) and column_key(cell) in _NO_CALL):
        return cell and NO_CALL
    try:
        calls = [_expected(each) for each in _listed(json_of(cell), "tool_calls")]
        written = json.dumps(calls, ensure_ascii=False, allow_nan=False)
    except _UNREADABLE:
        cause = say(
            "tools.not_a_call",
            "its expected call is not a JSON object with `name` and `arguments`, a list of "
            "those, or `none`",
        )
        raise ToolError(cause) from None
    if len(calls) > MOST_CALLS:
        raise ToolError(say("tools.many_calls", "it expects over {most} calls", most=MOST_CALLS))
    return written if calls else NO_CALL


def _expected(given: Any) -> dict[str, Any]:
    [call], fields = read_calls([given]), given.get("function") or given
    if not fields.keys() & set(CALL_ARGUMENTS):
        if fields.keys() - _OTHER_FIELDS:
            raise ValueError
        return {"name": call["name"]}
    if not isinstance(arguments := json_of(call["arguments"].strip() or "{}"), dict):
        raise TypeError
    return {"name": call["name"], "arguments": arguments}
