from fnmatch import fnmatch

_areas = {}


def remember(area, key, compute):
    entries = _areas.setdefault(area, {})
    if key not in entries:
        entries[key] = compute()
    return entries[key]


def clear(pattern):
    for area in list(_areas):
        if fnmatch(area, pattern):
            _areas.pop(area, None)


def determine_cache_key(agent, *more):
    return (agent and agent.config.profile, agent and agent.context.get_data("project"), *more)
