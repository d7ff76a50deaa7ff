"""What a project has learned, carried from chat to chat: handoff, git history, pages, migration."""
