"""The pins' area: their block in each prompt, and the page's route."""

from typing import Any

from ...core.events import Problem, Recovered
from ...recall import pins
from ...runtime import Runtime
from .. import a0
from ..answers import answering
from ..area import Area
from ..recall.turn import turn_of
from ..scopes import Scopes
from ..stores import StoresArea
from .announce import PLACE, announce
from .board import PinBoard
from .route import PinsRoute

EXTRA = "pinned_memories"
OVER_BUDGET = "pins_over_budget"


class PinsArea(Area):
    def __init__(self, runtime: Runtime, scopes: Scopes, stores: StoresArea) -> None:
        self._events, self._scopes = runtime.events, scopes
        self.board = PinBoard(runtime, stores.stores)
        route = PinsRoute(self.board, stores, runtime.bulkhead, self._report_again)
        self.answer, self.open_store = answering(route.answer), route.open
        self._left_out: dict[str, int] = {}
        self._announced: set[str] = set()

    def tick(self) -> None:
        if self.board.budget or self.board.every_pin():  # Even with pins off, no deleted text may linger.
            self.board.survey_if_due()
        self._report_again()

    def stop(self) -> None:
        self.board.forget()
        self._report_again()

    def stats(self) -> dict[str, Any]:
        counts = {"pinned": len(self.board.every_pin()), "left_out": sum(self._left_out.copy().values())}
        return {"pins": counts | {"late_readings": 0, "failed_readings": 0}}

    async def on_pins(self, agent: a0.Agent, loop_data: Any) -> None:
        if not (self._is_on(agent) and (settings := self._scopes.settings_for(agent))):
            return
        await self.board.refresh(name := turn_of(agent).scope, settings.recall_deadline_sec)
        if shown := self.board.shown(name):
            loop_data.extras_temporary[EXTRA] = pins.block(shown, name, self.board.budget)
        self._report(name)
        for each in shown:
            if each.pin.by == "merge" and each.record.id not in self._announced:
                self._announced.add(each.record.id)
                advice = (
                    "Agent Zero wrote this in place of a pinned memory while the plugin was off. Check it"
                )
                announce("A pinned memory was rewritten", name, each.record, advice)

    def _is_on(self, agent: a0.Agent) -> bool:
        return bool(self.board.budget) and "_memory" in a0.plugins().get_enabled_plugins(agent)

    def _report_again(self) -> None:
        for each in self.board.every_pin():
            if (heir := each.correction) and heir.id not in self._announced:
                self._announced.add(heir.id)
                advice = "A chat said this in place of a pinned fact. Take it, or keep the pin as it is,"
                announce("A pinned memory may be outdated", each.store, heir, advice)
        for name in {*self._left_out, *(each.store for each in self.board.every_pin())}:
            self._report(name)

    def _report(self, name: str) -> None:
        """An import, an edit or a lower setting can take pins past the budget."""
        budget = self.board.budget
        left_out = len(self.board.of(name)) - len(self.board.shown(name)) if budget else 0
        if left_out == self._left_out.get(name, 0):
            return
        self._left_out[name] = left_out
        message = (
            f"The prompts of store '{name}' lack {left_out:,} of its pins, which do not fit in {budget:,} "
            f"characters. Unpin some under {PLACE}, or raise pins_budget_chars."
        )
        problem = Problem(OVER_BUDGET, name, "Not every pin is in the prompt", message)
        self._events.emit(problem if left_out else Recovered(OVER_BUDGET, name))
