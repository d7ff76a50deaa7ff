"""Each store's latest review. It runs on a thread of its own, and all but stands still while a chat works."""

from concurrent.futures import Future
from dataclasses import dataclass, field
from threading import Event, Lock, Thread

from ...core.outcomes import PlainError
from ...guards.right_of_way import RightOfWay
from ...runtime import Runtime
from ...store.browsing.review import Proposal, propose
from ...store.store import Store
from .. import a0

LONGEST_PAUSE = 3.0
"""Between two steps."""


@dataclass(eq=False)
class Review:
    proposals: Future[list[Proposal]] = field(default_factory=Future)
    share: float = 0.0
    waiting: int = 0
    """Memories that had no vector to compare."""
    stopped: Event = field(default_factory=Event)


class Reviews:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._lock = Lock()  # Guards `_latest`. Nothing else is taken under it.
        self._latest: dict[Store, Review] = {}
        self._turns = RightOfWay(runtime.clock)

    def make_way(self) -> None:
        self._turns.claim()

    def of(self, store: Store) -> Review | None:
        return self._latest.get(store)

    def start(self, store: Store) -> None:
        """Unless one is running."""
        with self._lock:
            if not (running := self._latest.get(store)) or running.proposals.done():
                review = self._latest[store] = Review()
                # Not in the bulkhead, where work of minutes is reported as blocked.
                Thread(target=self._run, args=(store, review), name=f"{a0.NAME} review", daemon=True).start()

    def stop(self, store: Store) -> None:
        with self._lock:
            if review := self._latest.pop(store, None):
                review.stopped.set()

    def stop_all(self) -> None:
        for store in self._latest.copy():
            self.stop(store)

    def _run(self, store: Store, review: Review) -> None:
        def step(share: float) -> None:
            review.share = min(share, 1.0)
            self._turns.give(self._runtime.clock() + LONGEST_PAUSE, review.stopped)
            if review.stopped.is_set():
                raise PlainError("The review was stopped.")

        try:
            store.load()
            review.waiting = store.waiting
            review.proposals.set_result(propose(store, step))
        except PlainError as error:
            review.proposals.set_exception(error)
        except Exception as error:
            self._runtime.events.report("review", error)
            review.proposals.set_exception(PlainError("The review failed. Agent Zero's console says why."))
