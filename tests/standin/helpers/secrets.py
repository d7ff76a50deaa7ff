import functools

from dotenv import dotenv_values

from helpers import files, projects


class SecretsManager:
    """Reads its files once: a later edit by hand goes unseen."""

    def __init__(self, paths):
        self._secrets = {
            key.upper(): value for path in paths for key, value in dotenv_values(path).items() if value
        }

    @staticmethod
    def _invalidate_all_caches():
        _manager.cache_clear()

    def load_secrets(self):
        return self._secrets

    def mask_values(self, text, min_length=4, placeholder="§§secret({key})"):
        for key in sorted(self._secrets, key=lambda key: -len(self._secrets[key])):
            if len(self._secrets[key]) >= min_length:
                text = text.replace(self._secrets[key], placeholder.format(key=key))
        return text


@functools.cache
def _manager(project):
    own = [projects.get_project_meta(project, "secrets.env")] if project else []
    return SecretsManager([files.get_abs_path("usr", "secrets.env"), *own])


def get_default_secrets_manager():
    return _manager(None)


def get_project_secrets_manager(project_name, merge_with_global=False):
    return _manager(project_name)


def get_secrets_manager(context=None):
    from agent import AgentContext

    context = context or AgentContext.current()
    return _manager(context and projects.get_context_project_name(context))
