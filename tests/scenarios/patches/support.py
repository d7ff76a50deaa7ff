"""Each scenario here first shows its fault with the patch off, then the mend with it on, in one host."""

import pytest

from tests.harness import tool

UNTHROTTLED = {"rate_limiter_enabled": False}
FORGET_TOOL = "plugins/_memory/tools/memory_forget.py"


def start(host, *off, settings=None, memory=None, **options):
    switches = {f"{name}_enabled": False for name in off}
    memory = {"memory_memorize_enabled": False} | (memory or {})
    return host.start(settings=UNTHROTTLED | switches | (settings or {}), memory=memory, **options)


def switch_on(host, *names):
    host.configure({f"{name}_enabled": True for name in names})


def require_forget_tool(host):
    if "from tools." in (host.root / FORGET_TOOL).read_text():
        pytest.skip("This Agent Zero cannot import its own memory_forget tool.")


def use(host, name, chat=None, **arguments):
    """Have the agent call a memory tool. Returns its result, or None if it raised."""
    if name == "memory_forget":
        require_forget_tool(host)
    turn = (chat or host.chat()).say("Go on.", tool(name, **arguments))
    return next((line["content"] for line in turn.log if line["type"] == "tool" and line["content"]), None)


async def search(query, condition="", limit=8, threshold=0.6):
    from plugins._memory.helpers.memory import Memory

    store = await Memory.get_by_subdir("default")
    found = await store.search_similarity_threshold(query, limit, threshold, condition)
    return [document.page_content for document in found]
