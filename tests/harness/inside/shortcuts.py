"""CPU savings that change no result. Tests take them; benchmarks do not."""

import copy
import functools
import importlib
import importlib.util
import sys
import threading
import types


def take():
    remember_parsed_yaml()
    put_off_torch()
    watch_only_changes()
    take_vectors_as_they_are()


def import_plugin():
    """Its modules, kept out of `sys.modules` for the runs that have the same files installed."""
    importlib.import_module("usr.plugins.memory_hardening.helpers.app.plugin")
    return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] == "usr"}


def put_off_torch():
    """Importing it takes half of the host's start, and only the local models need it."""

    def load_model(kind, /, *arguments, **options):
        with lock:
            for name, stand_in in stand_ins.items():
                if sys.modules.get(name) is stand_in:
                    del sys.modules[name]
            library = importlib.import_module("sentence_transformers")
        return getattr(library, kind)(*arguments, **options)

    lock = threading.Lock()
    stand_ins = {name: types.ModuleType(name) for name in ("sentence_transformers", "transformers")}
    for kind in ("SentenceTransformer", "CrossEncoder"):
        setattr(stand_ins["sentence_transformers"], kind, functools.partial(load_model, kind))
    sys.modules.update(stand_ins)


def remember_parsed_yaml():
    """The host parses the same few YAML files dozens of times in a turn."""
    import yaml

    parse = functools.partial(yaml.load, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    remembered = functools.cache(parse)
    yaml.safe_load = lambda text: copy.deepcopy(remembered(text)) if isinstance(text, str) else parse(text)


def watch_only_changes():
    """The host is told of every file that is opened or closed, and drops those events."""
    if sys.platform == "linux" and importlib.util.find_spec("watchdog"):
        from watchdog.observers import inotify_c

        kinds = inotify_c.InotifyConstants
        inotify_c.WATCHDOG_ALL_EVENTS &= ~(kinds.IN_OPEN | kinds.IN_CLOSE_NOWRITE | kinds.IN_CLOSE_WRITE)


def take_vectors_as_they_are():
    """OpenAI's client looks up the type of each number in a vector, and changes none."""
    if importlib.util.find_spec("openai"):
        from openai import _models

        def construct_type(*, value, **options):
            is_vector = isinstance(value, list) and all(type(item) is float for item in value)
            return value if is_vector else construct(value=value, **options)

        construct, _models.construct_type = _models.construct_type, construct_type
