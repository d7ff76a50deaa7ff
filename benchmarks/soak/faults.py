"""What goes wrong, and when. Each part has a thread and a seed of its own, so their faults overlap freely."""

import itertools
import threading
import time
from contextlib import ExitStack
from functools import partial

from . import inside

MODEL_FAULTS = ("hang", "slow", "refuse", 401, 429, 500)
NETWORK_FAULTS = ("cut", "lost replies", "hang", "500", "503 with Retry-After")
STORES = "*/.a0proj/memory*"
EVERYWHERE = f"@({STORES}|*/usr/memory_hardening*)"
# The paths, whether reads still work, and the share of calls that fail.
DISK_FAULTS = {
    "full everywhere": (EVERYWHERE, True, 1),
    "flaky everywhere": (EVERYWHERE, False, 1 / 7),
    "dead under the stores": (STORES, False, 1),
    "flaky under the stores": (STORES, False, 1 / 31),
}
FAULT_SECONDS = (2, 15)


class Faults:
    def __init__(self, rig, gap):
        """`gap` is the mean of the seconds between two faults of one part."""
        self._rig, self._gap = rig, gap
        self._switching_provider = threading.Lock()
        self._harms_stock = {part: threading.Lock() for part in ("embedder", "utility model", "disk")}

    def tracks(self, kills_end):
        """Functions of a random generator and the event that ends them."""
        hindsight = [*(partial(self._network, how) for how in NETWORK_FAULTS), self._kill_hindsight]
        host = [self._toggle, self._install, self._install]
        host += [partial(self._kill, kills_end)] * 3 if kills_end > time.time() else [self._install]
        return {
            "embedder": self._track([partial(self._model, "embedder", "embedding", f) for f in MODEL_FAULTS]),
            "utility": self._track(
                [partial(self._model, "utility model", "utility", f) for f in MODEL_FAULTS]
            ),
            "hindsight": self._track(hindsight),
            "disk": self._track([partial(self._disk, how) for how in DISK_FAULTS]),
            "host": self._track(host, pace=0.5),
        }

    def _track(self, deck, pace=1):
        def play(chance, done):
            # Dealt from a shuffled deck, so that a short run meets each kind too.
            for fault in itertools.chain.from_iterable(
                chance.sample(deck, len(deck)) for _ in itertools.count()
            ):
                if done.wait(chance.uniform(0, 2 * self._gap * pace)):
                    return
                fault(chance.uniform(*FAULT_SECONDS))

        return play

    def _last(self, seconds, how):
        time.sleep(seconds)
        if how == "hang":  # A turn that waits for the hang never ends, however fast the machine is.
            self._rig.outlast_open_turns()

    def _model(self, part, role, how, seconds):
        provider = self._rig.host.provider
        with self._harms_stock[part], self._rig.fault(part, str(how)):
            with self._switching_provider:
                provider.fail(role, how, seconds=6)
            self._last(seconds, how)
            with self._switching_provider:
                provider.heal(role)

    def _network(self, how, seconds):
        proxy = self._rig.proxy
        spoil = {
            "cut": proxy.cut,
            "lost replies": proxy.lose_reply,
            "hang": proxy.hang,
            "500": partial(proxy.answer, status=500),
            "503 with Retry-After": partial(proxy.answer, status=503, headers={"Retry-After": 3}),
        }
        with self._rig.fault("Hindsight", how):
            spoil[how]()
            self._last(seconds, how)
            proxy.heal()

    def _kill_hindsight(self, _):
        with self._rig.fault("Hindsight", "kill"):
            self._rig.server.kill()
            self._rig.server.start()

    def _disk(self, how, seconds):
        rig = self._rig
        rig.up.wait()
        with self._harms_stock["disk"], rig.fault("disk", how), rig.unless_killed():
            rig.host.call(inside.fail_disk, *DISK_FAULTS[how])
            time.sleep(seconds)
            rig.host.call(inside.fail_disk, "", False, 0)

    def _kill(self, until, _):
        rig = self._rig
        if time.time() > until:
            return
        with rig.fault("host", "kill") as fault:
            fault.memorizing, fault.in_ram = rig.memorizing(), rig.marks_in_ram()
            rig.up.clear()
            try:
                rig.host.kill()
                fault.queued = rig.queued_marks()
                rig.host.boot()
            finally:
                rig.up.set()

    def _toggle(self, seconds):
        """Stock runs meanwhile and has no guards, so its models and disk work until its jobs have ended."""
        rig = self._rig
        with ExitStack() as calm:
            for lock in self._harms_stock.values():
                calm.enter_context(lock)
            rig.stock_may_run = True
            with rig.fault("host", "toggle") as fault:
                fault.memorizing, fault.queued = rig.memorizing(), rig.queued_marks()
                rig.host.toggle(False)
                fault.queued |= rig.queued_marks()
                time.sleep(seconds / 2)
                rig.host.toggle(True)
            rig.outlast_open_turns()
            rig.outlast_memorize_jobs()
            rig.stock_may_run = False

    def _install(self, _):
        with self._rig.fault("host", "plugin install or removal"):
            if not self._rig.host.call(inside.install_or_remove_neighbour):
                raise RuntimeError("The host did not purge the plugin's modules")
