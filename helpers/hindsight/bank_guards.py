"""One breaker and bucket for each bank of each server."""

from collections.abc import Callable
from dataclasses import replace

from ..core.outcomes import FaultKind, Unavailable
from ..core.settings import Settings
from ..guards.chain import GuardChain
from .api.client import Server
from .banks import Route


class BankGuards:
    """They go by the bank's name. A namesake on a further server goes by `<bank> at <server>`."""

    def __init__(self, chain: GuardChain) -> None:
        self.chain = chain
        self._asked: dict[Route, tuple[Server, str]] = {}
        """By a route without its server: the server that it asked last, and the scope of that call."""

    def claim(self, route: Route, server: Server) -> str:
        """The chain's scope for a call that is about to be made."""
        asker = Route("", route.bank, route.project, route.profile)
        if asker in self._asked and self._asked[asker][0] != server:
            # A corrected address or key must not wait out the cooldown that the wrong one earned.
            self._release(asker)
        self._asked[asker] = server, (scope := self._scope(route))
        return scope

    def refusal(self, route: Route, settings: Settings, *, waited_for: bool = True) -> Unavailable | None:
        """A slow reranker can keep a breaker open for good, and must not stop work that no turn waits for."""
        refusal = self.chain.refusal(self._scope(route), settings)
        only_slow = refusal and refusal.fault and refusal.fault.kind is FaultKind.TIMEOUT
        return None if only_slow and not waited_for else refusal

    def retire(self, in_use: Callable[[Route], bool]) -> None:
        """Close the breaker, and so the notice, of each bank that is no longer asked."""
        for asker, (server, _) in list(self._asked.items()):
            if not in_use(replace(asker, server=server.url)):
                self._release(asker)

    def _scope(self, route: Route) -> str:
        taken = {server.url: scope for r, (server, scope) in self._asked.items() if r.bank == route.bank}
        free = f"{route.bank} at {route.server}" if route.bank in taken.values() else route.bank
        return taken.get(route.server, free)

    def _release(self, asker: Route) -> None:
        self.chain.reset(self._asked.pop(asker)[1])
