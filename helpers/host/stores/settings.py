"""The global settings, in the terms of the store layer."""

from ...core.events import Problem, Recovered
from ...core.settings import Settings
from ...runtime import Runtime
from ...store.environment import FOLDER_SETTINGS, StorePolicy, configured_folder
from .. import a0


class CurrentPolicy:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._cached: tuple[Settings, StorePolicy] | None = None

    def __call__(self) -> StorePolicy:
        settings = self._runtime.settings()
        if self._cached is None or self._cached[0] is not settings:
            checksum = hasattr(a0.memory_class(), "_write_index_hash")
            self._cached = (settings, StorePolicy.of(self._runtime.root, settings, write_checksum=checksum))
        return self._cached[1]


def warn_of_bad_folders(runtime: Runtime) -> None:
    for key in FOLDER_SETTINGS:
        if complaint := configured_folder(runtime.root, runtime.settings(), key)[1]:
            runtime.events.emit(Problem("store_folder", key, "A folder setting needs a look", complaint))
        else:
            runtime.events.emit(Recovered("store_folder", key))
