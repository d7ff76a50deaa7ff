"""What the tests of metrics and commands share."""

import json
import os
import subprocess
import sys
import zipfile
from importlib.metadata import distribution

from prometheus_client.parser import text_string_to_metric_families

from tests.harness.installation import real_installation

TOKEN = "scrape-7f3a9c"
TOKEN_SET = {"MEMORY_HARDENING_METRICS_TOKEN": TOKEN}
BEARER = {"Authorization": f"Bearer {TOKEN}"}


def offline_pip(wheels):
    """Variables under which pip sees the folder `wheels` and nothing else."""
    return {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(wheels), "PIP_CONFIG_FILE": os.devnull}


def pack_library(wheels):
    """Makes a wheel of the tests' own prometheus-client."""
    library = distribution("prometheus-client")
    with zipfile.ZipFile(wheels / f"prometheus_client-{library.version}-py3-none-any.whl", "w") as wheel:
        for file in library.files:
            if file.suffix != ".pyc":
                wheel.write(file.locate(), file)


def give_library(host):
    """Leaves the files that an installation would, without waiting for pip."""
    folder = host.usr / "memory_hardening/packages/prometheus-client"
    folder.mkdir(parents=True)
    library = distribution("prometheus-client")
    for name in {file.parts[0] for file in library.files}:
        (folder / name).symlink_to(library.locate_file(name))


def python_of(host):
    return str(real_installation().python) if host.real else sys.executable


def execute(host, *arguments, env=None):
    """Runs the installed plugin's execute.py as the host does, or as a user does with arguments."""
    command = [python_of(host), host.plugin_dir / "execute.py", *map(str, arguments)]
    return subprocess.run(command, cwd=host.plugin_dir, env=env or {}, capture_output=True, text=True)


def doctors_verdict(host):
    return json.loads(execute(host, "doctor", "--json").stdout)["verdict"]


def samples(text):
    """Values by short name and label values, the latter in the order of their names."""
    return {
        (one.name.removeprefix("memory_hardening_"), *dict(sorted(one.labels.items())).values()): one.value
        for family in text_string_to_metric_families(text)
        for one in family.samples
    }


def scrape(host):
    return samples(host.client().get("metrics", headers=BEARER).raise_for_status().text)
