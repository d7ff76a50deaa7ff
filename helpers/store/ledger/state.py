"""The ledger's one row of state, stored as JSON."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict

from ..records import Model

FORMAT = 1


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)

    def but(self, **changes: object) -> Self:
        return self.model_copy(update=changes)


class Space(_Frozen):
    """Where the vectors in use came from. `model` is None when no model can be matched with them."""

    model: Model | None = None
    dimension: int = 0
    generation: int = 0
    # False for vectors taken from the host's files, until a sample of them has been embedded again.
    checked: bool = True


class Target(_Frozen):
    """The vectors that a re-index is building."""

    model: Model
    started_at: float
    dimension: int = 0
    phase: Literal["running", "held", "accepted", "declined"] = "running"
    reason: str = ""


class Saved(_Frozen):
    """A checkpoint: the last change in it, its vectors, and the SHA-256 of each file."""

    change: int = 0
    generation: int = 0
    vectors: int = 0
    model: Model | None = None
    files: dict[str, str] = {}
    at: float | None = None
    # False when the files are known to us but must be written again.
    sound: bool = False


class State(_Frozen):
    format: int = FORMAT
    space: Space = Space()
    target: Target | None = None
    saved: Saved = Saved()
    # A checkpoint that was being moved into place: each file may be its, the last one's or missing.
    staged: Saved | None = None
    # History starts here. This change and those before it cannot be undone.
    floor: int = 1
    # Outside changes that looked like a wipe, until the user answers.
    mass_losses: tuple[int, ...] = ()
    # Purged ids that the checkpoint still holds, each with its change.
    purged: dict[str, int] = {}
    # A purge is committed, but its text may still lie in free pages.
    scrub: bool = False
    # False in a ledger of an earlier release, which let surrogates into its checkpoints.
    surrogates_checked: bool = False

    @property
    def mass_loss(self) -> int | None:
        return min(self.mass_losses) if self.mass_losses else None

    @property
    def vectors_table(self) -> str:
        return f"vectors{self.space.generation % 2}"

    @property
    def target_table(self) -> str:
        return f"vectors{(self.space.generation + 1) % 2}"
