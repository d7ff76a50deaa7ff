import asyncio
from types import SimpleNamespace

import pytest

from helpers.core.outcomes import PlainError
from helpers.host import tools
from helpers.host.tool_arguments import normalised


@pytest.mark.parametrize(
    ("action", "given", "expected"),
    [
        ("forget", {"query": "x", "threshold": "0.7", "filter": "None"}, {"query": "x", "threshold": 0.7}),
        ("load", {"query": ["é"], "limit": "3.0", "threshold": ""}, {"query": '["é"]', "limit": 3}),
        ("delete", {"ids": '["a", "b"] c'}, {"ids": "a,b,c"}),
        ("save", {"text": 5, "area": None}, {"text": "5"}),
    ],
)
def test_arguments_are_read_as_models_send_them(action, given, expected):
    assert normalised(action, given) == expected


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        ({"query": "x", "threshold": "high"}, "from 0 to 1"),
        ({"query": "x", "limit": True}, "limit"),
        ({}, "query"),
    ],
)
def test_those_that_make_no_sense_are_named(given, reason):
    with pytest.raises(PlainError, match=reason):
        normalised("load", given)


def test_the_action_of_a_newer_hosts_tool_is_read_as_that_host_reads_it():
    async def execute(**arguments):
        return SimpleNamespace(message=f"{bool(tools.running('load'))} {arguments['limit']!r}")

    tool = SimpleNamespace(name="memory", execute=execute)
    tools.guard(tool, SimpleNamespace(is_on=lambda name: True, count=lambda *_: None), None)

    assert asyncio.run(tool.execute(action=" Load\n", query="Oslo", limit="3")).message == "True 3"
