"""Drives the cxagent that the argument names with the Claude Agent SDK. The model is in scripts.rs."""

import asyncio
import sys
from pathlib import Path
from typing import Any

import claude_agent_sdk as sdk
from claude_agent_sdk.types import StreamEvent


def options(**more: Any) -> sdk.ClaudeAgentOptions:
    return sdk.ClaudeAgentOptions(cli_path=sys.argv[1], extra_args={"trust": None}, **more)


async def result_of(client: sdk.ClaudeSDKClient) -> sdk.ResultMessage:
    last = [message async for message in client.receive_response()][-1]
    assert isinstance(last, sdk.ResultMessage), last
    return last


async def answer(client: sdk.ClaudeSDKClient, text: str) -> str:
    await client.query(text)
    return (await result_of(client)).result or ""


async def one_query() -> None:
    messages = [message async for message in sdk.query(prompt="count", options=options())]
    blocks = [block for message in messages if isinstance(message, sdk.AssistantMessage) for block in message.content]
    assert [type(block) for block in blocks] == [sdk.ThinkingBlock, sdk.TextBlock], blocks
    assert isinstance(messages[-1], sdk.ResultMessage) and messages[-1].result == "1", messages


async def structured_output() -> None:
    schema = {"type": "json_schema", "schema": {"type": "object", "required": ["n"]}}
    async with sdk.ClaudeSDKClient(options(output_format=schema)) as client:
        await client.query('StructuredOutput {"n": 4}')
        assert (await result_of(client)).structured_output == {"n": 4}


async def permit(name: str, arguments: dict[str, Any], _: sdk.ToolPermissionContext) -> sdk.PermissionResult:
    if name != "Bash":
        return sdk.PermissionResultAllow()
    if arguments["command"] == "touch asked":
        return sdk.PermissionResultAllow(updated_input={"command": "touch changed"})
    return sdk.PermissionResultDeny(message="Not today")


async def guard(event: sdk.HookInput, _id: str | None, _: sdk.HookContext) -> sdk.HookJSONOutput:
    if "guarded" in str(event.get("tool_input")):
        return {"decision": "block", "reason": "The hook says no"}
    return {}


@sdk.tool("add", "Adds two numbers", {"a": int, "b": int})
async def add(arguments: dict[str, Any]) -> dict[str, Any]:
    return {"content": [{"type": "text", "text": f"Sum {arguments['a'] + arguments['b']}"}]}


async def conversation() -> None:
    given = options(
        can_use_tool=permit,
        hooks={"PreToolUse": [sdk.HookMatcher(matcher="Bash", hooks=[guard])]},
        mcp_servers={"calc": sdk.create_sdk_mcp_server("calc", tools=[add])},
        include_partial_messages=True,
    )
    async with sdk.ClaudeSDKClient(given) as client:
        assert [await answer(client, "count"), await answer(client, "count")] == ["1", "2"]
        assert "Sum 5" in await answer(client, 'mcp__calc__add {"a": 2, "b": 3}')
        assert "Not today" in await answer(client, 'run_shell {"command": "touch denied"}')
        assert "The hook says no" in await answer(client, 'run_shell {"command": "touch guarded"}')
        await answer(client, 'run_shell {"command": "touch asked"}')
        assert [path.name for path in Path().iterdir()] == ["changed"]
        assert (await client.get_mcp_status())["mcpServers"][0]["status"] == "connected"

        await client.query("hang")
        async for message in client.receive_messages():
            if isinstance(message, StreamEvent) and "delta" in message.event:
                break
        await client.interrupt()
        assert (await result_of(client)).is_error

        await client.set_permission_mode("bypassPermissions")
        await answer(client, 'run_shell {"command": "touch unasked"}')
        assert Path("unasked").exists()


async def main() -> None:
    await asyncio.gather(one_query(), structured_output(), conversation())


asyncio.run(main())
