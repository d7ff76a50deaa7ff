"""A random walk of faults, heals, holds, drills and buttons, with the verdict held against real chats."""

import random
from collections import Counter

from tests.harness import eventually

PROJECTS = (None, "shop")
FACT = "The staging database lives in Oslo."
SETTINGS = {"recall_deadline_sec": 30, "rate_limiter_enabled": False}
FAULTS = (400, 401, 429, 500, "refuse")


class Walk:
    def __init__(self, host, seed):
        self.host, self.random = host, random.Random(seed)
        self.seen, self.breaches, self.steps = Counter(), [], []
        host.start(settings=SETTINGS)
        for project in PROJECTS:
            host.seed(FACT, project=project)

    def run(self, steps):
        moves = (self.fault, self.heal, self.heal, self.hold, self.drill, self.reset, *[self.press] * 4)
        for _ in range(steps):
            self.steps.append(self.random.choice(moves)())
            self.check()
        return self.breaches

    def ask(self, action, **fields):
        return self.host.post("dashboard", {"action": action, **fields}).json()

    def fault(self):
        """Nothing can know of a fault until a call meets it, so one chat does."""
        self.host.provider.heal()
        self.host.provider.fail("embedding", how := self.random.choice(FAULTS))
        self.works(self.random.choice(PROJECTS))
        return f"fault {how}"

    def heal(self):
        self.host.provider.heal()
        return "heal"

    def hold(self):
        self.ask("hold", backend="memory", scope=(scope := self.scope()))
        return f"hold {scope}"

    def reset(self):
        self.ask("reset", backend="memory", scope=(scope := self.scope()))
        return f"reset {scope}"

    def drill(self):
        self.ask("drill", backend="memory", fault="failing", seconds=900)
        return "drill"

    def press(self):
        """Some of the open problems' first buttons, in any order."""
        problems = self.ask("overview")["problems"]
        chosen = self.random.sample(problems, self.random.choice([min(1, len(problems)), len(problems)]))
        for remedy in (problem["remedies"][0] for problem in chosen):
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
        if works:
            stats = eventually(self.settled)
            if stats["status"]["verdict"] != "healthy":
                self.breaches.append((stats["status"]["problems"], self.steps[-6:]))

    def settled(self):
        stats = self.host.stats()
        return not any(store["waiting_for_vectors"] for store in stats["stores"].values()) and stats
