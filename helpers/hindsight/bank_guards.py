"""One breaker and bucket for each bank of each server."""

from collections.abc import Callable
from dataclasses import replace

from ..core.outcomes import FaultKind, Unavailable
from ..core.settings import Settings
from ..guards.chain import GuardChain
from .api.client import Server
from .banks import Target


class BankGuards:
    """They go by the bank's name. A namesake on a further server goes by `<bank> at <server>`."""

    def __init__(self, chain: GuardChain) -> None:
        self.chain = chain
        self._asked: dict[Target, tuple[Server, str]] = {}
        """By a target without its server: the server that it asked last, and the scope of that call."""

    def claim(self, target: Target, server: Server) -> str:
        """The chain's scope for a call that is about to be made."""
        asker = Target("", target.bank, target.project, target.profile)
        if asker in self._asked and self._asked[asker][0] != server:
            # A corrected address or key must not wait out the cooldown that the wrong one earned.
            self._release(asker)
        self._asked[asker] = server, (scope := self._scope(target))
        return scope

    def refusal(self, target: Target, settings: Settings, *, waited_for: bool = True) -> Unavailable | None:
        """A slow reranker can keep a breaker open for good, and must not stop work that no turn waits for."""
        refusal = self.chain.refusal(self._scope(target), settings)
        only_slow = refusal and refusal.fault and refusal.fault.kind is FaultKind.TIMEOUT
        return None if only_slow and not waited_for else refusal

    def retire(self, in_use: Callable[[Target], bool]) -> None:
        """Close the breaker, and so the notice, of each bank that is no longer asked."""
        for asker, (server, _) in list(self._asked.items()):
            if not in_use(replace(asker, server=server.url)):
                self._release(asker)

    def _scope(self, target: Target) -> str:
        taken = {server.url: scope for r, (server, scope) in self._asked.items() if r.bank == target.bank}
        free = f"{target.bank} at {target.server}" if target.bank in taken.values() else target.bank
        return taken.get(target.server, free)

    def _release(self, asker: Target) -> None:
        self.chain.forget(self._asked.pop(asker)[1])
