"""Points a host's model settings at the mock provider, in the format that this host reads."""

import json

import yaml

from .installation import LOCAL_MODEL

LOCAL_EMBEDDER = {"provider": "huggingface", "name": LOCAL_MODEL, "api_base": ""}
DEFAULTS = {"chat": "chat", "utility": "utility", "embedding": "http"}
EXTRAS = {
    "chat": {"ctx_length": 200_000, "ctx_history": 0.7, "kwargs": {"a0_retry_delay_seconds": 0.01}},
    "utility": {"ctx_length": 128_000, "ctx_input": 0.7, "kwargs": {"a0_retry_delay_seconds": 0.01}},
    "embedding": {"kwargs": {}},
}


class ModelSettings:
    def __init__(self, host):
        self._host = host
        self._scopes = {None: dict(DEFAULTS)}
        self.uses_presets = (host.root / "plugins/_model_config/mode_presets_fallback.yaml").exists()

    def update(self, project, choices):
        self._scopes.setdefault(project, {}).update({role: c for role, c in choices.items() if c})
        presets = []
        for scope, chosen in self._scopes.items():
            slots = {role: self._slot(role, choice) for role, choice in (self._scopes[None] | chosen).items()}
            name = f"For {scope}" if scope else "Default"
            presets.append({"name": name, **slots})
            inline = {f"{role}_model": slot for role, slot in slots.items()}
            config = {"model_preset": name} if self.uses_presets else inline
            self._host.write(self._host.config_path("_model_config", project=scope), json.dumps(config))
        if self.uses_presets:
            self._host.write("usr/plugins/_model_config/presets.yaml", yaml.safe_dump(presets))

    def _slot(self, role, choice):
        """A choice is a model's name at the mock provider, "local", or settings to override."""
        if choice == "local":
            return LOCAL_EMBEDDER | EXTRAS[role]
        model, overrides = (choice, {}) if isinstance(choice, str) else (DEFAULTS[role], choice)
        port = self._host.provider.port(role, model)
        self._host.allow_port(port)
        # LiteLLM routes an embedding model that it does not know only by this prefix.
        provider, name = ("openai", f"openai/{model}") if role == "embedding" else ("other", model)
        address = {"provider": provider, "name": name, "api_base": f"http://127.0.0.1:{port}/v1"}
        return address | EXTRAS[role] | overrides
