"""What the backend knows of the project and profile that a chat runs in."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..core.redaction import redact
from ..core.settings import PLACEHOLDER, Settings
from ..core.text import well_formed
from .api.client import Server, server_url

KEY_NAME = "HINDSIGHT_API_KEY"


def local_port(global_settings: Settings) -> int | None:
    return global_settings.hindsight_local_port if global_settings.hindsight_local_enabled else None


@dataclass(frozen=True)
class BankChoice:
    """What the scope `repo` and the overrides decided. Without a `bank`, the scope's own rule names it."""

    bank: str = ""
    rule: str = ""
    complaints: tuple[str, ...] = ()


@dataclass(frozen=True)
class Workspace:
    settings: Settings = field(repr=False)
    project: str = ""
    profile: str = ""
    folders: Callable[[], Sequence[Path]] = tuple
    """Where the agent works, and so where to look for git repositories."""
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The host's, with the project's over the global ones."""
    key_variable: str = field(default="", repr=False)
    host_root: Path | None = None
    choice: BankChoice = BankChoice()
    local_port: int | None = None
    """Set while the local server takes the place of the one in the settings."""
    local_key: str | None = field(default=None, repr=False)
    """The global key, which the local server requires also of a project that has its own."""

    @property
    def is_on(self) -> bool:
        settings = self.settings
        return bool(settings.hardening_enabled and settings.hindsight_enabled) and self.mode != "off"

    @property
    def mode(self) -> str:
        return str(self.settings.hindsight_memory_mode)

    @property
    def server(self) -> Server:
        local = self.local_port and f"http://127.0.0.1:{self.local_port}"
        return Server(
            local or server_url(self.settings.hindsight_base_url),
            self.own_key if self.local_key is None else self.local_key,
        )

    @property
    def own_key(self) -> str:
        if named := PLACEHOLDER.fullmatch(self.settings.hindsight_api_key):
            return self.secrets.get(named[1].upper(), "").strip()
        keys = (self.settings.hindsight_api_key, self.key_variable, self.secrets.get(KEY_NAME, ""))
        return next(filter(None, map(str.strip, keys)), "")

    @property
    def hidden(self) -> Mapping[str, str]:
        """Every value that must not leave, by the name of its placeholder."""
        keys = {
            "HINDSIGHT_KEY": PLACEHOLDER.sub("", self.settings.hindsight_api_key).strip(),
            "HINDSIGHT_KEY_VARIABLE": self.key_variable.strip(),
            "HINDSIGHT_LOCAL_KEY": self.local_key,
        }
        known = self.secrets.values()
        return {**self.secrets, **{name: key for name, key in keys.items() if key and key not in known}}

    def clean(self, text: str) -> str:
        """Redacted, and without the NULs and halves of emoji that make older servers fail."""
        return redact(well_formed(text).replace("\0", ""), self.hidden).text
