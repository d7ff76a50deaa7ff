"""Which bank a chat uses."""

import hashlib
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, replace

from ..core.events import EventStream, Problem, Recovered
from ..core.outcomes import Outcome, Unavailable
from .api.client import Client, Server, path_part
from .database import Settled
from .workspace import Workspace

LONGEST_SLUG_BYTES = 96
_OLDER_BANK = re.compile(r"(?P<prefix>.+):v2:project:(?P<slug>.+)-[0-9A-Za-z]+")


@dataclass(frozen=True, slots=True)
class Target:
    """Where an item goes, and whose settings and key take it there."""

    server: str
    bank: str
    project: str = ""
    profile: str = ""
    provisional: bool = False
    """The server has not yet been asked whether the project has an a0hindsight bank to adopt."""
    borrowed: bool = False
    """Not the chat's own bank, so its missions are not ours to set."""


def bank_id(prefix: str, kind: str, name: str) -> str:
    """Readable, and different for names that differ only in what a slug drops."""
    name = unicodedata.normalize("NFC", name)
    digest = hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()[:8]
    readable = _slug(name).encode()[:LONGEST_SLUG_BYTES].decode(errors="ignore")
    return ":".join(filter(None, (prefix, kind, f"{readable}-{digest}".lstrip("-"))))


def named_target(workspace: Workspace) -> Target:
    """The bank that the settings alone give."""
    settings, project = workspace.settings, workspace.project
    prefix, scope = settings.hindsight_bank_id_prefix, settings.hindsight_bank_scope
    by_project = scope == "project" and bool(project) and not workspace.choice.bank
    if workspace.choice.bank:
        bank = workspace.choice.bank
    elif scope == "explicit":
        bank = settings.hindsight_bank_id
    elif by_project:
        bank = bank_id(prefix, "project", project)
    else:
        bank = bank_id(prefix, "agent", workspace.profile or "default")
    return Target(workspace.server.url, bank, project, workspace.profile, provisional=by_project)


class Banks:
    def __init__(self, client: Client, choices: Settled, events: EventStream) -> None:
        self._client = client
        self._choices = choices
        self._events = events
        self.undecided: dict[Target, list[str]] = {}
        """The candidates of each project that waits for the user's choice."""

    def target(self, workspace: Workspace) -> Target:
        """As far as it is known without asking the server."""
        return self._chosen(named_target(workspace))

    async def settle(self, target: Target, server: Server, workspace: Workspace) -> Target:
        """`target` with its final bank. Raises rather than guess, so an outage never starts a second bank."""
        if not (target := self._chosen(target)).provisional:
            return target
        if target not in self.undecided:
            limit = workspace.settings.hindsight_bank_config_timeout_seconds
            banks = await self._client.banks(server, "project:", limit)
            if self._chosen(target).provisional:  # Another caller may have settled it meanwhile.
                self._decide(target, banks, workspace.settings.hindsight_bank_id_prefix)
        if target in self.undecided:
            raise Unavailable(Outcome.DISABLED, "the project's bank has not been chosen yet")
        return self._chosen(target)

    def choose(self, target: Target, bank: str) -> None:
        """`target` is the project's named target."""
        path_part(bank)
        self._choices.keep(target.server, target.bank, bank)
        self.undecided = {r: found for r, found in self.undecided.items() if self._chosen(r).provisional}
        self._events.emit(Recovered("hindsight_bank_ambiguous", target.project))

    def retire_unused(self, workspace_of: Callable[[str, str], Workspace]) -> None:
        for target in list(self.undecided):
            workspace = workspace_of(target.project, target.profile)
            if not workspace.is_on:
                self.undecided = {other: found for other, found in self.undecided.items() if other != target}
                self._events.emit(Recovered("hindsight_bank_ambiguous", target.project))

    def _chosen(self, target: Target) -> Target:
        bank = self._choices.values.get((target.server, target.bank)) if target.provisional else None
        return replace(target, bank=bank, provisional=False) if bank else target

    def _decide(self, target: Target, banks: list[str], prefix: str) -> None:
        older = sorted(bank for bank in banks if is_older_bank_of(bank, target.project, prefix))
        taken = {bank for (server, _), bank in self._choices.values.items() if server == target.server}
        if target.bank in banks or not older:
            self.choose(target, target.bank)
        elif len(older) == 1 and older[0] not in taken and older[0].startswith(f"{prefix}:v2:"):
            self.choose(target, older[0])
            message = f"The project {target.project} goes on with a0hindsight's bank {older[0]}."
            title = "An existing Hindsight bank was adopted"
            self._events.emit(Problem("hindsight_bank_adopted", target.project, title, message, "info", True))
        else:
            self.undecided = {**self.undecided, target: [*older, target.bank]}
            project, choices = target.project, " or ".join(older)
            message = (
                f"The project {project} could go on with {choices}, or start {target.bank}. "
                "Until you choose on the dashboard, nothing is recalled and turns wait in the outbox."
            )
            self._events.emit(
                Problem("hindsight_bank_ambiguous", project, "Choose a Hindsight bank", message)
            )


def _slug(name: str) -> str:
    return "-".join(re.findall(r"\w+", unicodedata.normalize("NFC", name).lower()))


def is_older_bank_of(bank: str, project: str, prefix: str) -> bool:
    match = _OLDER_BANK.fullmatch(bank)
    return bool(match and match["prefix"] in ("a0", prefix) and _slug(match["slug"]) == _slug(project))
