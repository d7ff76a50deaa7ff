import asyncio
from types import SimpleNamespace

import pytest

from helpers.core.events import EventStream
from helpers.core.settings import resolve
from helpers.hindsight.outbox.repos import Repositories, find_repositories
from helpers.hindsight.workspace import Workspace


@pytest.fixture
def tagger(tmp_path):
    clock = SimpleNamespace(now=0)
    repositories = Repositories(lambda: clock.now, EventStream())
    workspace = Workspace(resolve({})[0], "Studio", folders=lambda: [tmp_path])
    return SimpleNamespace(clock=clock, tags=lambda text: asyncio.run(repositories.tags(workspace, text)))


def make(root, *repositories):
    for repository in repositories:
        (root / repository / ".git").mkdir(parents=True)


def test_the_index_stops_at_depth_six_and_skips_dependencies_caches_and_links(tmp_path):
    make(tmp_path, "1/2/3/4/5/six", "1/2/3/4/5/6/seven", "node_modules/lib", "app/.cache/lib", "app")
    (tmp_path / "worktree").mkdir()
    (tmp_path / "worktree" / ".git").write_text("gitdir: elsewhere")
    (tmp_path / "loop").symlink_to(tmp_path)

    assert sorted(path.name for path in find_repositories(tmp_path)) == ["app", "six", "worktree"]
    assert find_repositories(tmp_path / "absent") == []


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("see {root}/api/main.py and `libs/my tools/x.sh`", ["api", "my tools"]),
        ("cd {root}/api.", ["api"]),
        ("run ./api or api/main.py", ["api"]),
        ("the api is slow, and/or broken", []),
        ("{root}/api-old/x, {root}/api.bak/x, /srv/api/x, https://example.org/api/v1", []),
        ("studio/plan.md", []),
    ],
)
def test_only_a_path_into_a_repository_tags_it(tmp_path, tagger, text, names):
    make(tmp_path, "api", "libs/my tools", "studio")

    assert tagger.tags(text.format(root=tmp_path)) == [f"repo:{name}" for name in names]


def test_the_index_is_kept_for_300_seconds(tmp_path, tagger):
    assert tagger.tags("api/main.py") == []
    make(tmp_path, "api")

    tagger.clock.now = 299
    assert tagger.tags("api/main.py") == []
    tagger.clock.now = 300
    assert tagger.tags("api/main.py") == ["repo:api"]
