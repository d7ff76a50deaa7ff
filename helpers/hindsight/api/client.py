"""Hindsight's HTTP API. There is no DELETE here: several such routes clear a whole bank."""

import asyncio
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
from pydantic import BaseModel, ValidationError

from ...core.clock import Clock
from ...core.outcomes import FaultKind
from ...core.redaction import REDACTED, redact
from ...core.text import well_formed
from ...guards.faults import retry_after
from .connections import Connections
from .faults import HindsightError, NoBank, not_hindsight, refusal
from .replies import (
    Accepted,
    BankConfig,
    BankPage,
    Document,
    DocumentPage,
    Memory,
    Operation,
    PageCreated,
    PageNode,
    PageText,
    PageTree,
    Recalled,
    Reflection,
    Version,
)

Reply = TypeVar("Reply", bound=BaseModel)
BANKS = "/v1/default/banks"
LARGEST_REPLY = 4_000_000
LONGEST_ID_BYTES = 192
BANKS_PER_PAGE = 500
NEVER_PROXIED = ("localhost", "127.0.0.1", "[::1]", "host.docker.internal")
DOCUMENTS_PER_PAGE = 500
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]|\xed[\xa0-\xbf]")


@dataclass(frozen=True)
class Server:
    url: str
    key: str = field(default="", repr=False)


@lru_cache(maxsize=64)
def server_url(typed: str) -> str:
    """One spelling for each server, fit to store and show. A request says whether it is usable."""
    url = typed.strip()
    url = redact(url if "://" in url else f"http://{url}").text.rstrip("/")
    url = re.sub(r"//.*@", f"//{REDACTED}@", url, count=1)
    return re.sub(r"^[^/]*//[^/]*", lambda origin: origin[0].lower(), url)


def path_part(name: str) -> str:
    """`name`, escaped. An empty or dotted part would address the route above it."""
    if name.strip() in ("", ".", "..") or "/" in name or not name.isprintable():
        flaw = "is empty, a dot, or holds a slash or a control character"
    elif len(name.encode()) > LONGEST_ID_BYTES:
        flaw = f"is longer than {LONGEST_ID_BYTES} bytes"
    else:
        return quote(name, safe="")
    reason = f"the id {name[:60]!r} {flaw}"
    raise HindsightError(FaultKind.CONFIGURATION, reason, "Check hindsight_bank_id and its prefix.")


class Client:
    """One pool for every server. Use it on one loop only. Each `limit` covers a whole exchange."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._paused_until: dict[str, float] = {}
        self._connections = Connections(NEVER_PROXIED)

    def pause_left(self, server: Server) -> float:
        """Seconds that remain of the server's last `Retry-After`."""
        return max(0.0, self._paused_until.get(server.url, 0.0) - self._clock())

    async def checked_version(self, server: Server, limit: float) -> str:
        """Of a server that also takes the key."""
        version = await self._call(server, "GET", "/version", Version, limit)
        await self.check(server, limit)
        return version.api_version

    async def check(self, server: Server, limit: float) -> None:
        """Unlike `/health`, this needs the key."""
        await self._call(server, "GET", f"{BANKS}?limit=1", BankPage, limit)

    async def banks(self, server: Server, containing: str, limit: float) -> list[str]:
        found: dict[str, None] = {}
        while True:
            query = httpx.QueryParams(q=containing, limit=BANKS_PER_PAGE, offset=len(found))
            page = await self._call(server, "GET", f"{BANKS}?{query}", BankPage, limit)
            before = len(found)
            found.update(dict.fromkeys(bank.bank_id for bank in page.banks))
            if len(found) == before or len(found) >= page.total:
                return list(found)

    async def overrides(self, server: Server, bank: str, limit: float) -> dict[str, Any]:
        """The settings that someone has given this bank."""
        return (await self._get(server, _in(bank, "config"), BankConfig(overrides={}), limit)).overrides

    async def configure(self, server: Server, bank: str, updates: Mapping[str, Any], limit: float) -> None:
        await self._call(server, "PATCH", _in(bank, "config"), BankConfig, limit, {"updates": updates})

    async def recall(
        self, server: Server, bank: str, request: Mapping[str, Any], limit: float
    ) -> list[Memory]:
        path = _in(bank, "memories", "recall")
        try:
            return (await self._call(server, "POST", path, Recalled, limit, request)).results
        except NoBank:
            return []

    async def reflect(
        self, server: Server, bank: str, request: Mapping[str, Any], limit: float
    ) -> Reflection:
        return await self._call(server, "POST", _in(bank, "reflect"), Reflection, limit, request)

    async def retain(
        self, server: Server, bank: str, items: Sequence[Mapping[str, Any]], operation_id: str, limit: float
    ) -> None:
        """Always asynchronous: only then does the server recognise an `operation_id` that it has seen."""
        request = {"items": items, "async": True, "operation_id": operation_id}
        await self._call(server, "POST", _in(bank, "memories"), Accepted, limit, request)

    async def operation(self, server: Server, bank: str, operation_id: str, limit: float) -> Operation:
        path = _in(bank, "operations", operation_id)
        return await self._get(server, path, Operation(status="not_found"), limit)

    async def documents(
        self, server: Server, bank: str, tags: Sequence[str], limit: float, count: int, offset: int = 0
    ) -> DocumentPage:
        """Those with all of `tags`, the last written first, without their text."""
        query = httpx.QueryParams(tags=list(tags), tags_match="all_strict", limit=count, offset=offset)
        path = f"{_in(bank, 'documents')}?{query}"
        return await self._get(server, path, DocumentPage(items=[], total=0), limit)

    async def revisions(self, server: Server, bank: str, tags: Sequence[str], limit: float) -> dict[str, str]:
        """The `revision` in the metadata of every document with all of `tags`, by its id."""
        found: dict[str, str] = {}
        offset = 0
        while True:
            page = await self.documents(server, bank, tags, limit, DOCUMENTS_PER_PAGE, offset)
            found |= {document.id: document.noted("revision") for document in page.items}
            offset += len(page.items)
            if not page.items or offset >= page.total:
                return found

    async def revision(self, server: Server, bank: str, document_id: str, limit: float) -> str:
        """Of one document. Empty if the bank has none with that id."""
        path = f"{_in(bank, 'documents')}?{httpx.QueryParams(q=document_id, limit=5)}"
        page = await self._get(server, path, DocumentPage(items=[], total=0), limit)
        return "".join(document.noted("revision") for document in page.items if document.id == document_id)

    async def document(self, server: Server, bank: str, document_id: str, limit: float) -> Document:
        return await self._call(server, "GET", _in(bank, "documents", document_id), Document, limit)

    async def page_tree(self, server: Server, bank: str, limit: float) -> list[PageNode]:
        return (await self._get(server, _in(bank, "knowledge-base", "tree"), PageTree(roots=[]), limit)).roots

    async def page(self, server: Server, bank: str, page_id: str, limit: float) -> str:
        path = _in(bank, "knowledge-base", "pages", page_id)
        return (await self._call(server, "GET", path, PageText, limit)).body or ""

    async def create_page(self, server: Server, bank: str, name: str, question: str, limit: float) -> None:
        request = {"name": name, "source_query": question}
        await self._call(server, "POST", _in(bank, "knowledge-base", "pages"), PageCreated, limit, request)

    async def close(self) -> None:
        await self._connections.close()

    async def _get(self, server: Server, path: str, without_bank: Reply, limit: float) -> Reply:
        try:
            return await self._call(server, "GET", path, type(without_bank), limit)
        except NoBank:
            return without_bank

    async def _call(
        self, server: Server, method: str, path: str, shape: type[Reply], limit: float, body: object = None
    ) -> Reply:
        sent = "" if body is None else well_formed(json.dumps(body, ensure_ascii=False))
        request = httpx.Request(method, _address(server.url, path), headers=_headers(server), content=sent)
        try:
            async with asyncio.timeout(limit), self._connections.lend() as http:
                response = await http.send(request, stream=True)
                received = await _read(response)
        except TimeoutError:
            raise HindsightError(FaultKind.TIMEOUT, f"TimeoutError: no answer within {limit:g} s") from None
        except httpx.HTTPError as error:
            reason = f"{type(error).__name__}: cannot reach {server.url}"
            raise HindsightError(FaultKind.UNREACHABLE, reason) from None
        if not response.is_success:
            if pause := retry_after(response):
                self._paused_until[server.url] = self._clock() + pause
            raise refusal(response.status_code, received, (server.key, sent))
        try:
            return shape.model_validate_json(received)
        except ValidationError:
            raise not_hindsight("HTTP 200 with other content") from None


def _in(bank: str, *parts: str) -> str:
    return "/".join((BANKS, *map(path_part, (bank, *parts))))


@lru_cache(maxsize=128)
def _address(base: str, path: str) -> httpx.URL:
    try:
        url = httpx.URL(base + path)
        usable = url.scheme in ("http", "https") and url.host and (url.port or 0) < 2**16
    except (httpx.InvalidURL, UnicodeError):
        usable = False
    if not usable or re.search(r"[\s@?#]", base):
        hint = "Write hindsight_base_url as http://host:port, without a user, a password or a query."
        raise HindsightError(FaultKind.CONFIGURATION, f"{base[:100]!r} is not a server's address", hint)
    return url


def _headers(server: Server) -> dict[str, str]:
    # Uncompressed, so that the bound on a reply is a bound on memory.
    headers = {"Content-Type": "application/json", "Accept-Encoding": "identity"}
    if not (server.key.isascii() and server.key.isprintable()):
        raise HindsightError(FaultKind.AUTH, "the key holds a character that a header cannot carry")
    return headers | {"Authorization": f"Bearer {server.key}"} if server.key else headers


async def _read(response: httpx.Response) -> bytes:
    received = bytearray()
    try:
        async for chunk in response.aiter_raw():
            received += chunk
            if len(received) > LARGEST_REPLY:
                raise not_hindsight(f"more than {LARGEST_REPLY:,} bytes")
    finally:
        await response.aclose()
    if _SURROGATE.search(received):  # One would make pydantic refuse the whole reply.
        with suppress(ValueError, RecursionError):
            return well_formed(json.dumps(json.loads(received), ensure_ascii=False)).encode()
    return bytes(received)
