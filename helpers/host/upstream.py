"""Finds out what this Agent Zero already does itself, by trying or reading its code, never by its version."""

import ast
import tokenize
from collections.abc import Callable, Coroutine
from contextlib import closing, suppress
from hashlib import sha256
from importlib.util import find_spec
from inspect import getblock, isfunction, unwrap
from textwrap import dedent
from types import CodeType
from typing import Any

from . import a0

KNOWN_RECALL = "3170ea16a5662020"
"""The fingerprint of `RecallMemories.search_memories` in Agent Zero v1.7 to v2.6."""
_LONG_QUERY = "probe " * 5000


def is_known_recall(search_memories: Callable[..., Any]) -> bool:
    """Whether it does just what our pipeline does in its place. Comments and layout make no difference."""
    return fingerprint(search_memories) == KNOWN_RECALL


def fingerprint(function: Callable[..., Any]) -> str | None:
    try:
        nodes = ast.walk(ast.parse(dedent(_source(function.__code__))))
    except (AttributeError, OSError, SyntaxError):
        return None
    # Not `ast.dump`, whose text differs between Python's versions.
    words = [
        (
            type(node).__name__,
            [value for _, value in ast.iter_fields(node) if type(value) in (str, int, bool)],
        )
        for node in nodes
    ]
    return sha256(repr(words).encode()).hexdigest()[:16]


def why_not_faiss(memory: Any) -> str | None:
    uses_pair = hasattr(a0.memory(), "MyFaiss") and hasattr(memory, "_save_db_file")
    return None if uses_pair else "this host no longer keeps memory in a FAISS file pair"


def why_unneeded(patch: str, memory: Any) -> str | None:
    """Why a hot patch steps aside on the host with this `Memory` class. None if it is needed."""
    match patch:
        case "exact_filter" if _mentions(memory.search_similarity_threshold, "ntotal"):
            return "the host's search_similarity_threshold has mended this itself"
        case "exact_filter" | "hybrid_recall" | "keyword_fallback":
            return why_not_faiss(memory)
        case "embed_once" if hasattr(memory, "embed_query"):
            return "the host embeds the query once itself"
        case "query_fit" if _shortens_queries(memory):
            return "the host shortens a long query itself"
        case "atomic_consolidation" if _mentions(memory.insert_documents, "delete_ids"):
            return "the host's insert_documents has mended this itself"
        case "quality_report" if not find_spec("plugins._memory.helpers.memory_quality"):
            return "this host has no filter for facts"
        case "project_isolation" | "knowledge_import" if not _knowledge_folders():
            return "this host finds its knowledge folders in another way"
        case "project_isolation":
            _knowledge_folders()("projects/probe", shared := list[str]())
            return None if shared else "the host no longer adds to the agent's own list"
    return None


def _mentions(function: Callable[..., Any], word: str) -> bool:
    with suppress(OSError):
        return word in _source(unwrap(function).__code__)
    return False


def _source(code: CodeType) -> str:
    """`inspect.getsource` first resolves the path of every loaded module, which holds the chats' loop."""
    with tokenize.open(code.co_filename) as file:
        return "".join(getblock(file.readlines()[code.co_firstlineno - 1 :]))


def _knowledge_folders() -> Any:
    function = getattr(a0.memory(), "get_knowledge_subdirs_by_memory_subdir", None)
    return function and unwrap(function)


def _shortens_queries(memory: Any) -> bool:
    lengths: list[int] = []

    class Recorder:
        """Stands for the store and its embedder, and ends the search at the first text that it gets."""

        def __getattr__(self, name: str) -> "Recorder":
            return self

        def __call__(self, *args: Any, **kwargs: Any) -> None:
            lengths.extend(len(text) for text in (*args, *kwargs.values()) if "probe" in str(text))
            raise LookupError

    probe = _unpatched(memory, Recorder())
    _try(lambda: probe.search_similarity_threshold(_LONG_QUERY, 1, 0.5))
    _try(lambda: probe.embed_query(_LONG_QUERY))
    return any(length < len(_LONG_QUERY.strip()) for length in lengths)


def _unpatched(memory: Any, db: Any) -> Any:
    """A `Memory` with the host's own methods, on a store that is none."""
    own = {name: unwrap(method) for name, method in vars(memory).items() if isfunction(method)}
    probe: Any = object.__new__(type("Probe", (memory,), own))
    probe.db, probe.memory_subdir = db, "probe"
    return probe


def _try(call: Callable[[], Coroutine[Any, Any, Any]]) -> Any:
    """The result of a coroutine that needs no loop. None if it raises or would wait."""
    try:
        with closing(call()) as coroutine:
            coroutine.send(None)
    except StopIteration as done:
        return done.value
    except Exception:
        return None
    return None
