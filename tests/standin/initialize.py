from agent import AgentConfig


def initialize_agent():
    return AgentConfig()
