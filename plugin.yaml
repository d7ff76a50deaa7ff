name: memory_hardening
title: Memory Hardening
description: Memory never costs a turn, never loses a fact, and always says what happened.
version: 1.1.0
settings_sections:
  - agent
per_project_config: true
per_agent_config: true
