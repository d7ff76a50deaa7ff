"""The verdict and its buttons, in the real host's page."""

import re
import shutil
import sys
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from playwright.sync_api import expect

from tests.harness import eventually, tool
from tests.scenarios.guards.support import PATIENT
from tests.scenarios.ops.support import doctors_verdict
from tests.services.bank import unique
from tests.services.fixtures import hindsight_url, proxy, server  # noqa: F401
from tests.services.hindsight_server import free_port
from tests.services.local import SYSTEM_PYTHON, open_folder, processes_in, tiny_wheel
from tests.services.rig import plugin_settings, prefixed

FACT = "The staging database lives in Oslo."
QUESTION = "Where does the staging database live?"
ZONE = "Asia/Kathmandu"


def shows(board, verdict):
    """After a refresh that began later than this call, so that neither an old nor a later state passes."""
    board.page.evaluate("Alpine.store('mhPage').refresh()")
    assert board.verdict.text_content() == verdict, board.problems.all_text_contents()


def press_and_finish(board, button, within, action):
    """Returns with the answer, so that the next check cannot wait for an automatic retry."""
    with board.page.expect_response(
        lambda answer: f'"action":"{action}"' in (answer.request.post_data or "")
    ):
        board.press(button, within)


def recalls(host, project=None):
    before = host.stats()["telemetry"]["counters"]["recall_succeeded"]
    assert host.chat(project).say(QUESTION).clean
    return host.stats()["telemetry"]["counters"]["recall_succeeded"] > before


def test_the_verdict_follows_the_embedder(real_host, visit):
    host = real_host.start(settings=PATIENT)
    for project in (None, "shop"):
        host.seed(FACT, project=project)
    board = visit(host, timezone_id=ZONE)
    board.close()
    board.page.locator("#header-more").click()
    (entry := board.page.get_by_role("button", name="Memory health")).click()
    expect(entry).to_be_hidden()

    two_stores_fail_and_heal(host, board)
    every_text_is_refused(host, board)
    one_text_is_refused(host, board)
    a_retry_hangs(host, board)
    a_hold_outlasts_a_retry_and_ends_at_once(host, board)
    a_slow_drill_leaves_nothing(host, board)
    a_row_is_named_and_its_time_can_be_typed(host, board)
    host.toggle(False, project="shop")
    board.page.locator(".plugin-settings-toolbar select").first.select_option("shop")
    expect(board.verdict).to_have_text("Off here")


def two_stores_fail_and_heal(host, board):
    host.provider.fail("embedding", 401)
    assert not any(recalls(host, project) for project in (None, "shop", None))
    assert host.stats()["breaker"]["state"] == "open"
    host.provider.heal()
    shows(board, "Degraded")
    eventually(lambda: doctors_verdict(host) == "degraded")
    for store in ("projects/shop:", "default:"):
        press_and_finish(board, "Try again now", board.problems.filter(has_text=store), "retry")
        assert store not in str(host.stats()["status"]["problems"])
        expect(board.problems.filter(has_text=store)).to_have_count(0)
        expect(board.root.locator(".mh-work")).to_be_hidden()
    shows(board, "Healthy")
    assert recalls(host) and recalls(host, "shop")


def every_text_is_refused(host, board):
    host.provider.fail("embedding", 400)
    assert not recalls(host)
    shows(board, "Degraded")
    expect(board.problems).to_contain_text("refuses every text")
    host.provider.heal()
    press_and_finish(board, "Try again now", board.problems, "retry")
    shows(board, "Healthy")
    assert recalls(host)


def one_text_is_refused(host, board):
    host.provider.fail("embedding", 400, when=lambda request: "celadon" in request.text)
    [key] = host.seed("The glaze is celadon.")
    expect(board.verdict).to_have_text("Needs attention")
    expect(board.problems).to_contain_text([key])
    board.press("Show the memory")
    rows = board.root.get_by_role("list", name="Memories", exact=True).get_by_role("listitem")
    expect(rows).to_contain_text(["celadon"])
    expect(rows).to_have_count(1)
    board.press("Delete", rows)
    expect(board.verdict).to_have_text("Healthy")
    host.provider.heal()


def a_retry_hangs(host, board):
    host.provider.fail("embedding", 401)
    assert not recalls(host)
    host.provider.heal()
    host.provider.fail("embedding", "hang")
    shows(board, "Degraded")
    board.press("Try again now", board.problems)
    eventually(host.provider.hanging)
    shows(board, "Degraded")
    host.provider.heal()
    expect(board.verdict).to_have_text("Healthy")


def a_hold_outlasts_a_retry_and_ends_at_once(host, board):
    board.tab("Troubleshoot")
    row = board.root.get_by_role("list", name="Breakers").get_by_role("listitem").filter(has_text="default")
    board.press("Hold open", row)
    board.confirm("Hold open")
    expect(row).to_contain_text("held open")
    host.seed("The cat is called Miso.")
    board.press("Try again now", board.problems)
    board.expect_toast("held open, and stays so")
    assert not recalls(host)
    press_and_finish(board, "Reset", row, "reset")
    shows(board, "Healthy")
    assert host.stats()["stores"]["default"]["waiting_for_vectors"] == 0


def a_slow_drill_leaves_nothing(host, board):
    earlier = host.stats()["status"]["recent"]
    host.configure({"recall_deadline_sec": 0.5})
    board.root.get_by_role("combobox", name=re.compile("^Fault")).select_option("slow")
    board.press("Start the drill")
    expect(board.verdict).to_have_text("Degraded")
    assert not recalls(host)
    host.configure(PATIENT)
    press_and_finish(board, "End now", None, "end_drill")
    shows(board, "Healthy")
    expect(board.root.get_by_role("button", name="Start the drill")).to_be_visible()
    eventually(lambda: not host.stats()["watchdogs"] or host.stats()["telemetry"]["counters"]["recall_late"])
    shows(board, "Healthy")
    assert host.stats()["status"]["recent"] == earlier


def a_row_is_named_and_its_time_can_be_typed(host, board):
    assert host.chat().say("Note this.", tool("memory_save", text="The kiln is gas-fired.")).clean
    changes = host.post("stores", {"action": "history"}).json()["changes"]
    board.tab("Stores")
    board.press("Manage default")
    expect(board.root.get_by_role("list", name="History")).to_contain_text(f"change {changes[0]['id']} ·")
    expect(board.root.get_by_role("list", name="History")).to_contain_text(re.compile(r"chat “|Chat #\d"))
    expect(board.root.get_by_role("list", name="Stores")).not_to_contain_text("size0 B")
    typed = board.root.get_by_label("Restore to a time")

    shown = datetime.fromtimestamp(int(changes[0]["at"]), ZoneInfo(ZONE))
    typed.fill(f"{shown:%Y-%m-%dT%H:%M:%S}".removesuffix(":00"))
    board.press("Preview")
    expect(board.dialog).to_contain_text("That would change nothing")
    board.page.keyboard.press("Escape")
    typed.fill("2001-01-01T00:00")
    board.press("Preview")
    first = datetime.fromtimestamp(changes[-1]["at"], ZoneInfo(ZONE))
    board.expect_toast(f"{first:%-I:%M:%S}")

    board.press("Undo chat")
    board.confirm("Undo")
    expect(board.root.get_by_role("list", name="History")).to_contain_text(
        re.compile("undo of (chat “|Chat #)")
    )


def test_losses_migrations_and_the_local_server(real_host, visit, proxy):  # noqa: F811
    host, port = real_host, free_port()
    for allowed in (proxy.port, port):
        host.allow_port(allowed)
    host.allowed_programs |= {"python", "python3", Path(sys.executable).name}
    hindsight = plugin_settings(proxy.url, bank_scope="explicit", bank_id=unique(), recall_enabled=False)
    own = {"dashboard_enabled": False, "backup_enabled": False}
    host.start(settings=PATIENT | hindsight | own, env={"PIP_NO_INDEX": "1"})
    host.seed(*(f"Fact number {number}." for number in range(31)))
    host.seed(FACT, project="shop")
    damage(host)
    board = visit(host.restart())

    expect(board.verdict).to_have_text("Needs attention")
    expect(board.problems).to_contain_text("Memories may be lost")
    board.press("Dismiss", board.problems)
    expect(board.verdict).to_have_text("Healthy")
    migrations_fail_each_with_its_reason(host, board, proxy)
    with open_folder() as folder:
        try:
            the_local_server_stops_and_starts(host, board, folder, port)
            board.page.locator(".plugin-settings-scope-header-toggle .toggler").click()
            expect(board.verdict).to_have_text("Off")
        finally:
            host.toggle(False)
        eventually(lambda: not processes_in(folder))


def damage(host):
    host.kill()
    shutil.rmtree(host.store_dir() / ".hardening")
    (host.store_dir() / "index.pkl").write_bytes(b"torn")
    host.boot().chat().say(QUESTION)
    eventually(lambda: "store_lost" in (host.usr / "memory_hardening/status.json").read_text())


def migrations_fail_each_with_its_reason(host, board, proxy):  # noqa: F811
    _, bad = host.seed(FACT, "The glaze is celadon.")
    board.tab("Stores")
    stores = board.root.get_by_role("list", name="Stores").locator("> li")
    for store, text, status in (("default", b"The glaze", 422), ("projects/shop", b"staging", 401)):
        proxy.answer(text, {"detail": f"Said {status}."}, status=status)
        board.press(f"Manage {store}")
        board.press("Migrate to Hindsight")
        board.confirm("Migrate")
        expect(board.problems.filter(has_text=f"Store '{store}'")).to_contain_text(f"Said {status}")
    expect(board.problems.filter(has_text="Store 'default'")).to_contain_text(f"Memory {bad}")
    expect(board.verdict).to_have_text("Needs attention")
    expect(stores.filter(has_text="failed: 1 copied, 0 already there, 1 failed")).to_have_count(1)
    expect(stores.filter(has_text="failed: 0 copied")).to_have_count(1)


def the_local_server_stops_and_starts(host, board, folder, port):
    def state():
        return host.stats()["project_memory"]["local_server"]["state"]

    local = {"enabled": True, "port": port, "data_dir": str(folder / "data"), "python": SYSTEM_PYTHON}
    host.configure(
        prefixed(local_packages=[tiny_wheel(folder)], **{f"local_{k}": v for k, v in local.items()})
    )
    host.post("project_memory", {"action": "local_install"})
    eventually(lambda: state() == "running", timeout=120, every=0.25)
    board.tab("Features")
    board.press("Stop", board.card("hindsight_local"))
    eventually(lambda: state() == "stopped" and not processes_in(folder))
    board.press("Start", board.card("hindsight_local"))
    eventually(lambda: state() == "running" and processes_in(folder), timeout=120, every=0.25)
