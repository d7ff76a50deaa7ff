"""The host's secrets that apply to a store."""

from typing import Any

from . import a0


class StoreSecrets:
    """Finding a manager is slow, and a job or a recall asks many times. Its values are read anew."""

    def __init__(self) -> None:
        self._managers: dict[tuple[str, str, str], list[Any]] = {}

    def of(self, subdir: str) -> dict[str, str]:
        chat = a0.contexts().current()
        key = (subdir, chat.id, a0.project_of_chat(chat)) if chat else (subdir, "", "")
        return _held_by(self._managers.get(key) or self._managers.setdefault(key, _managers_of(subdir)))

    def forget_managers(self) -> None:
        """Call it often: another plugin may give the host a different one."""
        self._managers = {}


def secrets_of(subdir: str) -> dict[str, str]:
    return _held_by(_managers_of(subdir))


def reread_secrets() -> None:
    """The host misses a file that it did not write itself."""
    a0.module("helpers.secrets").SecretsManager._invalidate_all_caches()


def _managers_of(subdir: str) -> list[Any]:
    """A project's store can be written from outside its chats, so its secrets come by the store's name."""
    host = a0.module("helpers.secrets")
    managers = [host.get_secrets_manager()]
    if subdir.startswith("projects/") and hasattr(host, "get_project_secrets_manager"):
        managers.append(
            host.get_project_secrets_manager(subdir.removeprefix("projects/"), merge_with_global=False)
        )
    return managers


def _held_by(managers: list[Any]) -> dict[str, str]:
    return {name: value for manager in managers for name, value in manager.load_secrets().items()}
