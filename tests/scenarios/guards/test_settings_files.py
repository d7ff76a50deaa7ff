"""Settings files as users and older versions really save them."""

import json

from .support import NO_MEMORIZING, ask, notices, reaches_embedder, recalls, start


def effective(host, *keys):
    assert ask(host).clean
    config = host.stats()["config"]
    return [config[key] for key in keys]


def test_strings_nulls_and_retired_keys_work_without_a_restart(host):
    provider = start(host)
    saved = {
        "recall_deadline_sec": "45.5",
        "per_subdir_breaker_threshold": "1",
        "breaker_enabled": "false",
        "rate_limiter_burst": None,
        "watchdog_hard_cap_sec": "",
    }
    retired = {"adaptive_interval_enabled": True, "dashboard_refresh_sec": 5, "dashboard_max_points": 60}

    host.write(host.config_path(), json.dumps(saved | retired))

    assert effective(host, *saved) == [45.5, 1, False, 5, 90]
    assert notices(host) == []
    provider.fail("embedding", 500)
    assert [reaches_embedder(host) for _ in range(2)] == [True, False]

    host.configure({"observe_only": True})
    assert retired.items() <= json.loads(host.config_path().read_text()).items()


def test_an_invalid_value_falls_back_alone_with_a_notice_that_names_key_value_and_range(host):
    start(host)

    host.configure({"breaker_failure_threshold": -7, "breaker_cooldown_sec": 11, "watchdog_enabled": "<b>"})

    assert effective(host, "breaker_failure_threshold", "breaker_cooldown_sec", "watchdog_enabled") == [
        3,
        11,
        True,
    ]
    [notice] = notices(host)
    for words in ("breaker_failure_threshold", "-7", "1000", "&lt;b&gt;"):
        assert words in notice.replace(",", "")


def test_a_corrupt_file_fails_neither_a_turn_nor_the_boot(host):
    start(host)

    for content in (b'{"recall_deadline_sec": ', b"", b"[]", b"null", b"\xff\xfe\x00"):
        host.config_path().write_bytes(content)
        assert recalls(host), content
    [notice] = notices(host)
    assert "config.json" in notice

    host.restart()
    assert effective(host, "recall_deadline_sec") == [5]

    host.config_path().write_text(json.dumps({"recall_deadline_sec": 7}), encoding="utf-8-sig")
    assert effective(host, "recall_deadline_sec") == [7]
    assert host.stats()["status"]["problems"] == []


def test_with_no_file_the_defaults_are_the_documented_ones(host):
    documented = {
        "hardening_enabled": True,
        "observe_only": False,
        "recall_deadline_sec": 5,
        "recall_required": False,
        "watchdog_hard_cap_sec": 90,
        "watchdog_await_cap_sec": 60,
        "breaker_window_sec": 300,
        "breaker_failure_threshold": 3,
        "breaker_cooldown_sec": 60,
        "per_subdir_breaker_window_sec": 180,
        "per_subdir_breaker_threshold": 2,
        "per_subdir_breaker_cooldown_sec": 90,
        "rate_limiter_max_per_min": 20,
        "rate_limiter_burst": 5,
        "memorize_watchdog_soft_cap_sec": 120,
        "memorize_watchdog_hard_warn_sec": 300,
        "history_clamp_max_chars_override": None,
        "agent_notice_enabled": False,
    }
    host.start(memory=NO_MEMORIZING)

    assert effective(host, *documented) == list(documented.values())
