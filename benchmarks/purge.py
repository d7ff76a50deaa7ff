"""A random walk of saves, forgets, maskings, restores and purges in the real host, held to its files."""

import argparse
import random
import time
from collections import Counter
from contextlib import closing, suppress
from datetime import UTC, datetime

from benchmarks.measure import print_table
from tests.harness import HostPool, eventually, real_installation, tool

PLACES = ("cellar", "attic", "garage", "shed", "office", "boat", "van", "barn")


class Walk:
    """Each public method is a step, made as a user or the agent would make it."""

    def __init__(self, host, seed):
        self._host, self._rng, self._began = host, random.Random(seed), time.time()
        self._moments, self._passwords, self._purged = [], {}, set()
        self.figures, self.named, self.faults = Counter(), Counter(), []

    def run(self, steps):
        rare = [self.mask, self.pin, self.snapshot, self.restore_snapshot, self.fail_a_job, self.restore]
        common = [self.save, self.edit, self.forget, self.undo, self.purge]
        for step in [self.save, self.snapshot, *self._rng.choices([*rare, *common * 2, self.save], k=steps)]:
            step()
            self._host.wait_for_memorize()
            self._host.provider.heal()
            self._host.provider.forget_requests()
            self._moments.append(datetime.now(UTC).isoformat())
            self.figures[step.__name__] += 1
            self.faults += [
                f"{step.__name__} revived {text}" for text in self._purged & {*self._live().values()}
            ]

    def save(self):
        self._agent("memory_save", text=self._fact())

    def edit(self):
        if key := self._any_id():
            self._ask("memories", "edit", id=key, text=self._fact())

    def forget(self):
        if key := self._any_id():
            self._agent("memory_forget", query=self._live()[key])

    def pin(self):
        if key := self._any_id():
            self._agent("memory_manage", action="pin", id=key)

    def fail_a_job(self):
        self._host.provider.fail("utility", 401)
        self._agent("memory_save", text=self._fact())

    def undo(self):
        changes = [one["id"] for one in self._ask("stores", "history")["changes"] if one["undoable"]]
        self._ask("stores", "undo", change=self._rng.choice(changes[:8]))

    def restore(self):
        self._ask("stores", "restore", time=self._rng.choice(self._moments))

    def snapshot(self):
        self._ask("backups", "backup")

    def restore_snapshot(self):
        self._ask("backups", "restore")

    def mask(self):
        """The passwords become secrets only now, so they were stored as they are."""
        before, lines = self._live(), (f"{name}={value}\n" for name, value in self._passwords.items())
        self._host.write("usr/secrets.env", "".join(lines))
        self.figures["masked"] += self._ask("secret_scan", "clean")["stores"]["default"]["count"]
        if (last := self._ask("stores", "history", limit=1)["changes"][0])["note"] == "secrets masked":
            self._ask("stores", "undo", change=last["id"])
        self._ask("stores", "restore", time=self._moments[-1])
        if (after := self._live()).keys() != before.keys() or "open-sesame" in str(after):
            self.faults.append(f"masking turned {before} into {after}")

    def purge(self):
        changes = self._ask("stores", "history")["changes"]
        if not (ids := [one["id"] for change in changes for one in (*change["added"], *change["removed"])]):
            return
        ids = [self._rng.choice(ids)]
        held = self._ask("dashboard", "held", store="default", ids=ids)
        answer = self._ask("stores", "purge", ids=ids)
        self.named.update(holder["kind"] for holder in answer["holders"])
        self._purged |= (texts := {*held["live"]["texts"], *held["earlier"]["texts"]})
        self.figures["texts"] += len(texts)
        for path, content in self._written():
            if str(path) not in answer["copies"] and any(text.encode() in content for text in texts):
                self.faults.append(f"{path} holds one of {texts}, and was not named")

    def _fact(self):
        """One in three has a new password. The others come again and again."""
        fact = f"The user keeps a spare key in the {self._rng.choice(PLACES)}"
        if self._rng.random() < 1 / 3:
            name = f"KEY_{len(self._passwords)}"
            self._passwords[name] = f"open-sesame-{len(self._passwords)}-now"
            fact += f" behind {self._passwords[name]}"
        self._purged.discard(fact := f"{fact}.")
        return fact

    def _agent(self, name, **arguments):
        chat = self._host.chat()
        if not chat.say(
            f"Please see to this: {next(iter(arguments.values()))}", tool(name, **arguments)
        ).clean:
            self.faults.append(f"{name} ended its turn")
        self._host.wait_for_memorize()
        if self._rng.random() < 0.7:
            chat.remove()

    def _ask(self, route, action, **fields):
        if not (answer := self._host.post(route, {"action": action, **fields}).json())["ok"]:
            raise RuntimeError(f"{action}: {answer['error']}")
        return answer

    def _live(self):
        return {one["id"]: one["text"] for one in self._ask("memories", "list", limit=500)["memories"]}

    def _any_id(self):
        return self._rng.choice(list(self._live()) or [None])

    def _written(self):
        for path in self._host.root.rglob("*"):
            with suppress(FileNotFoundError):  # The host is at work, and renames files.
                if path.is_file() and path.stat().st_mtime >= self._began:
                    yield path, path.read_bytes()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with closing(HostPool()) as pool, pool.lend(real_installation()) as host:
        host.start(embedder="local")
        eventually(lambda: not host.tasks("Background"), timeout=300)
        (walk := Walk(host, options.seed)).run(options.steps)
    rows = {**walk.figures, **{f"named: {kind}": count for kind, count in walk.named.items()}}
    print_table("Purges", ("", "Count"), *((name, str(count)) for name, count in rows.items()))
    print(f"\nFaults: {len(walk.faults)}", *walk.faults, sep="\n")
    raise SystemExit(bool(walk.faults))


if __name__ == "__main__":
    main()
