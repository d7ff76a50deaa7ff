"""The one order in which guards apply: breakers, token bucket, deadline, call.

The call does its blocking work in the bulkhead, and the caller picks the fallback on `Unavailable`.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from random import Random
from typing import Any, TypeVar

from ..core.clock import Clock
from ..core.events import Counted, EventStream, Problem, Recovered
from ..core.outcomes import Fault, FaultKind, Outcome, Unavailable
from ..core.settings import Settings
from .breaker import Breaker, BreakerPolicy, State
from .bucket import TokenBucket
from .drill import FAULT, LATE, Drill
from .faults import Faulted
from .holds import Holds

T = TypeVar("T")


@dataclass(frozen=True)
class Backend:
    """What a guard chain protects, in the words of its notices."""

    name: str
    """Its problems have the kind `<name>_failing`."""
    title: str
    """Of the notice, such as "Memory is degraded"."""
    classify: Callable[[Exception], Fault]
    timeout_hint: str
    section: str
    """Where in `stats` the token bucket's counts go."""
    global_breaker: bool = True


@dataclass(frozen=True)
class MissedRecall:
    deadline: float
    settings: Settings


class Permit:
    """Leave to make one call. The first of `succeed`, `fail` and `release` counts; the rest do nothing."""

    __slots__ = ("_chain", "_ended", "_global", "_own", "began_at", "scope", "settings")

    def __init__(
        self, chain: "GuardChain", scope: str, settings: Settings, own: int | None, overall: int | None
    ) -> None:
        self._chain, self.scope, self.settings = chain, scope, settings
        self._own, self._global = own, overall
        self._ended, self.began_at = False, chain._clock()

    def succeed(self, *, is_recall: bool = False) -> None:
        if not self._ended:
            self._ended = True
            self._chain._succeeded(self, self._own, self._global, is_recall)

    def fail(self, fault: Fault) -> None:
        if fault.blames_input:
            self.release()
        elif not self._ended:
            self._ended = True
            self._chain._failed(self.scope, self.settings, self._own, self._global, fault)

    def release(self) -> None:
        if not self._ended:
            self._ended = True
            self._chain._released(self.scope, self._own, self._global)


class GuardChain:
    """One for each backend, so that one's outage never pauses another. A scope is a subdir, bank or model."""

    def __init__(
        self, backend: Backend, clock: Clock, events: EventStream, random: Random | None = None
    ) -> None:
        self.backend = backend
        self._clock = clock
        self._events = events
        self._random = random or Random()
        self._global = Breaker(clock, self._random)
        self._breakers: dict[str, Breaker] = {}
        self._buckets: dict[str, TokenBucket] = {}
        self._faults: dict[str, Fault] = {}
        self.missed_recalls: dict[str, MissedRecall] = {}
        """Of the scopes whose fault is that they are too slow for a turn."""
        self.holds = Holds(backend.name, events)
        self.drill: Drill | None = None

    async def run(
        self,
        scope: str,
        settings: Settings,
        call: Callable[[], Awaitable[T]],
        *,
        deadline: float | None,
        charge: bool = False,
        linger: bool = False,
    ) -> T:
        """One guarded call. Every way of not getting its result raises `Unavailable`.

        Missing the deadline is a failure at once. The call is then cancelled or, with `linger`, goes on so
        that its result can still be used. `charge` takes a token from the scope's bucket.
        """
        permit = self.admit(scope, settings, charge=charge)
        if linger and not charge and settings.rate_limiter_enabled:
            self._take(scope, settings, cost=0)  # A recall that is free still shows in `stats` as allowed.
        timer, timeout = None, None
        if drill := self.drill if linger else None:  # Only recalls linger, so a drill never reaches a write.
            call = partial(drill.disturb, scope, call)
        try:
            if deadline is None:
                result = await call()
            elif linger:
                timer = asyncio.get_running_loop().call_later(deadline, self._late, permit, deadline, drill)
                result = await call()
            else:
                async with asyncio.timeout(deadline) as timeout:
                    result = await call()
            permit.succeed(is_recall=linger)
            return result
        except Exception as error:
            if deadline is not None and timeout and timeout.expired():
                permit.fail(fault := self._timeout(deadline))
                raise Unavailable(Outcome.TIMEOUT, fault.reason, fault) from error
            raise self.judge(permit, error) from error
        finally:
            permit.release()
            if timer:
                timer.cancel()

    def admit(self, scope: str, settings: Settings, *, charge: bool = False) -> Permit:
        """Pass the breakers and the bucket, or raise `Unavailable`. The permit must be ended."""
        if self.holds.scopes and (held := self.holds.refusal(scope)):
            raise held
        own = overall = None
        refused_by = None
        if settings.per_subdir_breaker_enabled:
            breaker = self._breaker(scope)
            if (own := breaker.acquire()) is None:
                refused_by = breaker
        if not refused_by and self._uses_global(settings) and (overall := self._global.acquire()) is None:
            refused_by = self._global
        permit = Permit(self, scope, settings, own, overall)
        if refused_by and settings.observe_only:
            self._events.emit(Counted("observe_only", "breaker_skips"))
        elif refused_by:
            permit.release()
            raise self._paused(scope, refused_by)
        if charge and settings.rate_limiter_enabled and not self._take(scope, settings):
            permit.release()
            raise Unavailable(Outcome.THROTTLED, "too many recalls in a row (rate_limiter_max_per_min)")
        return permit

    def judge(self, permit: Permit, error: Exception) -> Unavailable:
        """End `permit` as `error` deserves, and say it as an `Unavailable`."""
        if isinstance(error, Unavailable):
            permit.release()
            return Unavailable(error.outcome, str(error), error.fault)
        fault = error.fault if isinstance(error, Faulted) else self.backend.classify(error)
        permit.fail(fault)
        # Also when the permit has ended: the provider's client may have waited past our deadline.
        if fault.retry_after and not fault.blames_input and permit.settings.per_subdir_breaker_enabled:
            self._breaker(permit.scope).pause(fault.retry_after)
            self._faults[permit.scope] = fault
        return Unavailable(Outcome.REJECTED if fault.blames_input else Outcome.FAILED, fault.reason, fault)

    def record_failure(self, scope: str, settings: Settings, fault: Fault) -> None:
        """Count a failure that was seen outside any permit."""
        if not self.refusal(scope, settings):
            try:
                self.admit(scope, settings).fail(fault)
            except Unavailable:
                return  # Another thread opened the breaker first.

    def refusal(self, scope: str, settings: Settings) -> Unavailable | None:
        """What `admit` would raise for the breakers' sake, without using up a probe."""
        if self.holds.scopes and (held := self.holds.refusal(scope)):
            return held
        if settings.observe_only:
            return None
        own = self._breakers.get(scope)
        if own and settings.per_subdir_breaker_enabled and own.refusing:
            return self._paused(scope, own)
        if self._uses_global(settings) and self._global.refusing:
            return self._paused(scope, self._global)
        return None

    @property
    def faults(self) -> dict[str, Fault]:
        """Of the scopes that have not answered since they last failed."""
        return self._faults.copy()

    def is_paused(self, settings: Settings) -> bool:
        """Whether the global breaker keeps every call back."""
        return self._uses_global(settings) and self._global.refusing and not settings.observe_only

    def reset(self, scope: str | None = None) -> bool:
        """At the user's word: end the hold and the fault of `scope`, or all. False if there is no such."""
        released = self.holds.release(scope)
        return self.forget(scope) or released

    def forget(self, scope: str | None = None) -> bool:
        """Earlier failures no longer count, as after a change of model. A hold stays."""
        scopes = self.let_through(scope)
        for name in scopes:
            self._recovered(name)
        return scope is None or bool(scopes)

    def let_through(self, scope: str | None = None) -> list[str]:
        """Close the breakers in the way of `scope`, or of all. Returns the scopes. Their faults stay."""
        scopes = [name for name in {*self._breakers, *self._faults} if scope in (None, name)]
        if scope is None or (scopes and self._global.state is not State.CLOSED):
            self._global.reset()
        for name in scopes:
            self._breaker(name).reset()
        return scopes

    def end_drill(self) -> None:
        """Breakers that it may have opened close. One that is really failing opens again by itself."""
        drill, self.drill = self.drill, None
        if drill:
            drill.ends_at = self._clock()
            for scope in drill.scopes.copy():
                self._global.forgive(scope)
                (self.forget if self._faults.get(scope) in (FAULT, LATE) else self.let_through)(scope)

    def snapshot(self) -> dict[str, Any]:
        shown = self.holds.shown
        return {
            "global": shown(None, self._global),
            "breakers": {scope: shown(scope, breaker) for scope, breaker in self._breakers.copy().items()},
            "allowed": sum(bucket.taken for bucket in self._buckets.copy().values()),
            "buckets": {scope: bucket.snapshot() for scope, bucket in self._buckets.copy().items()},
        }

    def _uses_global(self, settings: Settings) -> bool:
        return self.backend.global_breaker and bool(settings.breaker_enabled)

    def _breaker(self, scope: str) -> Breaker:
        breakers = self._breakers
        return breakers.get(scope) or breakers.setdefault(scope, Breaker(self._clock, self._random))

    def _take(self, scope: str, settings: Settings, cost: int = 1) -> bool:
        bucket = self._buckets.get(scope) or self._buckets.setdefault(scope, TokenBucket(self._clock))
        allowed = bucket.take(settings.rate_limiter_max_per_min / 60, settings.rate_limiter_burst, cost)
        if not allowed:
            self._events.emit(Counted(self.backend.section, "throttled"))
        return allowed or bool(settings.observe_only)

    def _paused(self, scope: str, breaker: Breaker) -> Unavailable:
        fault = self._faults.get(scope)
        which = "global breaker" if breaker is self._global else "breaker"
        why = "as the server asked" if fault and fault.retry_after else "after repeated failures"
        retry = f"next try in {breaker.cooldown_remaining:.0f} s"
        message = f"the {which} is open {why} ({retry})"
        return Unavailable(Outcome.BREAKER_OPEN, f"{message}: {fault.reason}" if fault else message, fault)

    def _timeout(self, deadline: float) -> Fault:
        return Fault(FaultKind.TIMEOUT, f"no answer within {deadline:g} s", self.backend.timeout_hint)

    def _late(self, permit: Permit, deadline: float, drill: Drill | None) -> None:
        if drill and not drill.remaining:
            permit.release()
        elif drill and drill.fault == "slow":
            permit.fail(LATE)
        else:
            self.missed_recalls[permit.scope] = MissedRecall(deadline, permit.settings)
            permit.fail(self._timeout(deadline))

    def _succeeded(self, permit: Permit, own: int | None, overall: int | None, is_recall: bool) -> None:
        scope = permit.scope
        if own:
            self._breakers[scope].succeed(own)
        if overall:
            self._global.succeed(overall)
        missed = self.missed_recalls.get(scope)
        if missed and not is_recall and self._clock() - permit.began_at > missed.deadline:
            return  # A write is given longer, so its answer says nothing of the next recall.
        # A call that was admitted before the breaker opened does not end the outage.
        if scope in self._faults and not (own and self._breakers[scope].state is not State.CLOSED):
            self._recovered(scope)

    def _recovered(self, scope: str) -> None:
        self.missed_recalls.pop(scope, None)
        if self._faults.pop(scope, None):
            self._global.forgive(scope)
            self._events.emit(Recovered(f"{self.backend.name}_failing", scope))

    def _released(self, scope: str, own: int | None, overall: int | None) -> None:
        if own:
            self._breakers[scope].release(own)
        if overall:
            self._global.release(overall)

    def _failed(
        self, scope: str, settings: Settings, own: int | None, overall: int | None, fault: Fault
    ) -> None:
        breaker = self._breaker(scope)
        known_broken = bool(own and breaker.is_probe(own))
        opened = bool(own and breaker.fail(own, _scope_policy(settings)))
        if overall and known_broken:
            # One store that stays broken must neither open the global breaker nor keep it open.
            self._global.release(overall)
        elif overall:
            opened |= self._global.fail(overall, _global_policy(settings), scope)
        if fault in (FAULT, LATE):  # A drill must not hide a real fault, which would end with it.
            fault = self._faults.get(scope, fault)
        self._faults[scope] = fault
        if opened:
            self._events.emit(Counted("breakers_opened", self.backend.name))
        paused = (
            " Calls are paused, and resume by themselves." if opened and not settings.observe_only else ""
        )
        message = f"{scope}: {fault.reason.rstrip('.')}. {fault.hint}{paused}"
        self._events.emit(Problem(f"{self.backend.name}_failing", scope, self.backend.title, message))


def _scope_policy(settings: Settings) -> BreakerPolicy:
    return BreakerPolicy(
        settings.per_subdir_breaker_window_sec,
        settings.per_subdir_breaker_threshold,
        settings.per_subdir_breaker_cooldown_sec,
        settings.breaker_max_entries,
    )


def _global_policy(settings: Settings) -> BreakerPolicy:
    return BreakerPolicy(
        settings.breaker_window_sec,
        settings.breaker_failure_threshold,
        settings.breaker_cooldown_sec,
        settings.breaker_max_entries,
        min_sources=2,
    )
