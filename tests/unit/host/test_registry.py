import pytest

from helpers.core.events import InternalError
from helpers.host.registry import Patch, PatchRegistry
from tests.unit.fakes import RecordedEvents


def new_host_class():
    class Memory:
        def method(self, *args, **kwargs):
            return ["host", args, kwargs]

        @staticmethod
        def static(value):
            return [value]

    return Memory


def tagging(tag):
    return lambda original: lambda *args, **kwargs: [*original(*args, **kwargs), tag]


def patch(name, owner, attribute="method", **options):
    return Patch(name, "A fault.", owner, {attribute: tagging(name)}, **options)


@pytest.fixture
def memory():
    return new_host_class()


def test_patches_layer_once_switch_alone_and_revert(memory):
    before, switches = dict(vars(memory)), {"inner": True}
    patches = [
        patch("inner", lambda: memory, enabled=lambda: switches["inner"]),
        patch("outer", lambda: memory),
    ]
    registry = PatchRegistry([*patches, patch("static", lambda: memory, "static")], RecordedEvents())
    for _ in range(3):
        registry.sync(on=True)
    assert memory().method(1, new=2) == ["host", (1,), {"new": 2}, "inner", "outer"]
    assert memory().static(1) == memory.static(1) == [1, "static"]
    switches["inner"] = False
    registry.sync(on=True)
    assert memory().method()[3:] == ["outer"]
    registry.sync(on=False)
    assert dict(vars(memory)) == before


def test_another_plugins_wrapper_survives_ours_going_and_coming_back(memory):
    registry = PatchRegistry([patch("ours", lambda: memory)], RecordedEvents())
    registry.sync(on=True)
    memory.method = tagging("theirs")(memory.method)
    registry.sync(on=False)
    assert memory().method()[3:] == ["theirs"]
    registry.sync(on=True)
    assert memory().method()[3:] == ["ours", "theirs"]


def test_a_rebuilt_class_is_patched(memory):
    live = [memory]
    registry = PatchRegistry([patch("ours", lambda: live[0])], RecordedEvents())
    registry.sync(on=True)
    live[0] = new_host_class()
    registry.sync(on=True)
    assert live[0]().method()[3:] == ["ours"]


def test_a_patch_that_does_not_fit_or_breaks_stops_no_other(memory):
    events = RecordedEvents()
    patches = [
        patch("gone", lambda: memory, "removed_upstream"),
        patch("mended", lambda: memory, unfit=lambda owner: "upstream has mended it"),
        patch("broken", lambda: memory, unfit=lambda owner: 1 / 0),
        patch("fits", lambda: memory),
    ]
    registry = PatchRegistry(patches, events)
    registry.sync(on=True)
    assert memory().method()[3:] == ["fits"]
    assert [(found["status"], found["reason"]) for found in registry.snapshot().values()] == [
        ("stepped_aside", "this host has no removed_upstream"),
        ("stepped_aside", "upstream has mended it"),
        ("error", None),
        ("applied", None),
    ]
    assert events.of(InternalError) == [InternalError("patch broken", "ZeroDivisionError")]
