"""What extension, route, tool and hook files call. It imports nothing of ours until it has to.

The one `Plugin` lives in the host's runtime store, which survives a purge of our modules. After a purge this
file is loaded anew and finds the old object, so the code that runs is still the one copy that built it.

After an update the host reloads the entry files, so a newer release's call an older release's `Plugin` until
the restart. They therefore import nothing else of ours, and in a turn use only `call` and `dispatch`, which
do nothing where the older plugin lacks the method or the event.
"""

import logging
from collections.abc import Awaitable
from functools import reduce
from importlib import import_module
from pathlib import Path
from threading import Lock
from typing import Any

KEY = "memory_hardening.plugin"
_building = Lock()


def plugin() -> Any:
    store = import_module("helpers.kvp")
    live = store.get_runtime(KEY)
    if live is None:
        with _building:
            if (live := store.get_runtime(KEY)) is None:
                live = import_module("..app.plugin", __package__).Plugin(
                    forget=lambda: store.set_runtime(KEY, None)
                )
                store.set_runtime(KEY, live)
    return live


def call(method: str, *args: Any, **kwargs: Any) -> Any:
    """Call a method of the plugin, or `area.method`. The host does not isolate extensions: never raise."""
    try:
        found = reduce(lambda owner, name: getattr(owner, name, None), method.split("."), plugin())
        return found(*args, **kwargs) if found else None
    except Exception:
        if Path(__file__).exists():  # The host calls once more after it has deleted the plugin.
            logging.getLogger("memory_hardening").exception("Memory Hardening could not run %s", method)
        return None


def dispatch(event: str, agent: Any, **kwargs: Any) -> Awaitable[None] | None:
    """Run `on_<event>(agent, **kwargs)` of each area. Return the result to the host, to await."""
    result: Awaitable[None] | None = call("dispatch", event, agent, **kwargs)
    return result
