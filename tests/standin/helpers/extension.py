import functools
import inspect
import sys

from helpers import cache, modules

_UNSET = object()


class Extension:
    def __init__(self, agent, **kwargs):
        self.agent = agent


def _get_extension_classes(extension_point, agent=None, **kwargs):
    from helpers import plugins

    def gather():
        by_file = {}
        for folder in plugins.search_paths(agent, "extensions", "python", extension_point):
            for cls in _classes_in(folder):
                by_file.setdefault(cls.__module__, cls)
        return [by_file[file] for file in sorted(by_file)]

    key = cache.determine_cache_key(agent, extension_point)
    return cache.remember("extension_classes(extensions)", key, gather)


def _classes_in(folder):
    def load():
        return [cls for file in sorted(folder.glob("*.py")) if (cls := modules.load_class(file, Extension))]

    return cache.remember("extension_folder_classes(extensions)", folder, load)


async def call_extensions_async(extension_point, agent=None, **kwargs):
    for cls in _get_extension_classes(extension_point, agent=agent, **kwargs):
        if inspect.isawaitable(result := cls(agent=agent).execute(**kwargs)):
            await result


def call_extensions_sync(extension_point, agent=None, **kwargs):
    for cls in _get_extension_classes(extension_point, agent=agent, **kwargs):
        if inspect.isawaitable(cls(agent=agent).execute(**kwargs)):
            raise ValueError(f"{cls.__name__} is async, and {extension_point} is not")


def extensible(function):
    """Give a function `start` and `end` points, which may change its arguments, result or exception."""
    point = "_functions/" + f"{function.__module__}.{function.__qualname__}".replace(".", "/")

    def begin(args, kwargs):
        agents = (
            value for value in (*args, *kwargs.values()) if isinstance(value, sys.modules["agent"].Agent)
        )
        return next(agents, None), {"args": args, "kwargs": kwargs, "result": _UNSET, "exception": None}

    def outcome(data):
        if data["exception"]:
            raise data["exception"]
        return data["result"]

    async def around_async(*args, **kwargs):
        agent, data = begin(args, kwargs)
        await call_extensions_async(f"{point}/start", agent, data=data)
        if outcome(data) is _UNSET:
            try:
                data["result"] = await function(*data["args"], **data["kwargs"])
            except Exception as error:
                data.update(result=None, exception=error)
        await call_extensions_async(f"{point}/end", agent, data=data)
        return outcome(data)

    def around(*args, **kwargs):
        agent, data = begin(args, kwargs)
        call_extensions_sync(f"{point}/start", agent, data=data)
        if outcome(data) is _UNSET:
            try:
                data["result"] = function(*data["args"], **data["kwargs"])
            except Exception as error:
                data.update(result=None, exception=error)
        call_extensions_sync(f"{point}/end", agent, data=data)
        return outcome(data)

    return functools.wraps(function)(around_async if inspect.iscoroutinefunction(function) else around)
