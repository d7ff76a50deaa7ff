"""`list` and `search`."""

from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime

import click

from ..store.browsing import pages
from ..store.records import MAX_MEMORIES
from .command import STORE, Result, command, memories, preview
from .installation import Installation
from .opening import reading

_LIMIT = click.option(
    "--limit", type=click.IntRange(1, pages.MOST_ON_A_PAGE), default=20, help="How many memories. [20]"
)
_OFFSET = click.option("--offset", type=click.IntRange(0, MAX_MEMORIES), default=0, help="How many to skip.")


@command("list")
@STORE
@_LIMIT
@_OFFSET
def list_(installation: Installation, name: str, limit: int, offset: int) -> Result:
    """List a store's memories, the last written first."""
    return _page(installation, name, "", limit, offset)


@command("search")
@click.argument("query", nargs=-1, required=True)
@STORE
@_LIMIT
@_OFFSET
def search(installation: Installation, query: tuple[str, ...], name: str, limit: int, offset: int) -> Result:
    """Find memories by their words or their id."""
    if not 0 < len(words := " ".join(query).strip()) <= pages.LONGEST_QUERY:
        raise click.UsageError(f"A query has 1 to {pages.LONGEST_QUERY:,} characters.")
    return _page(installation, name, words, limit, offset)


def _page(installation: Installation, name: str, query: str, limit: int, offset: int) -> Result:
    with reading(installation, installation.store(name)) as opened:
        page = pages.page(opened.store, query, offset, limit)
    lines = [line for memory in page.memories for line in _described(memory)]
    summary = f"Store '{opened.store.name}' holds {memories(page.total)}."
    if page.more:
        summary += f" --offset {offset + limit} shows more."
    elif query and not lines:
        summary += " No more match." if offset else " None matches."
    return opened.result([*lines, summary], asdict(page))


def _described(memory: pages.Listed) -> Iterator[str]:
    recalled = memory.recalled_at and datetime.fromtimestamp(memory.recalled_at).strftime("%Y-%m-%d %H:%M")
    facts = (
        memory.area,
        "pinned" * memory.pinned,
        " ".join(filter(None, (memory.source, memory.chat and f"(chat {memory.chat})"))),
        memory.saved and f"saved {memory.saved[:10]}",
        memory.edited and f"edited {memory.edited[:10]}",
        f"last recalled {recalled}" if recalled else "not recalled yet",
    )
    yield f"{memory.id}  {preview(memory.text)}"
    yield f"    {'; '.join(filter(None, facts))}"
