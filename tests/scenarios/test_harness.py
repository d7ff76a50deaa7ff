"""The harness keeps its own promises, and the stand-in behaves as the real host does without the plugin."""

import pytest

from tests.harness import HostError, Provider, eventually, tool

FACT = "The user prefers green tea in the morning."


def enabled_plugins():
    from helpers import plugins

    return plugins.get_enabled_plugins(None)


def test_stock_memorizes_recalls_and_keeps_projects_apart_across_a_restart(host):
    host.start(plugin=False)
    host.provider.reply("fragments", [FACT])
    assert host.chat().say("I like green tea.").clean
    host.wait_for_memorize()
    host.provider.reply("fragments", [])
    assert host.chat("garden").say("Note this.", tool("memory_save", text="Roses want sun.")).clean

    host.restart()

    assert host.texts() == [FACT]
    assert host.texts("garden") == ["Roses want sun."]
    assert FACT in host.chat().say("Which tea in the morning?").prompt
    assert FACT not in host.chat().say("How tall is Everest?").prompt
    assert FACT not in host.chat("garden").say("Which tea in the morning?").prompt


def test_a_host_reaches_only_the_ports_and_programs_that_it_is_allowed(host):
    def connect(port):
        import socket

        socket.create_connection(("127.0.0.1", port)).close()
        return "connected"

    def run_true():
        import subprocess

        return subprocess.run(["true"], check=False).returncode

    host.start(plugin=False)
    elsewhere = Provider()
    port = elsewhere.port("chat", "chat")

    assert host.call(enabled_plugins) == ["_error_retry", "_memory", "_model_config"]
    with pytest.raises(HostError, match="does not allow"):
        host.call(run_true)
    with pytest.raises(HostError, match="does not allow"):
        host.call(connect, port)
    host.allow_port(port)
    assert host.call(connect, port) == "connected"
    elsewhere.close()


def test_the_hosts_file_watchdog_runs(host):
    host.start(plugin=False)
    assert "_memory" in host.call(enabled_plugins)

    (host.root / "usr/plugins/_memory/.toggle-0").touch()

    eventually(lambda: "_memory" not in host.call(enabled_plugins))


def test_two_instances_share_nothing(standin_host, lend_host):
    first, second = standin_host.start(plugin=False), lend_host("standin").start(plugin=False)
    first.seed(FACT)
    first.kill()

    assert second.texts() == []
    assert second.chat().say("Still there?").clean
