"""The store against a plain dictionary, under a seeded mix of everything that can happen to it."""

import random

import pytest

from tests.unit.store.world import HARMS, NEW, OLD, record, texts

KEYS = [f"id{number}" for number in range(12)]


class Run:
    def __init__(self, world, seed):
        self.world, self.rng = world, random.Random(seed)
        self.path, self.model = world.path, OLD
        self.store, self.expected = world.open(), {}
        self.past = []

    def some(self):
        keys = self.rng.sample(KEYS, self.rng.randint(0, 4))
        cut = self.rng.randint(0, len(keys))
        return {key: f"Text {self.rng.random()}" for key in keys[:cut]}, keys[cut:]

    def expect(self, add, remove):
        self.expected = {key: text for key, text in self.expected.items() if key not in remove} | add

    def reopen(self, path):
        self.path, self.store = path, self.world.open(path, self.model)

    def write(self):
        add, remove = self.some()
        change = self.world.put(self.store, add, remove)
        assert set(change.removed) == self.expected.keys() & {*add, *remove}
        self.expect(add, remove)

    def write_in_an_outage(self):
        add, remove = self.some()
        self.store.commit([record(key, text) for key, text in add.items()], remove)
        self.expect(add, remove)

    def write_and_undo(self):
        if change := self.world.put(self.store, *self.some()).id:
            self.store.undo(change)

    def restore(self):
        if self.past:
            moment, self.expected = self.rng.choice(self.past)
            self.store.restore(moment)

    def purge(self):
        key = self.rng.choice(KEYS)
        self.store.purge([key])
        self.expect({}, [key])
        self.past = [(at, {k: text for k, text in state.items() if k != key}) for at, state in self.past]

    def checkpoint(self):
        self.store.checkpoint()
        assert self.world.stock(self.world.image(self.path), self.model).verified() == self.expected

    def embed_a_batch(self):
        self.store._sessions.backfill.step()

    def search(self):
        assert self.world.verified(self.store) == self.expected

    def evict(self):
        self.store._sessions.unload()

    def kill(self):
        image = self.world.image(self.path)
        self.store.close()
        self.reopen(image)

    def change_model(self):
        self.model = NEW if self.model == OLD else OLD
        self.store.open(self.model, self.world.embedders)

    def run_stock(self):
        self.store.close()
        add, remove = self.some()
        add |= {"stock": f"Text {self.rng.random()}"}
        self.world.stock(self.path, self.model).put(add, remove)
        self.expect(add, remove)
        self.reopen(self.path)

    def damage(self):
        self.store.close()
        name = self.rng.choice(["index.faiss", "index.pkl", "index.faiss.sha256", ".hardening/ledger.db"])
        HARMS[self.rng.choice(list(HARMS))](self.path / name)
        self.past = [] if "ledger" in name else self.past
        self.reopen(self.path)


STEPS = [Run.write] * 4 + [step for name, step in vars(Run).items() if callable(step)][4:]


@pytest.mark.parametrize("seed", range(8))
def test_the_store_behaves_like_a_dictionary(world, seed):
    run = Run(world, seed)
    for _ in range(70):
        world.clock.now += 1
        step = run.rng.choice(STEPS)
        step(run)
        assert texts(run.store) == run.expected, step.__name__
        run.past.append((world.now(), run.expected))
    run.search()
    run.checkpoint()
