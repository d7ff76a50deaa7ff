"""The turn that the guard benchmarks repeat: a new chat, one recall, one answer, nothing to memorize."""

FACT = "The staging database lives in Oslo."
QUESTION = "Where is the staging database?"
# Turns follow faster than people type, and a throttled recall would flatter the plugin.
UNTHROTTLED = {"rate_limiter_burst": 10**6}


def start(host, *, plugin, settings=None):
    host.start(plugin, settings=UNTHROTTLED | (settings or {}))
    host.seed(FACT, *(f"Note {number} is about topic{number}." for number in range(99)))
    for _ in range(2):
        healthy_turn(host)
    return host


def finish(chat, turn):
    chat.host.wait_for_memorize()
    chat.remove()
    return turn


def healthy_turn(host, project=None):
    chat = host.chat(project)
    return finish(chat, recalled(chat.say(QUESTION)))


def recalled(turn):
    if not (turn.clean and FACT in turn.prompt):
        raise RuntimeError(f"A turn that should be healthy was not: {turn}, {turn.log}")
    return turn
