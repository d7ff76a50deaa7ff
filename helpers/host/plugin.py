"""The plugin's life: built once, running while any scope wants it, and gone from the host when none does."""

from collections.abc import Awaitable, Callable
from inspect import isawaitable
from itertools import count
from threading import Event, RLock, Thread
from typing import Any

from ..core.origin import Origin, origin
from ..core.settings import Settings
from ..report.notices import Notices
from ..report.telemetry import Telemetry
from ..runtime import Runtime
from . import a0, notify
from .config import GLOBAL, SettingsCache, scope_of
from .dashboard import DashboardArea
from .guards import GuardsArea
from .hindsight import HindsightArea
from .live_extensions import guard_live_extensions
from .mends import MendsArea
from .metrics import MetricsArea
from .project_memory import ProjectMemoryArea
from .registry import PatchRegistry
from .routes import Routes
from .stores import StoresArea
from .updates import UpdatesArea

TICK_SECONDS = 1
TICKS_PER_RECONCILE = 4
START_WAIT_SECONDS = 0.25
"""How long a turn waits for another thread that is starting or stopping the plugin."""


class Plugin:
    def __init__(self, forget: Callable[[], None]) -> None:
        self._forget = forget
        self._config = SettingsCache()
        self._lifecycle = RLock()
        self._stopped: Event | None = None
        self._uninstalled = False
        self.runtime = Runtime(a0.root(), self._config.get)
        self.events = self.runtime.events
        self.telemetry = Telemetry(self.runtime.settings)
        self.notices = Notices(self.runtime.clock, notify.notify, notify.log_recovery)
        self.events.subscribe(self.telemetry)
        self.events.subscribe(self.notices)
        self._config.refresh(GLOBAL, self.events)
        self.guards = GuardsArea(self)
        self.stores = StoresArea(self)
        self.mends = MendsArea(self)
        self.hindsight = HindsightArea(self)
        self.project_memory = ProjectMemoryArea(self)
        self.metrics = MetricsArea(self)
        self.dashboard = DashboardArea(self)
        self.updates = UpdatesArea(self)
        self.routes = Routes(self)
        # Innermost patches first: a mend sees the guarded store, and a guard sees the ledger's.
        self._areas = (
            self.stores,
            self.guards,
            self.mends,
            self.hindsight,
            self.project_memory,
            self.metrics,
            self.dashboard,
            self.updates,
        )
        patches = [patch for area in self._areas for patch in area.patches()]
        extension_guards = [area.extension_guards() for area in self._areas]
        self.registry = PatchRegistry([guard_live_extensions(self, extension_guards), *patches], self.events)

    @property
    def running(self) -> bool:
        return self._stopped is not None

    def settings_for(self, agent: a0.Agent | None) -> Settings | None:
        """None where the plugin is off for this agent's project and profile. Takes microseconds."""
        # A plain try, because this runs dozens of times in a turn.
        try:
            settings = self._config.get(scope_of(agent))
            on = settings.hardening_enabled and a0.NAME in a0.plugins().get_enabled_plugins(agent)
        except Exception as error:
            self.events.report("settings_for", error)
            return None
        return settings if on and not self._uninstalled else None

    def is_on_anywhere(self, switch: str) -> bool:
        return any(getattr(self._config.get(scope), switch) for scope in self._config.scopes)

    def begin_turn(self, agent: a0.Agent) -> None:
        """Read settings that changed, and start if this is the first chat to want the plugin."""
        with self.events.contained("begin_turn"):
            self._config.refresh(GLOBAL, self.events)
            self._config.refresh(scope_of(agent), self.events)
            if not self.settings_for(agent):
                return
            # Jobs and loads name their own cause, so what is left in a turn is a tool.
            origin.set(Origin("tool", agent.context.id))
            if self._lifecycle.acquire(timeout=START_WAIT_SECONDS):
                try:
                    self._start()
                finally:
                    self._lifecycle.release()

    def reconcile(self) -> None:
        """Start or stop to match the toggles and settings. Stopping blocks, so never call it from a chat."""
        with self.events.contained("reconcile"), self._lifecycle:
            self._config.refresh(GLOBAL, self.events)
            if self._is_wanted():
                self._start()
            else:
                self._stop()
                if not a0.plugins().find_plugin_dir(a0.NAME):
                    self._forget()

    def patch_only(self) -> None:
        """Starts no thread: a file opened under usr/ while the host sets its watchers up can deadlock it."""
        with self.events.contained("patch_only"), self._lifecycle:
            if self._is_wanted():
                self.registry.sync(on=True)

    def plugins_changing(self) -> None:
        """Our last event before a switch-off. The host has yet to drop its cached toggles."""
        a0.module("helpers.cache").clear("*(plugins)*")
        self.reconcile()

    def settings_saved(self) -> None:
        for scope in self._config.scopes:
            self._config.refresh(scope, self.events)
        self.reconcile()

    def uninstall(self) -> None:
        self._uninstalled, served = True, self.stores.serving
        self.reconcile()
        if not served:
            self.stores.hand_back_leftovers()
        self._forget()

    def chat_closing(self, id: Any) -> None:
        """The host names the chat by its id when it removes one, and passes the chat itself on a reset."""
        chat = a0.contexts().get(id) if isinstance(id, str) else id
        if hasattr(chat, "agent0"):
            self.dispatch("chat_closed", chat.agent0)

    def dispatch(self, event: str, agent: a0.Agent | None, **kwargs: Any) -> Awaitable[None] | None:
        if not (self.running and self.settings_for(agent)):
            return None
        pending = []
        for area in self._areas:
            if handler := getattr(area, f"on_{event}", None):
                with self.events.contained(event):
                    if isawaitable(result := handler(agent, **kwargs)):
                        pending.append(result)
        return self._await_each(event, pending) if pending else None

    def stats(self) -> dict[str, Any]:
        status = self.notices.snapshot()
        state = "off" if not self.running else "degraded" if status["problems"] else "healthy"
        stats = {"status": {"state": state, **status}, "patches": self.registry.snapshot()}
        for area in self._areas:
            with self.events.contained("stats"):
                stats |= area.stats()
        self.telemetry.write_into(stats)
        return {**stats, "config": self.runtime.settings().public()}

    async def _await_each(self, event: str, pending: list[Awaitable[None]]) -> None:
        for result in pending:
            with self.events.contained(event):
                await result

    def _is_wanted(self) -> bool:
        if self.settings_for(None):
            return True
        # A chat is listed a moment before it has its agent.
        agents = [
            chat.streaming_agent or chat.agent0 for chat in a0.contexts().all() if hasattr(chat, "agent0")
        ]
        for scope in {scope_of(agent) for agent in agents}:
            self._config.refresh(scope, self.events)
        return any(map(self.settings_for, agents))

    def _start(self) -> None:
        self.registry.sync(on=True)
        if self._stopped is None:
            self._stopped = Event()
            self._each_area("start")
            Thread(
                target=self._tick_until, args=(self._stopped,), name=f"{a0.NAME} ticker", daemon=True
            ).start()

    def _stop(self) -> None:
        if self._stopped is not None:
            self._each_area("stop")
            self.registry.sync(on=False)
            self._stopped.set()
            self._stopped = None

    def _tick_until(self, stopped: Event) -> None:
        ticks = count(1)
        while not stopped.wait(TICK_SECONDS):
            # Nothing tells a plugin that a file was edited or that its last chat has gone, so look.
            if next(ticks) % TICKS_PER_RECONCILE == 0:
                self.reconcile()
            if not stopped.is_set():
                self._each_area("tick")

    def _each_area(self, method: str) -> None:
        for area in self._areas:
            with self.events.contained(f"{type(area).__name__}.{method}"):
                getattr(area, method)()
