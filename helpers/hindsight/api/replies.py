"""The parts of Hindsight's replies that we read. One that lacks them is not Hindsight's."""

from typing import Any, Literal

from pydantic import BaseModel


class Version(BaseModel):
    api_version: str


class Bank(BaseModel):
    bank_id: str


class BankPage(BaseModel):
    banks: list[Bank]
    total: int = 0


class BankConfig(BaseModel):
    overrides: dict[str, Any]


class Scores(BaseModel):
    final: float | None = None


class Memory(BaseModel):
    text: str
    mentioned_at: str | None = None
    scores: Scores | None = None


class Recalled(BaseModel):
    results: list[Memory]


class Evidence(BaseModel):
    memories: list[Memory] = []


class Reflection(BaseModel):
    text: str
    based_on: Evidence | None = None


class Accepted(BaseModel):
    success: Literal[True]
    operation_id: str


class Step(BaseModel):
    error_message: str | None = None


class Operation(Step):
    status: str
    child_operations: list[Step] | None = None

    @property
    def error(self) -> str:
        """Without its traceback. While the server retries, only the child operations say what went wrong."""
        steps = (*(self.child_operations or ()), self)
        said = next((step.error_message for step in steps if step.error_message), "")
        return said.partition("Traceback")[0]


class Document(BaseModel):
    id: str
    document_metadata: dict[str, Any] | None = None
    original_text: str | None = None
    """Only when one document is asked for."""

    def noted(self, name: str) -> str:
        return str((self.document_metadata or {}).get(name, ""))


class DocumentPage(BaseModel):
    items: list[Document]
    total: int


class PageNode(BaseModel):
    id: str
    kind: str
    name: str
    description: str | None = None
    timestamp: str | None = None
    children: list["PageNode"] = []


class PageTree(BaseModel):
    roots: list[PageNode]


class PageText(BaseModel):
    id: str
    body: str | None = None


class PageCreated(BaseModel):
    page_id: str
