"""One store's embedder hangs. What do its turns cost, and those of a healthy store beside it?"""

import os
from statistics import median

from tests.harness import eventually

from .guards_turns import FACT, QUESTION, finish, healthy_turn, start
from .measure import print_table

BYSTANDER = "bystander"
STOCK_PATIENCE_SECONDS = 40


def outage(lend, repeats):
    with lend() as host:
        stock = _stock(_with_bystander(host, plugin=False), repeats)
    with lend() as host:
        plugin = _plugin(_with_bystander(host, plugin=True), repeats)
    rows = [(case, stock.get(case, ""), figure) for case, figure in plugin.items()]
    print_table("The embedder hangs", ("Case", "Stock", "Plugin"), *rows)


def _with_bystander(host, *, plugin):
    start(host, plugin=plugin)
    host.use_models(project=BYSTANDER, embedder="healthy")
    host.seed(FACT, project=BYSTANDER)
    healthy_turn(host, BYSTANDER)
    return host


def _healthy(host, count):
    """Seconds of turns on the default store, and on the bystander's."""
    pairs = [(healthy_turn(host).seconds, healthy_turn(host, BYSTANDER).seconds) for _ in range(count)]
    return [own for own, _ in pairs], [other for _, other in pairs]


def _send_and_hang(host):
    hanging = len(host.provider.hanging())
    pending = host.chat().send(QUESTION)
    eventually(lambda: len(host.provider.hanging()) > hanging)
    return pending


def _stock(host, repeats):
    """Each hung turn pins one of the host's threads, and with none left no turn ends. So they overlap."""
    own, other = map(median, _healthy(host, repeats(4)))
    host.provider.fail("embedding", "hang", model="http")
    all_threads_but_one = min(32, os.cpu_count() + 4) - 1
    turns = [pending.result() for pending in [_send_and_hang(host) for _ in range(all_threads_but_one)]]
    host.wait_for_memorize()
    last = _send_and_hang(host)
    try:
        seconds = host.chat(BYSTANDER).send(QUESTION).result(STOCK_PATIENCE_SECONDS).seconds
        bystander = f"{seconds:.1f} s, {seconds / other:.0f}x"
    except TimeoutError:
        bystander = f"no answer in {STOCK_PATIENCE_SECONDS} s, over {STOCK_PATIENCE_SECONDS / other:.0f}x"
    ending = "" if last.done else f"; turn {len(turns) + 1} had no answer in {STOCK_PATIENCE_SECONDS} s"
    return {
        "Healthy turn": f"{own:.2f} s",
        "Clean answers": f"{sum(turn.clean for turn in turns)} of {len(turns)}",
        "Slowest turn": f"{max(turn.seconds for turn in turns):.1f} s{ending}",
        "Healthy store meanwhile": bystander,
    }


def _plugin(host, repeats):
    own, other = _healthy(host, repeats(8))
    host.provider.fail("embedding", "hang", model="http")
    turns, paused, beside_a_wait, beside = [], [], [], []
    for _ in range(repeats(20)):
        if host.stats()["per_subdir_breaker"]["default"]["state"] == "open":
            chat = host.chat()
            turns.append(finish(chat, chat.say(QUESTION)))
            paused.append(turns[-1].seconds)
            beside.append(healthy_turn(host, BYSTANDER).seconds)
        else:
            pending = _send_and_hang(host)
            beside_a_wait += [healthy_turn(host, BYSTANDER).seconds for _ in range(2)]
            turns.append(pending.result())
            host.wait_for_memorize()
    stats, requests = host.stats(), len(host.provider.hanging())
    host.provider.heal()
    host.post("reset_breaker").raise_for_status()
    own_after, other_after = _healthy(host, repeats(8))
    own, other = median(own + own_after), median(other + other_after)

    def against(seconds, healthy):
        return f"{median(seconds):.2f} s, {median(seconds) / healthy:.2f}x ({len(seconds)} turns)"

    deadline = stats["config"]["recall_deadline_sec"]
    return {
        "Healthy turn": f"{own:.2f} s",
        "Clean answers": f"{sum(turn.clean for turn in turns)} of {len(turns)}",
        "Slowest turn": f"{max(turn.seconds for turn in turns):.2f} s, with a deadline of {deadline:g} s",
        "Turn with the breaker open": against(paused, own),
        "Requests left hanging": str(requests),
        "Healthy store meanwhile": against(beside + beside_a_wait, other),
        "The same, only while a turn waits": against(beside_a_wait, other),
    }
