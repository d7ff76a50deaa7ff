# The entry for Agent Zero's community index, where it belongs in plugins/memory_hardening/.
# The project has no public repository yet: `github` is a PLACEHOLDER, to replace before submitting.
title: Memory Hardening
description: >-
  Memory never costs a turn, never loses a fact, and always says what happened. Adds deadlines and circuit
  breakers, a crash-safe ledger with undo, a health dashboard, Prometheus metrics and an optional Hindsight
  backend to the built-in memory. Edits no host file; switch it off and stock Agent Zero reads every memory.
github: https://github.com/<OWNER>/<REPOSITORY>
tags:
  - memory
  - database
  - integration
