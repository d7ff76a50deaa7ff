"""Looking through a store, for the page, the agent and the command line. All of it blocks."""
