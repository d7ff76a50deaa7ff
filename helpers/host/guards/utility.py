"""Puts the guard between memory and the host's utility model. Other uses of that model are left alone."""

from hashlib import sha256
from math import inf
from typing import Any

from ...core.events import Counted, Noted
from ...core.outcomes import Outcome, Unavailable
from ...core.settings import Settings
from ...guards.work import Work, current_work
from ...runtime import Runtime
from ...write.jobs import Job
from .. import a0
from ..config import Scope, scope_of
from ..embedders import model_name
from .utility_guard import SECTION, UtilityGuard, UtilityRequest

DEFAULT_BUDGET = 50_000
DEFAULT_INPUT_SHARE = 0.7
FALLBACK_PLUGINS = ("_model_fallback", "model_fallback")
SHARE_KEPT_SECONDS = 300


class _GuardedModel:
    def __init__(self, model: Any, unified_call: Any) -> None:
        self._model = model
        self.unified_call = unified_call

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)


class UtilityCalls:
    def __init__(self, runtime: Runtime) -> None:
        self._events = runtime.events
        self._clock, self._chain = runtime.clock, runtime.utility
        self._guard = UtilityGuard(
            runtime.utility, self._clock, self._events, _count_tokens, lambda: a0.secrets().values()
        )
        self._last_used: dict[Scope, str] = {}
        self._input_shares: dict[object, tuple[float, float]] = {}

    def guard(self, agent: a0.Agent, call_data: dict[str, Any]) -> None:
        self._events.emit(Counted(SECTION, "calls_seen"))
        if not (work := current_work.get()):
            self._events.emit(Noted(SECTION, {"last_status": "skipped_non_memory"}))
            return
        model, is_first = call_data["model"], not work.utility_calls
        work.utility_calls += 1
        if isinstance(work, Job):
            work.at_safe_point()  # No delete is followed by a model call and then by its insert.
            if is_first:
                history = work.history or call_data["message"]
                history = work.extractor.prepare(history) if work.extractor else history
                work.history = call_data["message"] = history
        try:
            budget, window = _budget(agent, work.settings), self._window(agent, model, call_data)
        except Exception as error:
            budget, window = DEFAULT_BUDGET, None
            self._events.report(SECTION, error)
            self._events.emit(Noted(SECTION, {"last_status": "error"}))
        api_key = str(getattr(model, "kwargs", {}).get("api_key") or "")
        name = self._name_of(agent, model, api_key)

        async def call(system_message: str, user_message: str, kwargs: dict[str, Any]) -> Any:
            request = UtilityRequest(
                model=name,
                api_key=api_key,
                system=system_message,
                message=user_message,
                is_history=is_first and isinstance(work, Job),
                budget=budget,
                window=window,
                send=lambda text: model.unified_call(
                    system_message=system_message, user_message=text, **kwargs
                ),
            )
            reply = await self._guard.call(request, work)
            if request.is_history and not str(reply[0] or "").strip():
                raise Unavailable(Outcome.REJECTED, "the model's reply was empty")
            return reply

        async def unified_call(*, system_message: str, user_message: str, **kwargs: Any) -> Any:
            async def ask(addition: str) -> str:
                return str((await call(system_message + addition, user_message, kwargs))[0])

            try:
                if is_first and isinstance(work, Job) and work.extractor:
                    return await work.extractor.extract(ask), ""
                return await call(system_message, user_message, kwargs)
            except Unavailable as failure:
                return _without_model(work, is_first, failure)

        call_data["model"] = _GuardedModel(model, unified_call)

    def _name_of(self, agent: a0.Agent, model: Any, api_key: str) -> str:
        """Two projects can use one model with different servers or keys, and only one of them be broken."""
        name = model_name(getattr(model, "model_name", "utility model"), getattr(model, "kwargs", {}))
        name += f" (key {sha256(api_key.encode()).hexdigest()[:4]})" if api_key else ""
        earlier, self._last_used[scope_of(agent)] = self._last_used.get(scope_of(agent), name), name
        if earlier not in self._last_used.values():
            self._chain.forget(earlier)  # The user has replaced it.
        return name

    def _window(self, agent: a0.Agent, model: Any, call_data: dict[str, Any]) -> int | None:
        length = getattr(getattr(model, "a0_model_conf", None), "ctx_length", 0)
        if (
            len(f"{call_data['system']}{call_data['message']}".encode(errors="replace")) * 10 <= length
            or not length
        ):
            return None  # It fits whatever the share is, and the host takes 35 ms to look that up.
        key = (scope_of(agent), model.model_name, length)
        share, read_at = self._input_shares.get(key, (0.0, -inf))
        if self._clock() - read_at > SHARE_KEPT_SECONDS:
            config = a0.module("plugins._model_config.helpers.model_config").get_utility_model_config(agent)
            share = float(config.get("ctx_input") or DEFAULT_INPUT_SHARE)
            self._input_shares[key] = (share, self._clock())
        return int(length * share)


def _without_model(work: Work, is_first: bool, failure: Unavailable) -> tuple[str, str]:
    if is_first and isinstance(work, Job):
        raise work.abort(failure)
    if is_first and work.first_reply is not None:
        return work.first_reply, ""
    raise failure  # The host's filter and consolidation each do without the answer.


def _budget(agent: a0.Agent, settings: Settings) -> int:
    if settings.history_clamp_max_chars_override:
        return int(settings.history_clamp_max_chars_override)
    host = a0.plugins()
    for name in FALLBACK_PLUGINS:
        if name in host.get_enabled_plugins(agent):
            try:
                limit = int(float(host.get_plugin_config(name, agent)["memory_memorize_max_chars"]))
            except (KeyError, TypeError, ValueError, OverflowError):
                continue  # Its settings are not ours to complain about.
            if limit > 0:
                return limit
    return DEFAULT_BUDGET


def _count_tokens(text: str) -> int:
    return int(a0.module("helpers.tokens").approximate_tokens(text))
