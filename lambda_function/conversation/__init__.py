"""One turn: a reflex or the agent, and then the save."""
