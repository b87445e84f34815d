"""This bot as a tutorial would write it: every default, and every import at the top."""

import os

from langchain.agents import create_agent
from langchain_community.chat_message_histories import DynamoDBChatMessageHistory
from langchain_community.utilities import SerpAPIWrapper
from langchain_core.messages import HumanMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI


@tool
def search(query: str) -> str:
    """Search the web."""
    return SerpAPIWrapper().run(query)


def handler(event, context):
    history = DynamoDBChatMessageHistory(os.environ["SESSION_TABLE"], event["session_id"])
    earlier = history.messages
    agent = create_agent(ChatOpenAI(model=os.environ["MODEL"]), [search])
    messages = agent.invoke({"messages": [*earlier, HumanMessage(event["prompt"])]})["messages"]
    history.add_messages(messages[len(earlier) :])
    return {"statusCode": 200, "body": messages[-1].content}
