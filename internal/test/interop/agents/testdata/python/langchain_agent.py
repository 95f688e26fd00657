from countersign.langchain import CountersignMiddleware, wait_for_decisions
from langchain.agents import create_agent
from langchain_core.runnables import RunnableConfig
from langchain_parts import checkpointer, finish, messages, model, tools
from script import starting

agent = create_agent(model, tools, checkpointer=checkpointer, middleware=[CountersignMiddleware()])
config = RunnableConfig(configurable={"thread_id": "s-41", "requested_by": "maker@example.com"})
if starting:
    result = agent.invoke({"messages": messages}, config)
else:
    wait_for_decisions(agent, config)
    result = agent.invoke(None, config)
finish(result)
