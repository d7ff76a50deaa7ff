"""How soon the dashboard is usable in the real host with 100,000 memories and 30 stores.

python -m benchmarks.ops_page
"""

import shutil
from contextlib import closing, contextmanager
from statistics import median
from time import perf_counter

from playwright.sync_api import sync_playwright

from benchmarks.ops_routes import fill
from benchmarks.store import inside
from tests.browser.conftest import FLAGS
from tests.browser.dashboard import Dashboard
from tests.harness import HostPool, eventually, real_installation

MEMORIES, STORES, ROUNDS = 100_000, 30, 5


async def load(name):
    from plugins._memory.helpers.memory import Memory

    await Memory.get_by_subdir(name, preload_knowledge=False)


def visit(board, times):
    """Each step lasts from the click until its content is in the page, by the browser's frames."""

    @contextmanager
    def timed(step, *selectors):
        started = perf_counter()
        yield
        shown = "all => all.every(one => document.querySelector(one)?.offsetParent)"
        board.page.wait_for_function(shown, arg=selectors)
        times.setdefault(step, []).append(perf_counter() - started)

    def click(locator):
        locator.dispatch_event("click")

    with timed("Verdict and settings", ".mh-verdict.mh-good", "#mh-card-master"):
        click(board.page.locator("#memory-hardening-entry"))
    with timed("Stores", f"[aria-label=Stores] > li:nth-of-type({STORES})"):
        click(board.root.locator("#mh-tab-stores"))
    with timed("History of the large store", "[aria-label=History] li"):
        click(board.root.get_by_label("Manage default"))
    with timed("Memories of the large store", "ul[aria-label=Memories] li"):
        click(board.root.locator("#mh-tab-memories"))
    board.close()


def main():
    with closing(HostPool(lean=False)) as pool, pool.lend(real_installation()) as host:
        host.start("off", settings={"index_gc_enabled": False})
        inside(host, "store_speed", "seed", MEMORIES)
        host.kill()
        shutil.rmtree(host.store_dir(), ignore_errors=True)
        host.store_dir("bench").rename(host.store_dir())
        host.boot().toggle(True)
        host.call(load, "default", timeout=600)
        host.call(fill, STORES - 1, timeout=600)
        eventually(lambda: not any(one["checkpoint_lag_sec"] for one in host.stats()["stores"].values()), 120)
        stores = host.stats()["stores"]
        assert (len(stores), stores["default"]["memories"]) == (STORES, MEMORIES)
        times = {}
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
            for _ in range(ROUNDS):  # Each in a new browser profile, with nothing cached.
                board = Dashboard(browser, host)
                board.page.locator("#memory-hardening-entry").wait_for(state="attached")
                board.page.wait_for_timeout(3000)  # The host's own page is still loading.
                visit(board, times)
                board.page.context.close()
    print("| Step | Median, s | Longest, s |\n|---|---|---|")
    for step, seconds in times.items():
        print(f"| {step} | {median(seconds):.2f} | {max(seconds):.2f} |")


if __name__ == "__main__":
    main()
