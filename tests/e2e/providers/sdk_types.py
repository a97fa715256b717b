"""Checks request bodies against the types of the official SDKs, and prints a line for each that does not fit."""

import json
import sys
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from anthropic.types.message_create_params import MessageCreateParamsStreaming
from google.genai import types as gemini
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
from typing_extensions import NotRequired, Required, get_type_hints, is_typeddict


def faults(value: Any, hint: Any, path: str) -> Iterator[str]:
    """Unlike pydantic's own check, this refuses unknown keys and looks inside an Iterable."""
    origin, arguments = get_origin(hint), get_args(hint)
    if hint in (Any, object):
        return
    if origin in (Required, NotRequired, Annotated):
        yield from faults(value, arguments[0], path)
    elif origin in (Union, types.UnionType):
        attempts = [list(faults(value, member, path)) for member in arguments]
        if all(attempts):
            yield from min(attempts, key=len)
    elif origin is Literal:
        if value not in arguments:
            yield f"{path} is not one of {arguments}"
    elif is_typeddict(hint) and isinstance(value, dict):
        fields = get_type_hints(hint, include_extras=True)
        yield from (f"{path}.{key} is unknown" for key in value if key not in fields)
        for key, field in fields.items():
            if key in value:
                yield from faults(value[key], field, f"{path}.{key}")
            elif get_origin(field) is Required:
                yield f"{path}.{key} is missing"
    elif origin is dict and isinstance(value, dict):
        for key, item in value.items():
            yield from faults(item, arguments[1], f"{path}.{key}")
    elif origin not in (None, dict) and isinstance(value, list):
        for index, item in enumerate(value):
            yield from faults(item, arguments[0], f"{path}[{index}]")
    elif type(value) is not hint and not (hint is float and type(value) is int):
        yield f"{path} is not {hint}"


def anthropic_faults(body: Any) -> Iterator[str]:
    return faults(body, MessageCreateParamsStreaming, "")


def openai_faults(body: Any) -> Iterator[str]:
    # The SDK has one type for a message that the server wrote and for one that is sent back. The API does not ask for
    # these three, and with `store` off an id would refer to nothing.
    for item in body["input"]:
        if item.get("role") == "assistant":
            item.update(id="msg", status="completed")
            for part in item["content"]:
                part["annotations"] = []
    return faults(body, ResponseCreateParamsStreaming, "")


def gemini_faults(body: Any) -> Iterator[str]:
    """Gemini is reached through its OpenAI endpoint, so only tools and signatures have types of Google's."""
    try:
        for tool in body["tools"]:
            gemini.FunctionDeclaration.model_validate(tool["function"])
        for message in body["messages"]:
            for call in message.get("tool_calls", []):
                gemini.Part.model_validate(call.pop("extra_content", {}).get("google", {}))
    except ValueError as error:
        yield repr(str(error))
    yield from faults(body, CompletionCreateParamsStreaming, "")


CHECKS = {"anthropic": anthropic_faults, "openai": openai_faults, "gemini": gemini_faults}
for number, case in enumerate(json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))):
    if found := list(CHECKS[case["service"]](case["body"])):
        print(number, case["service"], "; ".join(found))
