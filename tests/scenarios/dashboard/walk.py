"""A random walk of faults, heals, holds, drills and buttons, with the verdict held against real chats."""

import random
from collections import Counter

from tests.harness import eventually

PROJECTS = (None, "shop")
FACT = "The staging database lives in Oslo."
PATIENT, IMPATIENT, SLOW_SECONDS = 30, 0.1, 0.15
SETTINGS = {"recall_deadline_sec": PATIENT, "rate_limiter_enabled": False}
FAULTS = (400, 401, 429, 500, "refuse")


class Walk:
    """A deadline is short only while the embedder is slower still, so a busy machine makes no recall late."""

    def __init__(self, host, seed):
        self.host, self.random = host, random.Random(seed)
        self.seen, self.breaches, self.steps, self.queues_met = Counter(), [], [], 0
        self.is_hanging, self.deadlines = False, dict.fromkeys(PROJECTS, PATIENT)
        host.start(settings=SETTINGS)
        for project in PROJECTS:
            host.seed(FACT, project=project)

    def run(self, steps):
        faults = (self.fault, self.slow, self.hang, self.hold, self.drill, self.slow_drill)
        moves = (*faults, self.override, self.reset, *[self.heal] * 4, *[self.press] * 7)
        for _ in range(steps):
            self.steps.append(self.random.choice(moves)())
            self.check()
        self.heal()  # A request that hangs would hold up the host's stop.
        return self.breaches

    def ask(self, action, **fields):
        return self.host.post("dashboard", {"action": action, **fields}).json()

    def fault(self):
        """Nothing can know of a fault until a call meets it, so one chat does."""
        self.heal()
        self.host.provider.fail("embedding", how := self.random.choice(FAULTS))
        self.works(self.random.choice(PROJECTS))
        return f"fault {how}"

    def slow(self):
        """Too slow for one project's own deadline, and fast enough for the global one and for writes."""
        self.clear_the_way()
        self.host.provider.fail("embedding", "slow", seconds=SLOW_SECONDS)
        self.set_deadline(IMPATIENT, "shop")
        self.works("shop")
        return "slow"

    def hang(self):
        self.clear_the_way()
        self.host.provider.fail("embedding", "hang")
        self.is_hanging = True
        for project in PROJECTS:
            self.set_deadline(IMPATIENT, project)
        self.works(self.random.choice(PROJECTS))
        return "hang"

    def override(self):
        """The project raises its deadline, which mends a slow embedder but none that hangs."""
        self.set_deadline(2 * IMPATIENT if self.is_hanging else PATIENT + 1, "shop")
        return "override"

    def heal(self):
        self.host.provider.heal()
        self.is_hanging = False
        for project in PROJECTS:
            self.set_deadline(PATIENT, project)
        return "heal"

    def clear_the_way(self):
        """Only a recall can meet slowness, and a hold, an open breaker or a drill would keep it back."""
        self.heal()
        self.ask("end_drill")
        self.ask("reset", backend="memory")

    def set_deadline(self, seconds, project):
        if self.deadlines[project] != seconds:
            self.deadlines[project] = seconds
            self.host.configure({"recall_deadline_sec": seconds}, project=project)

    def hold(self):
        self.ask("hold", backend="memory", scope=(scope := self.scope()))
        return f"hold {scope}"

    def reset(self):
        self.ask("reset", backend="memory", scope=(scope := self.scope()))
        return f"reset {scope}"

    def drill(self):
        self.ask("drill", backend="memory", fault="failing", seconds=900)
        return "drill"

    def slow_drill(self):
        """One chat misses its deadline. Those that follow have their own again, and are only delayed."""
        usual = self.deadlines["shop"]
        self.ask("drill", backend="memory", fault="slow", seconds=900, delay=SLOW_SECONDS)
        self.set_deadline(IMPATIENT, "shop")
        self.works("shop")
        self.set_deadline(usual, "shop")
        return "slow drill"

    def press(self):
        """Some of the open problems' first buttons, in any order."""
        problems = self.ask("overview")["problems"]
        chosen = self.random.sample(problems, self.random.choice([min(1, len(problems)), len(problems)]))
        for remedy in (problem["remedies"][0] for problem in chosen):
            if "route" in remedy:
                self.host.post(remedy["route"], remedy["body"])
        return f"press {[(problem['kind'], problem['scope']) for problem in chosen]}"

    def scope(self):
        return self.random.choice(["", "default", "projects/shop"])

    def works(self, project):
        """Whether a new chat recalls by meaning, and a new memory gets its vector."""
        before, number = self.host.stats(), self.random.getrandbits(40)
        chat = self.host.chat(project)
        turn = chat.say(f"Where is the staging database? {number}")
        chat.remove()
        self.host.seed(f"Note {number}.", project=project)
        after = self.host.stats()
        recalled = [stats["telemetry"]["counters"]["recall_succeeded"] for stats in (before, after)]
        stored = [stats["ledger"]["writes"].get("stored", 0) for stats in (before, after)]
        return turn.clean and FACT in turn.prompt and recalled[0] < recalled[1] and stored[0] < stored[1]

    def check(self):
        verdict = self.ask("overview")["verdict"]
        works = all([self.works(project) for project in PROJECTS])  # noqa: C419
        self.seen[verdict, works] += 1
        if verdict == "healthy" and not works:
            self.breaches.append(("Healthy, but a chat failed", self.steps[-6:]))
        if works and not self.host.stats()["drill"]:
            self.retry_queued_jobs()
            stats = eventually(self.settled)
            if stats["status"]["verdict"] != "healthy":
                self.breaches.append((stats["status"]["problems"], self.steps[-6:]))

    def retry_queued_jobs(self):
        """A conversation in the queue is something that waits, until a later reply in its store."""
        self.host.wait_for_memorize()
        if any((self.host.usr / "memory_hardening/memorize_queue").glob("*.json")):
            self.queues_met += 1
            for project in PROJECTS:
                self.works(project)
            self.host.wait_for_memorize()

    def settled(self):
        stats = self.host.stats()
        return not any(store["waiting_for_vectors"] for store in stats["stores"].values()) and stats
