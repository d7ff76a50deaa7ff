"""On, off, purged and uninstalled, all without a restart."""

from tests.harness import PLUGIN, eventually

from .support import (
    FACT,
    NO_BREAKERS,
    PATIENT,
    PREFERENCE,
    QUESTION,
    ask,
    reaches_embedder,
    recalls,
    start,
    start_memorizing,
)


def patched():
    """The host's functions whose code comes from the plugin, and the plugin's threads."""
    import inspect
    import sys
    import threading

    from plugins._memory.helpers import memory

    found = [thread.name for thread in threading.enumerate() if "memory_hardening" in thread.name]
    modules = [
        memory,
        *(sys.modules[name] for name in ("agent", "models", "helpers.extension", "helpers.plugins")),
    ]
    for owner in (*modules, memory.Memory, memory.MyFaiss, sys.modules["agent"].AgentContext):
        for name in list(vars(owner)):
            function = getattr(owner, name, None)
            while inspect.isfunction(function):
                if "memory_hardening" in function.__code__.co_filename:
                    found.append(f"{owner.__name__}.{name}")
                function = getattr(function, "__wrapped__", None)
    return sorted(found)


def patches(host):
    return [name for name in host.call(patched) if not name.startswith(PLUGIN)]


def is_guarded(host, project=None):
    """With the embedder failing, stock crashes the turn and the plugin does not."""
    host.shorten_stock_waits(20)
    host.provider.fail("embedding", 401)
    turn = ask(host, project)
    host.provider.heal()
    return turn.clean


def test_each_switch_turns_it_off_and_on_and_off_leaves_nothing_behind(host):
    off, on = host.plugin_dir / ".toggle-0", host.plugin_dir / ".toggle-1"

    def by_hand(enabled):
        (off if enabled else on).unlink(missing_ok=True)
        (on if enabled else off).touch()

    start(host, NO_BREAKERS)
    assert is_guarded(host)
    when_on = patches(host)
    assert when_on

    for switch in (host.toggle, by_hand, lambda enabled: host.configure({"hardening_enabled": enabled})):
        switch(False)
        eventually(lambda: host.call(patched) == [])
        assert not is_guarded(host)
        assert recalls(host)
        assert host.stats()["status"]["state"] == "off"

        switch(True)
        eventually(lambda: patches(host) == when_on)
        assert is_guarded(host)


def test_a_project_can_have_it_off_or_be_the_only_one_to_have_it_on(host):
    start(host, NO_BREAKERS)
    host.seed(FACT, project="special")

    host.toggle(False, project="special")
    assert (is_guarded(host), is_guarded(host, "special")) == (True, False)

    host.toggle(False)
    host.toggle(True, project="special")
    assert (is_guarded(host), is_guarded(host, "special")) == (False, True)


def test_a_project_can_have_its_own_settings(host):
    start(host, NO_BREAKERS)
    host.seed(FACT, project="special")

    host.configure({"hardening_enabled": False}, project="special")

    assert (is_guarded(host), is_guarded(host, "special")) == (True, False)


def test_it_starts_when_installed_into_a_running_host_and_leaves_when_uninstalled(host):
    start(host, plugin=False)
    assert not is_guarded(host)

    host.install()
    host.configure(PATIENT)
    assert is_guarded(host)
    host.seed(PREFERENCE)

    host.uninstall()
    eventually(lambda: host.call(patched) == [])
    assert not is_guarded(host)
    assert recalls(host)
    assert host.restart().texts() == [FACT, PREFERENCE]


def test_it_starts_when_switched_on_after_the_boot(host):
    start(host, plugin="off")
    assert host.call(patched) == []

    host.toggle(True)

    assert is_guarded(host)


def test_purges_and_class_rebuilds_keep_its_state_and_one_layer_of_patches(host):
    def rebuild_classes():
        from helpers import cache

        cache.clear("*(extensions)*")

    provider = start(host)
    host.seed(FACT, project="other")
    provider.fail("embedding", 500)
    assert [reaches_embedder(host) for _ in range(3)] == [True, True, False]
    provider.heal()
    before, started_at = patches(host), host.stats()["telemetry"]["started_at"]

    for upset in (
        host.purge,
        lambda: host.purge(bundled=True),
        lambda: host.call(rebuild_classes),
        host.purge,
    ):
        upset()
        assert not reaches_embedder(host), "the breaker is still open"
        assert recalls(host, "other")
        assert patches(host) == before

    assert host.stats()["telemetry"]["started_at"] == started_at
    assert host.stats()["telemetry"]["counters"]["recall_started"] == 11


def test_switching_off_frees_a_turn_that_waits_for_a_recall(host):
    provider = start(host)
    provider.fail("embedding", "hang")
    pending = host.chat().send(QUESTION)
    eventually(provider.hanging)

    host.toggle(False)
    provider.heal()

    assert pending.result().clean


def test_an_exception_in_the_plugins_own_code_is_counted_and_the_turn_goes_on(host):
    def sabotage(name):
        from helpers import kvp
        from usr.plugins.memory_hardening.helpers.app.lifecycle import Lifecycle
        from usr.plugins.memory_hardening.helpers.host import a0

        # These would take off the patches that fail, and leave it to chance whether the turn meets them.
        Lifecycle.reconcile = Lifecycle.start_for_turn = lambda self: None

        def broken(*args, **kwargs):
            raise RuntimeError("a bug")

        if earlier := kvp.get_runtime("sabotaged"):
            setattr(a0, *earlier)
        kvp.set_runtime("sabotaged", (name, getattr(a0, name)))
        setattr(a0, name, broken)

    start_memorizing(host)
    ask(host)

    for name in ("memory", "plugins", "project_of", "module"):
        host.call(sabotage, name)
        turn = ask(host)
        host.wait_for_memorize()
        host.call(sabotage, "root")
        assert turn.clean, (name, turn.log)

    assert host.stats()["telemetry"]["counters"]["internal_errors"] >= 4
