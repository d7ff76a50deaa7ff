"""What the guard scenarios share.

A short deadline applies only while the embedder hangs, so a busy machine cannot make a healthy recall late.
"""

import json
from pathlib import Path

from tests.harness import PLUGIN, eventually

FACT = "The staging database lives in Oslo."
QUESTION = "Where is the staging database?"
PREFERENCE = "The user prefers green tea in the morning."
PATIENT = {"recall_deadline_sec": 60}
IMPATIENT = {"recall_deadline_sec": 0.3}
UNTHROTTLED = {"rate_limiter_burst": 1000}
NO_BREAKERS = {"breaker_enabled": False, "per_subdir_breaker_enabled": False}
# With the ledger, a store loads and takes writes without its embedder, and recall falls back to keywords.
NO_LEDGER = {"ledger_enabled": False}
NO_MEMORIZING = {"memory_memorize_enabled": False}
RECALL_POINT = "message_loop_prompts_after"
EXTENSIONS = Path(__file__).parent / "extensions"


def start(host, settings=None, memory=None, *, shape=None, extension=None, seed=True, **options):
    """A host that knows FACT and does not memorize."""
    settings = PATIENT | UNTHROTTLED | (settings or {})
    host.prepare(settings=settings, memory=NO_MEMORIZING | (memory or {}), **options)
    if shape:
        host.use_recall_shape(shape)
    if extension:
        host.add_extension(RECALL_POINT, EXTENSIONS / extension)
    host.boot()
    if seed:
        host.seed(FACT)
    return host.provider


def start_memorizing(host, settings=None, memory=None, **options):
    """A host that memorizes PREFERENCE from any chat that mentions tea."""
    plain = {"memory_memorize_enabled": True, "memory_memorize_consolidation": False}
    provider = start(host, settings, plain | (memory or {}), **options)
    provider.reply("fragments", lambda request: [PREFERENCE] if "green tea" in request.message else [])
    return provider


def say_and_memorize(chat, text):
    assert chat.say(text).clean
    chat.host.wait_for_memorize()


def hang(host, **which):
    host.configure(IMPATIENT)
    host.provider.fail("embedding", "hang", **which)


def heal(host):
    """Ends every fault, and waits for the recalls that they held."""
    host.provider.heal()
    eventually(lambda: not live_recalls(host))
    host.configure(PATIENT)


def ask(host, project=None):
    return host.chat(project).say(QUESTION)


def recalls(host, project=None):
    """Whether a new chat gets FACT, and from the embedder."""
    before = embeddings(host)
    turn = ask(host, project)
    assert turn.clean, turn
    return FACT in turn.prompt and embeddings(host) > before


def reaches_embedder(host, project=None):
    before = embeddings(host)
    assert ask(host, project).clean
    return embeddings(host) > before


def embeddings(host):
    return len(host.provider.requests("embedding"))


def live_recalls(host):
    return [recall for recall in host.stats()["watchdogs"].values() if not recall["completed"]]


def search_line(log):
    """The heading of the line that began as "Searching memories..."."""
    about_recall = ("search", "found", "recall")
    headings = (line["heading"] for line in log if line["type"] == "util")
    return next(heading for heading in headings if any(word in heading.lower() for word in about_recall))


def notices(host):
    """Every showing of a notification from the plugin, as text."""
    ours = (note for note in host.notifications() if note["id"].startswith(PLUGIN))
    return [f"{note['title']}: {note['message']}" for note in ours for _ in range(note["sent"])]


def has_traceback(log):
    return "Traceback" in json.dumps(log)


def long_message(characters):
    """Numbered words, so that any piece of it can be placed."""
    filler = " ".join(f"word{number}" for number in range(characters // 7))[:characters]
    return f"OLDEST {filler} I like green tea. NEWEST"


def memory_prompts(provider):
    return [request for request in provider.requests("utility") if request.kind != "other"]


def summarize(host, text):
    """A call to the utility model that is not memory's, though it runs in the background too."""

    async def call(chat_id, text):
        from agent import AgentContext

        agent = AgentContext.get(chat_id).agent0
        return await agent.call_utility_model(system="Summarize.", message=text, background=True)

    return host.call(call, host.chat().id, text, loop="Background")


def garbage_warnings(host):
    def collect():
        import gc

        gc.collect()

    host.call(collect)
    return [line for line in host.console().splitlines() if "was never awaited" in line]
