"""Gives a bank the commits that it lacks, a batch at a time, so that no turn waits behind them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

from ...core.outcomes import Outcome, Unavailable
from ..outbox.queue import Item
from ..recall.query import REDACTION_MARGIN
from ..workspace import Workspace
from .git import Commit, Git
from .layout import Repository
from .matching import Section, SectionIndex
from .services import Services, Summary

KIND = "commit"
TAG = "source:git"
BATCH = 25
LONGEST_MESSAGE = 2000
LONGEST_DIFF = 4000
SHORTEST_PATCH = 500


@dataclass
class Ingestion:
    total: int = 0
    stored: int = 0
    complete: bool = False
    head: str = ""


@dataclass(frozen=True)
class _Wanted:
    commit: Commit
    with_diff: bool

    @property
    def document_id(self) -> str:
        """A rebased commit replaces its own document, which then names the new hash."""
        return f"a0-{'diff' if self.with_diff else 'commit'}-{self.commit.identity}"


def wants_history(workspace: Workspace) -> bool:
    settings = workspace.settings
    return bool(settings.hindsight_retain_enabled and settings.hindsight_git_ingest != "none")


def commit_index(workspace: Workspace, repository: Repository) -> SectionIndex:
    """Stands in for the bank until it has the commits. Blocks. What is shown of it must still be redacted."""
    git, longest = Git(repository), LONGEST_MESSAGE + REDACTION_MARGIN
    commits = git.commits(git.head(), workspace.settings.hindsight_seed_limit)
    return SectionIndex(
        [Section(f"Commit {c.sha[:12]} ({c.date[:10]})", "", c.message[:longest]) for c in commits]
    )


async def ingest(
    services: Services, workspace: Workspace, repository: Repository, state: Ingestion, summary: Summary
) -> None:
    settings, git, tags = workspace.settings, Git(repository), [TAG, f"repo:{repository.name}"]
    commits = await services.blocking(lambda: git.commits(state.head, settings.hindsight_seed_limit))
    wanted = [_Wanted(commit, False) for commit in commits]
    if settings.hindsight_git_ingest == "full":
        wanted += [_Wanted(commit, True) for commit in commits[: settings.hindsight_git_diff_limit]]
    state.total = len(wanted)
    target = await services.reach(workspace, waited_for=False)
    await services.delivered(target, KIND)
    held = await services.held(workspace, target, KIND, tags)
    missing = [each for each in wanted if held.get(each.document_id) != each.commit.sha]
    state.stored, waiting = len(wanted) - len(missing), iter(missing)
    while batch := list(islice(waiting, BATCH)):
        current = services.backend.workspace_of(workspace.project, workspace.profile)
        if not (current.is_on and wants_history(current) and services.parts.banks.target(current) == target):
            raise Unavailable(Outcome.DISABLED, "the settings changed, so the rest of the commits stay out")
        items: list[Item] = []
        for each in batch:
            if text := await services.blocking(partial(_text, workspace, repository, each)):
                commit, context = each.commit, f"A commit in the git repository {repository.name}"
                fields = {"document_id": each.document_id, "timestamp": commit.date}
                items.append(
                    services.item(workspace, KIND, text, context, tags, revision=commit.sha, **fields)
                )
        services.parts.retainer.queue(target, items)
        summary.items += len(items)
        summary.chars += sum(len(item.document["content"]) for item in items)
        await services.delivered(target, KIND)
        state.stored += len(batch)
    if parked := services.parts.outbox.count(target, KIND).get("parked"):
        state.stored = max(0, state.stored - parked)
        raise Unavailable(Outcome.FAILED, f"the server refused {parked} commits, which are parked")
    state.complete = True


def _text(workspace: Workspace, repository: Repository, wanted: _Wanted) -> str:
    commit = wanted.commit
    heading = f"Commit {commit.sha[:12]} in {repository.name}, by {commit.author[:100]} on {commit.date[:10]}"
    message = workspace.clean(commit.message[: LONGEST_MESSAGE + REDACTION_MARGIN])[:LONGEST_MESSAGE]
    if not wanted.with_diff:
        return f"{workspace.clean(heading)}: {message}"
    diff = _bounded([_clean_patch(workspace, patch) for patch in Git(repository).patches(commit.sha)])
    subject = message.partition("\n")[0][:200]
    return diff and f"{workspace.clean(heading)} ({subject}) made these changes:\n\n{diff}"


def _clean_patch(workspace: Workspace, patch: str) -> str:
    """A diff's signs hide a secret that spans lines or starts one, so they are set apart from the text."""
    lines = patch.split("\n")
    if "PRIVATE KEY" in patch:
        return workspace.clean(f"{lines[0]} holds a private key, and is left out.")
    bare = "\n".join(line[1:] for line in lines)
    if any("\n" in secret and secret in bare for secret in workspace.hidden.values()):
        return workspace.clean(f"{lines[0]} holds a secret, and is left out.")
    return workspace.clean("\n".join(f"{x[0]} {x[1:]}" if x.startswith(("+", "-")) else x for x in lines))


def _bounded(patches: Sequence[str]) -> str:
    share = max(LONGEST_DIFF // max(len(patches), 1), SHORTEST_PATCH)
    cut = (patch if len(patch) <= share else f"{patch[: share - 6]}\n[cut]" for patch in patches)
    return "\n".join(cut)[:LONGEST_DIFF].rstrip()
