"""The local server inside a host."""

import os
import sys
from pathlib import Path

from tests.harness import eventually, tool
from tests.services.hindsight_server import free_port
from tests.services.local import SYSTEM_PYTHON, open_folder, processes_in, tiny_wheel
from tests.services.rig import prefixed
from tests.services.watching import act


def key_of(project):
    from usr.plugins.memory_hardening.helpers.host import entry

    return entry.plugin().hindsight.backend.workspace_of(project, "agent0").server.key


def test_the_local_server_is_installed_on_request_kept_running_and_stopped_with_the_plugin(standin_host):
    host, port = standin_host, free_port()

    def reaches(state):
        eventually(
            lambda: host.stats()["project_memory"]["local_server"]["state"] == state, timeout=120, every=0.25
        )

    with open_folder() as folder:
        host.allow_port(port)
        host.allowed_programs |= {"python", "python3", Path(sys.executable).name}
        local = {"enabled": True, "port": port, "data_dir": str(folder / "data"), "python": SYSTEM_PYTHON}
        settings = {f"local_{key}": value for key, value in local.items()}
        settings = prefixed(enabled=True, local_packages=[wheel := tiny_wheel(folder)], **settings)
        os.mkfifo(stalls := folder / "constraints")  # pip waits for ever to read it.
        host.start(settings=settings, env={"PIP_NO_INDEX": "1", "PIP_CONSTRAINT": str(stalls)})
        try:
            reaches("not_installed")
            assert host.chat().say("start it", tool("hindsight_status", action="start")).clean
            assert not (folder / "data").exists()

            assert act(host, "local_install")["state"] == "installing"
            eventually(lambda: processes_in(wheel), timeout=120)
            host.toggle(False)
            eventually(lambda: not processes_in(folder))

            stalls.unlink()
            stalls.touch()
            # A database without its programs, as in a new container, has them installed unasked.
            host.write(folder / "data/home/.pg0/instances/hindsight/data/PG_VERSION", "18")
            host.toggle(True)
            reaches("running")
            host.configure(settings | prefixed(api_key="for-a-remote-server"), project="shop")
            assert host.call(key_of, "shop") == ""
            pid = act(host, "local_status")["pid"]
            host.restart()
            reaches("running")
            assert act(host, "local_status")["pid"] == pid
            assert act(host, "status")["server"] == f"http://127.0.0.1:{port}"
            assert "started with" in host.chat().say("logs", tool("hindsight_status", action="logs")).prompt
            assert act(host, "local_stop")["state"] == "stopped"
            assert act(host, "local_start")["state"] == "starting"
            reaches("running")
        finally:
            host.toggle(False)
        eventually(lambda: not processes_in(folder))
