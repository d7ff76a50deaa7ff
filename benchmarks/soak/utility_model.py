"""A utility model that finds every fact in a chat, and now and then merges a new one with an old one."""

import re
import zlib

FACT = r"The project uses \w+ \w+\."
MERGE_ONE_IN = 3


def facts_in(history):
    return re.findall(rf"user_message\W+({FACT})", history)


def teach(rig):
    rig.host.provider.reply("fragments", lambda request: facts_in(request.message))
    rig.host.provider.reply("consolidation", lambda request: _decide(request.message, rig))


def _decide(message, rig):
    new = re.search(FACT, message)[0]
    known = re.findall(rf"(?m)^ID: (\w+)\n.*\nContent: ({FACT})$", message)
    others = [(key, text) for key, text in known if text != new]
    # Stock deletes before it inserts, so a fault that follows the switch-on could lose the old fact.
    if not others or rig.stock_may_run or zlib.crc32(new.encode()) % MERGE_ONE_IN:
        return {"action": "keep_separate", "new_memory_content": new}
    key, old = others[0]
    rig.record.merges.setdefault(merged := f"{old} {new}", set()).add(key)
    return {"action": "merge", "memories_to_remove": [key], "new_memory_content": merged}
