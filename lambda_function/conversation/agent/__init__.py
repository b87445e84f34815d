"""The LangChain agent, its prompt and its middleware."""
