import importlib.util
import inspect
import sys


def load_file(path):
    """Run a file as a module that stays out of `sys.modules`."""
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def load_class(path, base):
    """The alphabetically last subclass in the file, whether defined or imported there."""
    classes = [cls for _, cls in inspect.getmembers(load_file(path), inspect.isclass)]
    return next((cls for cls in reversed(classes) if issubclass(cls, base) and cls is not base), None)


def purge_namespace(namespace):
    for name in list(sys.modules):
        if f"{name}.".startswith(f"{namespace}."):
            sys.modules.pop(name, None)
    importlib.invalidate_caches()
