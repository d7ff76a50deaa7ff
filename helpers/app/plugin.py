"""The wiring: builds every area, hands each what it uses, and offers the names that entry files call."""

from collections.abc import Awaitable, Callable
from functools import partial
from inspect import isawaitable
from types import SimpleNamespace
from typing import Any

from ..core.origin import Origin, origin
from ..embedding import cross_encoder
from ..host import a0, host_backup, notify
from ..host.answers import answering
from ..host.backup import BackupArea
from ..host.browsing import BrowsingArea
from ..host.config import SettingsCache
from ..host.embedders import Embedders
from ..host.guards.area import GuardsArea
from ..host.guards.loading import Loading
from ..host.hindsight import HindsightArea
from ..host.hot_patches import HotPatches
from ..host.knowledge import Knowledge
from ..host.knowledge_watch import KnowledgeWatch
from ..host.live_extensions import guard_live_extensions
from ..host.pins import PinsArea
from ..host.pins.announce import withdraw
from ..host.project_memory import ProjectMemoryArea
from ..host.recall.area import RecallArea
from ..host.recall.reranker import Reranker
from ..host.recall.trial import Trials
from ..host.registry import PatchRegistry
from ..host.scopes import Scopes
from ..host.stores import StoresArea
from ..host.stores.loader import StoreLoader
from ..host.write import dropped_route
from ..host.write.area import WriteArea
from ..purge.data import Site
from ..report.notices import Notices
from ..report.telemetry import Telemetry
from ..runtime import Runtime
from . import secret_scan
from .dashboard import DashboardArea
from .file_log import FileLog
from .lifecycle import Lifecycle
from .metrics import MetricsArea
from .routes import Routes
from .status import StatusArea
from .updates import UpdatesArea


class Plugin:
    def __init__(self, forget: Callable[[], None]) -> None:
        self._forget = forget
        cache = SettingsCache()
        self.runtime = runtime = Runtime(a0.root(), cache.get)
        self.events = events = runtime.events
        self.scopes = scopes = Scopes(cache, events)
        self.telemetry = Telemetry(runtime.settings)
        self.notices = Notices(runtime.clock, notify.notify, notify.log_recovery)
        events.subscribe(self.telemetry)
        events.subscribe(self.notices)
        scopes.refresh()

        embedders = Embedders(runtime, scopes)
        reranker = Reranker(
            runtime,
            lambda: scopes.running and scopes.is_on_anywhere("reranker_enabled"),
            partial(cross_encoder.load, embedders.building),
        )
        loader = StoreLoader(runtime.memory, runtime.bulkhead)
        self.stores = StoresArea(
            runtime,
            embedders.guard,
            loader.under_way,
            lambda: self.registry.is_applied("ledger"),
            lambda: site,
        )
        self.pins = PinsArea(runtime, scopes, self.stores)
        self.browsing = BrowsingArea(runtime, self.stores, self.pins.board, self.notices)
        patches = HotPatches(runtime, scopes, reranker.score, self.pins.board.shown_texts)
        knowledge = Knowledge(patches, events)
        loading = Loading(scopes, loader, embedders, knowledge, self.stores.handover)
        # The name by which the route's file has reached it since the first release.
        self.mends = SimpleNamespace(
            scan_for_secrets=partial(secret_scan.answer, self.stores, runtime.bulkhead)
        )
        self.hindsight = HindsightArea(runtime, scopes, self.notices)
        self.project_memory = ProjectMemoryArea(runtime, scopes, self.hindsight, self.stores)
        writes = WriteArea(runtime, scopes, patches, knowledge)
        self.backups = BackupArea(runtime, self.stores, self.hindsight.backend)
        site = Site(
            runtime.root,
            writes.retry_queue,
            writes.forgotten,
            self.hindsight.backend.workspace_of,
            writes.dropped,
            withdraw,
        )
        self.answer_dropped = answering(partial(dropped_route.answer, writes.dropped, self.pins.open_store))
        self.metrics = MetricsArea(runtime, self.stats)
        trials = Trials(runtime, scopes, patches, self.stores)
        self.status = StatusArea(runtime, scopes, self.notices, self.stores, self.stats)
        self.dashboard = DashboardArea(
            runtime,
            self.stores,
            self.status,
            self.stats,
            reranker,
            trials,
            embedders.names,
            writes.retry_queue,
        )
        self.updates = UpdatesArea(events)
        self.routes = Routes(self.stats, self.metrics.scrape, runtime.reset_breakers)
        # Each builds on those before it, which stop after it.
        self._areas = (
            FileLog(runtime.root, runtime.settings, runtime.bulkhead, events),
            self.status,
            self.stores,
            self.pins,
            self.browsing,
            GuardsArea(runtime, patches, embedders, loading),
            reranker,
            RecallArea(runtime, scopes, self.notices, patches, loading),
            writes,
            KnowledgeWatch(runtime, scopes, knowledge),
            self.hindsight,
            self.project_memory,
            self.backups,
            self.metrics,
            self.dashboard,
            self.updates,
        )
        extensions = guard_live_extensions(scopes, events, [area.extension_guards() for area in self._areas])
        every_patch = [patch for area in self._areas for patch in area.patches()]
        owners = (self.project_memory.backup, self.stores.backup)
        every_patch.append(host_backup.patch(owners, lambda: self._lifecycle.undecided()))
        self.registry = PatchRegistry([extensions, *every_patch], events)
        self._lifecycle = Lifecycle(self._areas, self.registry, scopes, events, self._forget_if_deleted)
        self.reconcile, self.patch_only = self._lifecycle.reconcile, self._lifecycle.patch_only

    def begin_turn(self, agent: a0.Agent) -> None:
        """Read settings that changed, and start if this is the first chat to want the plugin."""
        with self.events.contained("begin_turn"):
            self.scopes.refresh(agent)
            if self.scopes.settings_for(agent):
                # Jobs and loads name their own cause, so what is left in a turn is a tool.
                origin.set(Origin("tool", agent.context.id))
                self._lifecycle.start_for_turn()

    def plugins_changing(self) -> None:
        """Our last event before a switch-off. The host has yet to drop its cached toggles."""
        a0.module("helpers.cache").clear("*(plugins)*")
        self.reconcile()

    def settings_saved(self) -> None:
        self.scopes.refresh_all()
        self.reconcile()

    def uninstall(self) -> None:
        self.scopes.uninstalled, served = True, self.stores.serving
        self.reconcile()
        if not served:
            self.stores.handover.hand_back_leftovers()
        self._forget()

    def chat_closing(self, id: Any) -> None:
        """The host names the chat by its id when it removes one, and passes the chat itself on a reset."""
        chat = a0.contexts().get(id) if isinstance(id, str) else id
        if hasattr(chat, "agent0"):
            self.dispatch("chat_closed", chat.agent0)

    def dispatch(self, event: str, agent: a0.Agent | None, **kwargs: Any) -> Awaitable[None] | None:
        if not (self.scopes.running and self.scopes.settings_for(agent)):
            return None
        pending = []
        for area in self._areas:
            if handler := getattr(area, f"on_{event}", None):
                with self.events.contained(event):
                    if isawaitable(result := handler(agent, **kwargs)):
                        pending.append(result)
        return self._await_each(event, pending) if pending else None

    def stats(self) -> dict[str, Any]:
        stats = {"patches": self.registry.snapshot()}
        for area in self._areas:
            with self.events.contained("stats"):
                stats |= area.stats()
        self.telemetry.write_into(stats)
        return {"status": self.status.of(stats), **stats, "config": self.runtime.settings().public()}

    async def _await_each(self, event: str, pending: list[Awaitable[None]]) -> None:
        for result in pending:
            with self.events.contained(event):
                await result

    def _forget_if_deleted(self) -> None:
        if not a0.plugins().find_plugin_dir(a0.NAME):
            self._forget()
