import json
import os
import subprocess
import sys

from helpers.cli.demo.sides import STORE, Plain
from helpers.cli.demo.trials import _kept
from helpers.core.release import ROOT


def test_the_quick_demo_needs_no_agent_zero_and_leaves_no_file(tmp_path):
    # In a process of its own, because it forks.
    command = [sys.executable, ROOT / "execute.py", "demo", "--quick", "--json"]
    environment = os.environ | {"TMPDIR": str(tmp_path), "A0_ROOT": str(tmp_path / "absent")}
    run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    assert run.returncode == 0, run.stdout + run.stderr
    found = {
        trial["name"]: [(row["plain"]["value"], row["plugin"]["value"]) for row in trial["rows"]]
        for trial in json.loads(run.stdout)["trials"]
    }
    assert found["kills"][0][1] == 2 and found["kills"][1][1] >= 202
    assert found["damage"] == [(0, 100), (0, 100), (None, 100)]
    assert found["hang"][1:] == [(3, 2), (0, 3)]
    assert [found["mass_delete"][row] for row in (0, 2, 3)] == [(10, 10), (10, 100), (10, 100)]
    assert ("[4/4]" in run.stderr, list(tmp_path.iterdir())) == (True, [])


def test_a_memory_under_another_ones_vector_does_not_count_as_kept(tmp_path):
    Plain(tmp_path / "one").add(["a", "b", "c"])
    Plain(tmp_path / "two").add(["b", "a", "c"])
    (tmp_path / "two" / STORE / "index.faiss").replace(tmp_path / "one" / STORE / "index.faiss")

    assert _kept(Plain, tmp_path / "one", ["a", "b", "c"]).value == 1
