import asyncio
from typing import Any

from countersign.langchain import countersign_tool_node
from countersign.langchain import wait_for_decisions
from langchain_core.runnables import RunnableConfig
from langchain_parts import checkpointer, finish, messages, model, tools
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition
from langgraph.types import Command
from script import starting

builder = StateGraph(MessagesState)
builder.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
builder.add_node("tools", countersign_tool_node(tools))
builder.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
graph = builder.compile(checkpointer)

config = RunnableConfig(configurable={"thread_id": "s-41", "requested_by": "maker@example.com"})
if not starting:
    wait_for_decisions(graph, config)
# Whatever the resume value says, only the server's decisions count.
start: Any = {"messages": messages} if starting else Command(resume="approve")
finish(asyncio.run(graph.ainvoke(start, config)))
