"""Where the plugin is on, and with which settings. A scope is a project and an agent profile."""

from types import SimpleNamespace

from ..core.events import EventStream
from ..core.settings import Settings
from . import a0
from .config import GLOBAL, SettingsCache, saved_files, scope_of


class Scopes:
    def __init__(self, cache: SettingsCache, events: EventStream) -> None:
        self._cache = cache
        self._events = events
        self.running = False
        """Set by the lifecycle: true from before the first area starts until the last has stopped."""
        self.uninstalled = False

    def settings_for(self, agent: a0.Agent | None) -> Settings | None:
        """None where the plugin is off for this agent's project and profile. Takes microseconds."""
        # A plain try, because this runs dozens of times in a turn.
        try:
            settings = self._cache.get(scope_of(agent))
            on = settings.hardening_enabled and a0.NAME in a0.plugins().get_enabled_plugins(agent)
        except Exception as error:
            self._events.report("settings_for", error)
            return None
        return settings if on and not self.uninstalled else None

    def read(self, project: str, profile: str) -> Settings | None:
        """Blocks. As `settings_for`, for a scope that may have no chat, by its files as they are now."""
        chat = SimpleNamespace(get_data=lambda key, *_, **__: project or None if key == "project" else None)
        visitor = SimpleNamespace(context=chat, config=SimpleNamespace(profile=profile))
        self.refresh(visitor)
        return self.settings_for(visitor)

    def is_on_anywhere(self, switch: str) -> bool:
        return any(getattr(self._cache.get(scope), switch) for scope in self._cache.scopes)

    def refresh(self, *agents: a0.Agent) -> None:
        """Read the global settings and these agents' again, where their files have changed."""
        for scope in dict.fromkeys([GLOBAL, *map(scope_of, agents)]):
            self._cache.refresh(scope, self._events)

    def refresh_all(self) -> None:
        """Also the files that no chat has used yet, so that their mistakes are reported."""
        for scope in dict.fromkeys([*self._cache.scopes, *saved_files()]):
            self._cache.refresh(scope, self._events)

    def is_wanted(self) -> bool:
        """Whether the global scope or any open chat has the plugin on, by the files as they are now."""
        self.refresh()
        if self.settings_for(None):
            return True
        # A chat is listed a moment before it has its agent.
        chats = [chat for chat in a0.contexts().all() if hasattr(chat, "agent0")]
        agents = [chat.streaming_agent or chat.agent0 for chat in chats]
        self.refresh(*agents)
        return any(map(self.settings_for, agents))
