_values = {}


def get_runtime(key, default=None):
    return _values.get(key, default)


def set_runtime(key, value):
    _values[key] = value


def remove_runtime(key):
    _values.pop(key, None)
