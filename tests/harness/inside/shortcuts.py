"""CPU savings that change no result. Tests take them; benchmarks do not."""

import copy
import functools
import importlib
import sys
import threading
import types


def take():
    remember_parsed_yaml()
    put_off_torch()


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

    parse = yaml.safe_load
    remembered = functools.cache(parse)
    yaml.safe_load = lambda text: copy.deepcopy(remembered(text)) if isinstance(text, str) else parse(text)
