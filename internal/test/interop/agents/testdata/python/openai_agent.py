import asyncio
from collections.abc import Callable
from typing import Any

from agents import Agent, Model, ModelResponse, Usage, function_tool, set_tracing_disabled
from countersign.openai_agents import guard, resume, run
from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage, ResponseOutputText
from script import calls_after, lookup, prompt, refund, saved, starting


class ScriptedModel(Model):
    """Makes the scripted calls, and then repeats every tool result that it was given."""

    def __init__(self, script: Callable[[int], list[dict[str, str]]]) -> None:
        self.script = script

    async def get_response(self, *args: Any, **request: Any) -> ModelResponse:
        results = [item["output"] for item in request["input"] if item.get("type") == "function_call_output"]
        calls: list[Any] = [
            ResponseFunctionToolCall(type="function_call", call_id=c["id"], name=c["name"], arguments=c["arguments"])
            for c in self.script(len(results))
        ]
        text = ResponseOutputText(type="output_text", text="\n".join(results), annotations=[])
        reply = ResponseOutputMessage(id="m", type="message", role="assistant", status="completed", content=[text])
        return ModelResponse(output=calls or [reply], usage=Usage(), response_id=None)

    def stream_response(self, *args: Any, **request: Any) -> Any:
        raise RuntimeError("the script does not stream")


async def main() -> None:
    set_tracing_disabled(True)
    close = function_tool(lookup, name_override="close", needs_approval=True)
    model, tools = ScriptedModel(calls_after), [function_tool(lookup), function_tool(refund), close]
    refund_once = [{"id": "n", "name": "refund", "arguments": '{"order":900,"amount":9}'}]
    clerk = Agent(name="clerk", model=ScriptedModel(lambda results: [] if results else refund_once), tools=guard(tools))
    tools.append(clerk.as_tool("delegate", "delegate"))
    agent = Agent(name="support", model=model, tools=guard(tools))
    if starting:
        progress = await run(agent, prompt, {"session_id": "s-41", "requested_by": "maker@example.com"})
    else:
        paused = saved.read_text()
        progress = await resume(agent, paused)
    for own in [] if progress.paused else progress.result.interruptions:
        print("the application approves", own.name)
        state = progress.result.to_state()
        state.approve(own)
        progress = await run(agent, state, {"session_id": "s-41"})
    if progress.paused:
        saved.write_text(progress.paused)
    print("paused" if progress.paused else progress.result.final_output)


asyncio.run(main())
