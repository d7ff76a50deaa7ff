"""What one snapshot holds. The files themselves are shared between snapshots, under their checksums."""

from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field

FORMAT = 1
BEHAVIOUR = "behaviour.md"
PROJECT_HEADER = "project.json"
# In the metadata of what Agent Zero took from a knowledge file.
IMPORTED = '"knowledge_source":true'


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)

    def but(self, **changes: object) -> Self:
        return self.model_copy(update=changes)


class File(_Frozen):
    sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
    size: int


class LedgerCopy(File):
    memories: int
    imported: int = 0
    changes: int
    # Stays equal for as long as the store does.
    signature: str = ""


class OutboxCopy(File):
    items: int


class StoreCopy(_Frozen):
    # Older than its snapshot if the store could not be read, and an earlier copy stands in.
    at: float
    ledger: LedgerCopy | None = None
    behaviour: File | None = None
    # Without it, Agent Zero would not know the project of a restored store.
    project_header: File | None = None

    @property
    def memories(self) -> int:
        return self.ledger.memories if self.ledger else 0

    @property
    def files(self) -> list[File]:
        return [file for file in (self.ledger, self.behaviour, self.project_header) if file]


class Manifest(_Frozen):
    format: int = FORMAT
    # Gives the order, which the clock may not.
    number: int
    at: Annotated[float, Field(ge=0, lt=2**35)]
    stores: dict[str, StoreCopy]
    outbox: OutboxCopy | None = None
    # Why something could not be copied.
    errors: tuple[str, ...] = ()
    # The stores that lost most of their memories after this snapshot.
    held_for: tuple[str, ...] = ()
    # Past its time, and cut down to the stores whose last good copy it has.
    partial: bool = False

    @property
    def files(self) -> list[File]:
        of_stores = [file for store in self.stores.values() for file in store.files]
        return [*of_stores, self.outbox] if self.outbox else of_stores

    def memories(self, store: str) -> int:
        return self.stores[store].memories if store in self.stores else 0

    def own_memories(self, store: str) -> int:
        """Without knowledge, which comes back by itself and would hide the loss of all the rest."""
        ledger = self.stores[store].ledger if store in self.stores else None
        return ledger.memories - ledger.imported if ledger else 0
