"""How soon the dashboard is usable in the real host with 100,000 memories and 30 stores.

python -m benchmarks.ops_page
"""

import shutil
from contextlib import closing
from statistics import median

from playwright.sync_api import sync_playwright

from benchmarks.ops_routes import fill
from benchmarks.store import inside
from tests.browser.conftest import FLAGS, chromium
from tests.browser.dashboard import Dashboard
from tests.harness import HostPool, eventually, real_installation

MEMORIES, STORES, ROUNDS = 100_000, 30, 5
MENU, MENU_TO_CLICK_MS = "#header-more", 500
# Seconds until the frame after the one in which all of the content is laid out.
CLICK_AND_WAIT = """async ([target, selectors]) => {
    const started = performance.now();
    document.querySelector(target).click();
    do await new Promise(requestAnimationFrame);
    while (!selectors.every((one) => document.querySelector(one)?.offsetParent));
    await new Promise(requestAnimationFrame);
    return (performance.now() - started) / 1000;
}"""


async def load(name):
    from plugins._memory.helpers.memory import Memory

    await Memory.get_by_subdir(name, preload_knowledge=False)


def visit(board, times):
    def timed(step, target, *selectors):
        times.setdefault(step, []).append(board.page.evaluate(CLICK_AND_WAIT, [target, selectors]))

    board.page.locator(MENU).dispatch_event("click")
    board.page.wait_for_timeout(MENU_TO_CLICK_MS)
    timed("Verdict and settings", "#memory-hardening-entry", ".mh-good.mh-verdict", "#mh-recall_deadline_sec")
    timed("Stores", "#mh-tab-stores", f"[aria-label=Stores] > li:nth-of-type({STORES})")
    timed("History of the large store", "[aria-label='Manage default']", "[aria-label=History] li")
    timed("Memories of the large store", "#mh-tab-memories", "ul[aria-label=Memories] li")
    board.close()


def start_large(host):
    host.start("off", settings={"index_gc_enabled": False, "backup_enabled": False})
    inside(host, "store_speed", "seed", MEMORIES)
    host.kill()
    shutil.rmtree(host.store_dir(), ignore_errors=True)
    host.store_dir("bench").rename(host.store_dir())
    inside(host.boot(), "store_kit", "use_instant_model")  # The one that made those vectors.
    host.toggle(True)
    host.call(load, "default", timeout=600)
    host.call(fill, STORES - 1, timeout=600)
    eventually(
        lambda: not any(one["checkpoint_lag_sec"] for one in host.stats()["stores"].values()), timeout=120
    )
    stats = host.stats()
    assert (len(stats["stores"]), stats["stores"]["default"]["memories"]) == (STORES, MEMORIES)
    assert stats["status"]["verdict"] == "healthy", stats["status"]["problems"]


def measure(browser, host, rounds):
    times = {}
    for _ in range(rounds):  # Each in a new browser profile, with nothing cached.
        board = Dashboard(browser, host)
        board.page.locator("#memory-hardening-entry").wait_for(state="attached")
        board.page.wait_for_timeout(3000)  # The host's own page is still loading.
        for opening in ("first", "again"):
            visit(board, times.setdefault(opening, {}))
        board.page.context.close()
    print("| Step | First opening, s | Longest | Later ones, s | Longest |\n|---|---|---|---|---|")
    for step in times["first"]:
        cells = (f"{pick(each[step]):.2f}" for each in times.values() for pick in (median, max))
        print(f"| {step} | {' | '.join(cells)} |")


def main():
    with closing(HostPool(lean=False)) as pool, pool.lend(real_installation()) as host:
        start_large(host)
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=chromium(), args=FLAGS)
            measure(browser, host, ROUNDS)


if __name__ == "__main__":
    main()
