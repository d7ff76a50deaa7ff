"""One Agent Zero, real or stand-in, as a test sees it."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx
import yaml

from . import remote
from .chat import Chat
from .installation import REPOSITORY
from .model_settings import ModelSettings
from .polling import eventually
from .process import HostError
from .web import Client

PLUGIN = "memory_hardening"
EXTENSIONS = Path(__file__).parent / "extensions"
COLOURS = re.compile(r"\x1b\[[\d;]*m")


class Host:
    def __init__(self, process, provider):
        self.provider = provider
        self.real = process.installation.real
        self.root = process.root
        self.usr = self.root / "usr"
        self.plugin_dir = self.usr / "plugins" / PLUGIN
        self.environment = {}
        self.allowed_programs = set()
        self.url = None
        self._process = process
        self._models = ModelSettings(self)
        self._allowed_ports = set()
        self._login = None
        self._browser = None

    # The process

    def start(self, plugin=True, **options):
        self.prepare(plugin, **options)
        return self.boot()

    def prepare(
        self,
        plugin=True,
        *,
        settings=None,
        memory=None,
        embedder="http",
        login=None,
        env=None,
        bundled=(),
        knowledge=False,
    ):
        """Write `usr/` without starting. `plugin` is True, False, "off" (installed, toggled off) or "git"."""
        for name in bundled:
            (self.usr / "plugins" / name / ".toggle-0").unlink(missing_ok=True)
        if knowledge:
            shutil.copytree(self._process.bundled_knowledge, self.root / "knowledge", dirs_exist_ok=True)
        if plugin:
            self.install(git=plugin == "git")
        if plugin == "off":
            self.write(self.plugin_dir / ".toggle-0", "")
        if plugin and settings is not None:
            self.configure(settings)
        if login:
            self._login = login
            self.environment.update(AUTH_LOGIN=login[0], AUTH_PASSWORD=login[1])
        self.environment.update(env or {})
        self.configure_memory(memory or {})
        self.use_models(embedder=embedder)
        self.add_extension("system_prompt", EXTENSIONS / "_99_chat_marker.py")
        self.write("usr/tools/carry_on.py", (EXTENSIONS / "carry_on.py").read_text())

    def boot(self):
        with socket.socket() as reservation:
            # Linux lets the host listen on a port that is only bound, and meanwhile gives it to nobody else.
            reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            reservation.bind(("127.0.0.1", 0))
            port = reservation.getsockname()[1]
            if sys.platform != "linux":
                reservation.close()
            return self._boot_on(port)

    def _boot_on(self, port):
        self.url = f"http://127.0.0.1:{port}"
        self._process.fork(
            port=port,
            allowed_ports=self._allowed_ports,
            allowed_programs=self.allowed_programs,
            environment=self.environment,
        )
        try:
            eventually(self._serving, timeout=60, every=0.03)
        except AssertionError:
            os.kill(self.pid, signal.SIGUSR1)  # Puts every thread's stack in the console.
            eventually(lambda: "most recent call first" in self.console())
            raise
        self._browser = self.client(login=True, csrf=True)
        return self

    def _serving(self):
        if not self.pid:
            raise HostError(f"The host ended while starting:\n{self.console()}")
        try:
            return self.client().get("/login")
        except httpx.TransportError:
            return None

    @property
    def pid(self):
        return self._process.pid

    def kill(self, how=signal.SIGKILL):
        if pid := self.pid:
            os.kill(pid, how)
            self._process.wait()

    def restart(self, how=signal.SIGKILL):
        self.kill(how)
        return self.boot()

    def call(self, function, /, *arguments, loop=None, timeout=120, **keywords):
        """Run a self-contained function in the host; an async one on a new loop, or the named `loop`."""
        return self._process.call(function, arguments, keywords, loop=loop, timeout=timeout)

    def allow_port(self, port):
        if self.pid and port not in self._allowed_ports:
            self.call(remote.allow_port, port)
        self._allowed_ports.add(port)

    def console(self):
        return COLOURS.sub("", self._process.console.read_text(errors="replace"))

    # Files and settings

    def write(self, path, text):
        """Replace a file in one step, so that a running host never reads half of it."""
        path = self.root / path
        path.parent.mkdir(parents=True, exist_ok=True)
        aside = self._process.folder / "aside"
        aside.write_text(text, encoding="utf-8")
        return aside.replace(path)

    def store_dir(self, subdir="default"):
        if subdir.startswith("projects/"):
            return self.usr / subdir / ".a0proj" / "memory"
        return self.usr / "memory" / subdir

    def config_path(self, plugin=PLUGIN, *, project=None):
        scope = self.usr / "projects" / project / ".a0proj" if project else self.usr
        if profile := self._profile(project):
            scope = scope / "agents" / profile
        return scope / "plugins" / plugin / "config.json"

    def _profile(self, project):
        """Agent Zero before model presets reads a project's settings only under the agent's profile."""
        return "agent0" if project and self.real and not self._models.uses_presets else ""

    def configure(self, settings, *, project=None, plugin=PLUGIN):
        """Add to a scope's saved settings, through the host's own save when it is running."""
        path = self.config_path(plugin, project=project)
        merged = (json.loads(path.read_text()) if path.exists() else {}) | settings
        if self.pid:
            self._plugins("save_plugin_config", plugin, project or "", self._profile(project), merged)
        else:
            self.write(path, json.dumps(merged))

    def configure_memory(self, settings, *, project=None):
        """The host merges no defaults into a saved file, so a new file starts from the next one up."""
        if not self.config_path("_memory", project=project).exists():
            above = (
                self.config_path("_memory") if project else self.root / "plugins/_memory/default_config.yaml"
            )
            settings = yaml.safe_load(above.read_text()) | settings
        self.configure(settings, project=project, plugin="_memory")

    def use_models(self, *, project=None, embedder=None, utility=None, chat=None):
        self.ensure_project(project)
        self._models.update(project, {"embedding": embedder, "utility": utility, "chat": chat})

    def switch_embedder(self, embedder, *, project=None):
        """Change the embedding model and tell the host, as its settings page does."""
        self.use_models(project=project, embedder=embedder)
        self.call(remote.announce_embedding_change, loop="Background")

    def add_extension(self, point, file):
        """Put a file in usr/extensions, where it overrides one of the same name. Do it before `boot`."""
        self.write(f"usr/extensions/python/{point}/{file.name}", file.read_text())

    def use_recall_shape(self, shape):
        """Replace the host's recall with the "newer" or the "searchless" one. Do it before `boot`."""
        for file in (EXTENSIONS / shape).glob("*.py"):
            self.add_extension("message_loop_prompts_after", file)

    def shorten_stock_waits(self, recall_timeout=1.0):
        """Cut the host's 30 s recall timeout and 3 s retry pause, until its extensions next reload."""
        self.call(remote.shorten_stock_waits, recall_timeout)

    # The plugin's lifecycle

    def install(self, *, git=False):
        if git:
            subprocess.run(["git", "clone", "--quiet", REPOSITORY, self.plugin_dir], check=True)
        else:
            shutil.copytree(self._process.plugin_files, self.plugin_dir, dirs_exist_ok=True)
        if self.pid:
            self.purge()

    def update(self):
        """Put the working tree's files in place of the installed ones, each in one step as git does."""
        source = self._process.plugin_files
        new = {path.relative_to(source) for path in source.rglob("*") if path.is_file()}
        for name in new:
            (self.plugin_dir / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(source / name, self._process.folder / "aside").replace(self.plugin_dir / name)
        for path in list(self.plugin_dir.rglob("*.py")):
            if path.relative_to(self.plugin_dir) not in new:
                path.unlink()
        self.purge()

    def toggle(self, enabled, *, project=None, plugin=PLUGIN):
        self.ensure_project(project)
        self._plugins("toggle_plugin", plugin, enabled, project or "")

    def purge(self, *, bundled=False):
        """Drop `usr.plugins.*` as any user plugin's change does, or `plugins.*` as a bundled one's does."""
        self._plugins("after_plugin_change", ["_memory" if bundled else "another_plugin"], True)

    def uninstall(self):
        self._plugins("uninstall_plugin", PLUGIN)

    def _plugins(self, function, *arguments):
        self.call(remote.call_plugins, function, *arguments)

    # Chats and memories

    def chat(self, project=None):
        self.ensure_project(project)
        return Chat(self, self.call(remote.create_chat, project))

    def ensure_project(self, name):
        if name and not (self.usr / "projects" / name / ".a0proj" / "project.json").exists():
            self.write(f"usr/projects/{name}/.a0proj/project.json", json.dumps({"title": name}))
            for folder in ("instructions", "knowledge"):
                (self.usr / "projects" / name / ".a0proj" / folder).mkdir(exist_ok=True)

    @contextmanager
    def _passing_chat(self, project):
        chat = self.chat(project)
        try:
            yield chat.id
        finally:
            self.call(remote.remove_chat, chat.id)

    def seed(self, *texts, project=None, area="main", **metadata):
        with self._passing_chat(project) as chat_id:
            return self.call(remote.insert_memories, chat_id, texts, {"area": area, **metadata})

    def memories(self, project=None):
        """Each memory's metadata, with its content under "text"."""
        with self._passing_chat(project) as chat_id:
            return self.call(remote.list_memories, chat_id)

    def texts(self, project=None):
        return sorted(memory["text"] for memory in self.memories(project))

    def tasks(self, loop):
        return self.call(remote.tasks, loop=loop)

    def wait_for_memorize(self, timeout=60):
        eventually(lambda: not self.tasks("Background"), timeout=timeout)

    def notifications(self):
        """`sent` counts how often each was shown: the host replaces one that has the same id."""
        return self.call(remote.notifications)

    # HTTP

    def client(self, *, login=False, csrf=False):
        """A new session: plain curl unless it logs in or fetches the CSRF token."""
        client = Client(self.url)
        if login and self._login:
            client.log_in(*self._login)
        if csrf:
            client.fetch_csrf_token()
        return client

    def get(self, path, **options):
        return self._browser.get(path, **options)

    def post(self, path, json=None, **options):
        return self._browser.post(path, json, **options)

    def stats(self):
        return self.get("stats").raise_for_status().json()
