"""A purge against every byte under an Agent Zero's folder."""

import json
import random
from contextlib import closing, nullcontext, suppress
from types import SimpleNamespace

import pytest

from helpers.core.origin import caused_by
from helpers.core.traces import Traces
from helpers.hindsight.banks import Target
from helpers.hindsight.database import FILE_NAME, open_database
from helpers.hindsight.outbox import restore as outbox_restore
from helpers.hindsight.outbox.queue import Item, Outbox
from helpers.hindsight.project.handoff import Handoffs
from helpers.hindsight.workspace import Workspace
from helpers.purge import run
from helpers.purge.data import Site
from helpers.store import embedding_cache
from helpers.store.backup import restore as snapshot
from helpers.store.backup.take import take
from helpers.store.errors import StoreError
from helpers.store.folder import Folder
from helpers.store.listing import store_paths
from helpers.store.repair import archive
from helpers.store.store import Store
from helpers.write.forgotten import Forgotten
from helpers.write.retry_queue import QueuedJob, RetryQueue
from tests.unit.fakes import settings
from tests.unit.store.test_history import expire
from tests.unit.store.world import DAY, OLD, World, flip, record, texts

SECRET, MASK = "correct-horse-battery", "§§secret(VAULT)"
X = "The locker code is QX4471."


class Rig:
    def __init__(self, root):
        self.world, folder = World(root), root / "usr/memory_hardening"
        world = self.world
        self.store = world.open()
        self.queue = RetryQueue(folder / "memorize_queue", world.clock, world.events)
        forgotten = Forgotten(folder / "forgotten.json", world.events)
        self.site = Site(root, self.queue, forgotten, lambda *_: Workspace(settings(hindsight_enabled=False)))
        self.database = open_database(folder, world.events)
        self.outbox = Outbox(self.database, world.now, lambda: 2**30)
        Handoffs(SimpleNamespace(parts=SimpleNamespace(database=self.database)))

    def save(self, key, text):
        embedding_cache.put(self.world.policy.embedding_cache_dir, OLD, text, [0.0])
        return self.world.put(self.store, {key: text}).id

    def converse(self, text, chat="chat"):
        """A turn that waits in the retry queue and the outbox, with its handoff. Returns the turn's item."""
        target, name = Target("server", "bank"), f"handoff-{chat}"
        job = QueuedJob(scope="default", kind="fragments", chat=chat, history=f"user: {text}\nai: Noted.")
        self.queue.finish(self.queue.put(job, {}, 100), succeeded=False)
        with self.database:
            row = (name, "place", chat, 0, json.dumps([text]), "Noted.")
            self.database.execute("INSERT OR REPLACE INTO handoffs VALUES (?, ?, ?, ?, ?, ?)", row)
        draft = Item("handoff", chat, {"content": f"Request: {text}", "document_id": name})
        self.outbox.add(target, [draft], writer=name, hold=60)
        return self.outbox.add(
            target, [Item("turn", chat, {"content": f"User: {text}\n\nAssistant: Noted."})]
        )

    def save_chat(self, text, chat):
        (folder := self.site.usr / "chats" / chat).mkdir(parents=True, exist_ok=True)
        (folder / "chat.json").write_text(json.dumps({"history": json.dumps([text])}))

    def save_elsewhere(self, text):
        with closing(Store("other", self.site.usr / "memory/other", self.world.env)) as other:
            other.commit([record("elsewhere", text)])

    def purge(self, *ids, containing=""):
        return run.purge(self.store, self.site, ids, containing)[1]

    def mask(self, spared=()):
        return run.mask(self.store, self.site, {"VAULT": SECRET}, spared=spared)[1]

    def back_up(self):
        stores, env = store_paths(self.site.usr / "memory", self.site.usr / "projects"), self.world.env
        taken = take(env.policy().backup_dir, stores, self.site.data_dir / FILE_NAME, env, 2**30)
        assert not taken.manifest.errors

    def restore_snapshot(self):
        source = snapshot.choose(self.world.policy.backup_dir)
        [done] = snapshot.restore(
            source, "default", self.site.usr, lambda _: nullcontext(self.store), preview=False
        )
        assert not done.error

    def holding(self, text):
        files = (path for path in self.world.root.rglob("*") if path.is_file() and path.name[-4:] != "-shm")
        return {str(path) for path in files if text.encode() in path.read_bytes()}

    def close(self):
        self.database.close()
        self.world.close()


@pytest.fixture
def rig(tmp_path):
    with closing(Rig(tmp_path)) as rig:
        yield rig


def names(holders, kind):
    return [holder.name for holder in holders if holder.kind == kind]


def named(holders):
    return {path for holder in holders for path in holder.files}


@pytest.mark.parametrize("seed", range(3))
def test_a_purged_text_is_in_no_file_that_the_answer_did_not_name(rig, seed):
    rng, world, store = random.Random(seed), rig.world, rig.store
    # Each text is known by its mark, which no encoding alters. One in four spans several of SQLite's pages.
    pool = {
        f"mark{number}x": f'Fact mark{number}x says "ø"'
        + f" {SECRET}" * (number % 2)
        + f" on {number}" * 2500 * (number > 5)
        for number in range(8)
    }
    changes, moments, purged = [], [], set()

    def say():
        purged.discard(mark := rng.choice(list(pool)))
        return pool[mark]

    def save():
        changes.append(rig.save(f"id{len(changes)}", say()))

    def edit():
        if keys := sorted(texts(store)):
            changes.append(rig.save(rng.choice(keys), say()))

    def forget():
        if keys := sorted(texts(store)):
            changes.append(world.put(store, {}, [rng.choice(keys)]).id)

    def undo():
        with suppress(StoreError):
            store.undo(rng.choice(changes))

    def restore():
        store.restore(rng.choice(moments))

    def mask():
        before = texts(store)
        rig.mask()
        assert texts(store) == {key: text.replace(SECRET, MASK) for key, text in before.items()}
        assert not [path for path in rig.holding(SECRET) if path.startswith(str(world.path))]
        rig.restore_snapshot()
        assert SECRET not in str(texts(store)) and before.keys() <= texts(store).keys()

    def damage():
        store.close()
        flip(world.path / "index.faiss")
        store.load()

    def elsewhere():
        rng.choice([rig.converse, rig.converse, rig.save_elsewhere, lambda text: rig.save_chat(text, "a")])(
            say()
        )

    def purge():
        if not (held := [found for found, _ in store.everything_held()]):
            return
        key, before = rng.choice(held).id, texts(store)
        gone = {found.text for found in held if found.id == key}
        answer = named(rig.purge(key))
        assert texts(store) == {other: text for other, text in before.items() if text not in gone}
        for text in gone:
            # The masked and the unmasked form of a fact are two texts, which differ in their first words.
            start = text[:60]
            forms = (
                start,
                json.dumps(start)[1:-1],
                json.dumps(json.dumps(start))[3:-3],
                json.dumps(start, ensure_ascii=False)[1:-1],
            )
            assert set().union(*map(rig.holding, forms)) <= answer
            assert not embedding_cache.get(world.policy.embedding_cache_dir, OLD, text, 1)
        assert not [path for path in answer if "queue" in path or "hindsight" in path or "/default/" in path]
        purged.update(mark for mark in pool if pool[mark] in gone and SECRET not in pool[mark])

    steps = [save, edit, forget, undo, restore, mask, damage, elsewhere, purge, rig.back_up]
    save()
    rig.back_up()
    for _ in range(45):
        moments.append(world.now())
        world.clock.now += 1
        rng.choice([*steps, save, elsewhere, purge, rig.restore_snapshot])()
        assert not [mark for mark in purged if any(mark in text for text in texts(store).values())]


def test_a_text_that_was_saved_twice_is_gone_under_both_ids(rig):
    rig.save("first", X)
    forget = rig.world.put(rig.store, {}, ["first"]).id
    rig.save("second", X)
    rig.save("merged", f"{X} The gym opens at six.")
    rig.converse(f"By the way, {X.lower()} Any news?")
    rig.save_chat(f"Remember that t{X[1:-1]}!", "told")
    rig.site.dropped.add("default", "told", 0, f"Hello! {X}", "a greeting")
    rig.save_elsewhere(X)

    holders = {(holder.kind, holder.name) for holder in rig.purge("second")}

    assert holders >= {("memory", "merged"), ("chat", "told"), ("store", "other")}
    assert rig.store.undo(forget).restored == [] and list(texts(rig.store)) == ["merged"]
    assert rig.queue.claim("default", "fragments")[1].history.startswith(
        "user: By the way, [purged]. Any news?"
    )
    assert not rig.site.dropped.newest_first()
    assert rig.site.forgotten.covers(X, "default", "told", 0, X)
    assert not [path for path in rig.holding("QX4471") if "memory_hardening" in path]


@pytest.mark.parametrize(
    ("fact", "said"),
    [
        ("User is allergic to zorblat.", "I am allergic to zorblat"),
        ("The user is allergic to zorblat.", "i\u2019m allergic to zorblat!"),
        ("User's dog is called zorblat", "my dog is called zorblat"),
        ("User often watches zorblat with his son.", "I often watch zorblat with my son"),
        ("User studies zorblat", "I study zorblat"),
        ("User doesn't like zorblat", "I don't like zorblat"),
    ],
)
def test_a_fact_is_traced_as_the_user_said_it(rig, fact, said):
    rig.save("key", fact)
    rig.converse(said)
    rig.save_chat(said, "told")
    assert named(rig.purge("key")) == rig.holding("zorblat") == {str(rig.site.usr / "chats/told/chat.json")}


def test_what_is_true_of_someone_else_is_not_wiped(rig):
    others = {"bob": "Bob is allergic to zorblat.", "eve": 'Eve said: "I am allergic to zorblat".'}
    rig.world.put(rig.store, {"key": "User is allergic to zorblat.", **others})
    rig.back_up()
    rig.world.put(rig.store, {}, list(others))
    rig.converse(others["bob"])

    rig.purge("key")

    assert {found.id: found.text for found, _ in rig.store.everything_held()} == others
    assert others["bob"] in rig.queue.claim("default", "fragments")[1].history
    rig.restore_snapshot()
    assert texts(rig.store) == others


@pytest.mark.parametrize("days", [0, 31])
def test_the_chat_that_a_memory_came_from_is_named_whatever_its_words(rig, days):
    with caused_by("memorize", "told"):
        rig.save("key", "User is allergic to zorblat.")
    rig.world.clock.now += days * DAY
    rig.save("later", X)
    expire(rig.store)
    for chat in ("told", "other"):
        rig.save_chat("Zorblat gives me a rash", chat)
    assert names(rig.purge("key"), "chat") == ["told"]


@pytest.mark.parametrize(
    "said", ["The Locker code is QX4471.", "The locker code is **QX4471**.", "THE LOCKER\ncode is: “qx4471”"]
)
def test_a_chat_is_named_whatever_its_case_and_markup(rig, said):
    rig.save("key", X)
    rig.save_chat("Other words. " * 1259 + said, "told")
    assert names(rig.purge("key"), "chat") == ["told"]


def test_another_store_is_named_whatever_its_case_and_emphasis(rig):
    rig.save("key", X)
    rig.save_elsewhere("The Locker code is **QX4471**")
    assert names(rig.purge("key"), "store") == ["other"]


def test_a_purge_looks_in_metadata_but_not_in_its_bookkeeping(rig):
    rig.world.put(rig.store, {"gym": "Gym locker"}, notes="code is 4471")
    rig.back_up()
    rig.world.put(rig.store, {"twin": "Gym locker"}, hash="4471", owner="ab4471cd")
    rig.world.put(rig.store, {"joined": "Pool locker"}, notes=["code-4471"])

    holders = rig.purge(containing="4471")

    assert set(texts(rig.store)) == {"twin", "joined"} and not rig.holding("code is 4471")
    assert names(holders, "memory") == ["joined"]
    rig.purge(containing="main")
    assert len(rig.store) == 2


@pytest.mark.parametrize(
    ("stored", "secret"),
    [
        (f"The vault opens with {SECRET}.", SECRET),
        ("Was [redacted], now the password is hunter22.", "hunter22"),
    ],
)
def test_masking_traces_the_secret_in_any_sentence(rig, stored, secret):
    rig.save("key", stored)
    rig.save("plain", 'password="postgres"')
    rig.converse(f"my pw: {secret} for postgres")
    rig.save_chat(f"my pw: {secret}", "told")

    assert named(rig.mask()) == rig.holding(secret) == {str(rig.site.usr / "chats/told/chat.json")}
    assert "my pw: [purged] for postgres" in rig.queue.claim("default", "fragments")[1].history


def test_a_memory_that_only_used_to_hold_the_text_survives_going_back(rig):
    rig.save("key", X)
    before = rig.world.now()
    edit = rig.save("key", "The locker has a key now.")
    rig.purge(containing="QX4471")

    rig.store.undo(edit)
    rig.store.restore(before)
    assert texts(rig.store) == {"key": "The locker has a key now."} and not rig.holding("QX4471")


def test_masked_memories_stay_through_undo_and_restore(rig):
    for key in ("live", "deleted", "left"):
        rig.save(key, f"{key}: {SECRET}")
    before = rig.world.now()
    rig.world.put(rig.store, {}, ["deleted"])
    rig.mask(spared=["left"])

    assert rig.store.undo(rig.store.history(1)[0].id).change is None
    rig.store.restore(before)
    assert rig.world.verified(rig.store) == {
        "live": f"live: {MASK}",
        "deleted": f"deleted: {MASK}",
        "left": f"left: {SECRET}",
    }


def test_a_snapshot_is_masked_in_its_metadata_and_in_what_was_deleted_since(rig):
    rig.world.put(rig.store, {"hinted": "The vault is in the cellar."}, hints=[SECRET])
    rig.save("deleted", f"deleted: {SECRET}")
    rig.back_up()
    rig.world.put(rig.store, {}, ["deleted"])
    rig.save_chat(f"My hint is {SECRET}", "told")

    assert named(rig.mask()) == rig.holding(SECRET) == {str(rig.site.usr / "chats/told/chat.json")}
    rig.restore_snapshot()
    assert texts(rig.store)["deleted"] == f"deleted: {MASK}"
    assert rig.store.get(["hinted"])[0].metadata["hints"] == [MASK]


def test_a_snapshot_loses_the_versions_that_the_ledger_has_let_go(rig):
    rig.save("key", X)
    rig.back_up()
    rig.save("key", "The locker has a key now.")
    rig.world.clock.now += 31 * DAY
    expire(rig.store)

    rig.purge("key")
    rig.restore_snapshot()
    assert texts(rig.store) == {} and not rig.holding("QX4471")


def test_what_must_not_be_deleted_is_never_called_a_copy(rig):
    usr, ours = rig.site.usr, rig.site.data_dir
    rig.save("key", X)
    rig.save_elsewhere(X)
    archive.put_away(Folder("other", usr / "memory/other"), rig.world.env)
    copies = {
        ours / "status.json",
        ours / "hindsight/server.log",
        usr / "logs/a.jsonl",
        usr.parent / "logs/a",
    }
    for path in (notes := usr / "knowledge/main/notes.md", *copies):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(X)
    [turn] = rig.converse(X)
    rig.outbox.update(rig.outbox.get(turn), state="sent", reason=f"Refused once: {X}")
    rig.database.close()
    outbox_restore.set_aside(ours)  # As during the host's Restore.

    holders = rig.purge("key")

    assert named(holders) == rig.holding("QX4471")
    assert {one.name for one in holders if "yours to delete" in one.advice} == set(map(str, copies))
    assert [one.name for one in holders if "yours to delete" not in one.advice] == [
        "bank",
        "other",
        str(notes),
    ]


def test_an_id_that_the_ledger_has_lost_is_looked_for_in_quarantine(rig):
    rig.world.policy.quarantine_dir.mkdir(parents=True)
    (copy := rig.world.policy.quarantine_dir / "index.pkl").write_text(f"k3VbX9qLw2 {X}")
    assert named(rig.purge("k3VbX9qLw2")) == {str(copy)}


def test_a_memory_that_the_first_release_masked_stays_too(rig):
    rig.save("key", SECRET)
    before = rig.world.now()
    rig.world.clock.now += 1
    with rig.store._sessions.locked(to_write=True) as session:
        change = session.commit(session.why("dashboard"), [session.index.find("key")._replace(text=MASK)]).id
        with session.transaction() as ledger:
            ledger.erase([1])

    assert rig.store.undo(change).change is rig.store.restore(before).change is None


def test_a_dropped_turn_takes_its_handoff_and_leaves_no_byte(rig):
    rig.converse("Something else was said.", "other")
    rig.outbox.drop(rig.converse(X))
    assert not [path for path in rig.holding("QX4471") if "hindsight" in path]
    assert [entry.item.chat for entry in rig.outbox.page(None, 0, 9)] == ["other", "other"]


def test_a_place_that_fails_is_named_and_the_rest_are_reached(rig):
    rig.save("key", X)
    rig.converse(X)
    rig.database.close()
    (rig.site.data_dir / "hindsight.sqlite3").write_bytes(b"Not a database. " * 9 + X.encode())

    holders = rig.purge("key")
    assert ("unchecked", "outbox") in {(holder.kind, holder.name) for holder in holders}
    assert rig.holding("QX4471") == named(holders)


@pytest.mark.parametrize("others", [0, 100])
def test_traces_are_whole_words_in_any_script(tmp_path, others):
    traces = Traces(["Bor i Tromsø.", "住在东京", "cat", *(f"Other fact {n} of many" for n in range(others))])
    said = "a certificate\\nBOR i tromsø, 我住在东京。Bor i Troms\\u00f8"
    assert traces.wiped(said) == "a certificate\\n[purged], 我[purged]。[purged]"
    (file := tmp_path / "file").write_bytes(bytes(2**20 - 5) + "Bor i Tromsø".encode())
    assert traces.in_file(file)
