import pytest

from helpers.core.settings import resolve
from helpers.hindsight.banks import named_target
from helpers.hindsight.project.shared_banks import rule_of, with_shared_bank
from helpers.hindsight.workspace import Workspace
from tests.services.repository import Repo
from tests.services.rig import prefixed


def workspace(folder, host_root=None, **changes):
    settings, complaints = resolve(prefixed(**{"enabled": True, "bank_scope": "repo"} | changes))
    assert not complaints
    return with_shared_bank(Workspace(settings, "p", "agent0", lambda: [folder], host_root=host_root))


def bank(folder, **changes):
    return named_target(workspace(folder, **changes)).bank


@pytest.fixture
def repo(tmp_path):
    repo = Repo(tmp_path / "Shop é")
    repo.commit("Start", {"src/a.py": "a"})
    repo.git("worktree", "add", "-q", tmp_path / "feature")
    return repo


def test_every_worktree_and_subfolder_has_the_main_worktrees_bank(repo, tmp_path):
    for folder in (repo.path, repo.path / "src", tmp_path / "feature", tmp_path / "feature/src"):
        assert bank(folder) == "coding-agent::Shop é"


def test_bare_repositories_and_plain_folders(repo, tmp_path):
    for bare, tree in (("hub/.bare", "hub/main"), ("solo.git", "solo-tree")):
        repo.git("clone", "-q", "--bare", ".", tmp_path / bare)
        repo.git("-C", tmp_path / bare, "worktree", "add", "-q", tmp_path / tree)

    assert bank(tmp_path / "hub/main") == "coding-agent::hub"
    assert bank(tmp_path / "solo-tree") == "coding-agent::solo.git"
    assert bank(tmp_path / "plain", host_root=tmp_path) == "coding-agent::plain"


def test_agent_zeros_own_checkout_is_no_projects_repository(repo):
    assert bank(repo.path / "usr/projects/notes", host_root=repo.path) == "coding-agent::notes"


def test_the_rules_apply_in_order_and_say_which_did(repo, tmp_path):
    paths = {f"{tmp_path}/": "wide", str(repo.path): "narrow", str(repo.path / "sr"): "no", "src": "no"}

    assert bank(repo.path / "src", path_banks=paths, bank_id="fixed") == "narrow"
    assert bank(tmp_path / "other", path_banks=paths) == "wide"
    assert bank(tmp_path / "feature", path_banks={str(repo.path): "narrow"}) == "narrow"
    assert rule_of(workspace(repo.path, path_banks=paths)) == f"path_banks ({repo.path})"
    assert bank(repo.path, bank_id="fixed") == "fixed"
    assert rule_of(workspace(repo.path, bank_id="fixed")) == "bank_id"


def test_placeholders(repo, monkeypatch):
    template = "{harness}.{project}.{channel}.{user}"
    monkeypatch.delenv("HINDSIGHT_CHANNEL_ID", raising=False)
    monkeypatch.delenv("HINDSIGHT_USER_ID", raising=False)
    assert bank(repo.path / "src", bank_template=template) == "agent-zero.src.default.anonymous"

    monkeypatch.setenv("HINDSIGHT_CHANNEL_ID", "{user}")
    monkeypatch.setenv("HINDSIGHT_USER_ID", "u7")
    assert bank(repo.path / "src", bank_template=template) == "agent-zero.src.{user}.u7"

    choice = workspace(repo.path, bank_template="x-{repo}").choice
    assert choice.bank == "x-unknown"
    assert "{repo}" in choice.complaints[0]


def test_an_override_renames_once_and_changes_settings(repo):
    overrides = {"a": {"bank": "b", "recall_budget": "high", "seed_limit": "7"}, "b": {"bank": "c"}}
    chosen = workspace(repo.path, bank_id="a", bank_overrides=overrides)

    assert named_target(chosen).bank == "b"
    assert (chosen.settings.hindsight_recall_budget, chosen.settings.hindsight_seed_limit) == ("high", 7)
    assert rule_of(chosen) == "bank_id, renamed by bank_overrides"
    assert bank(repo.path, bank_scope="explicit", bank_id="a", bank_overrides=overrides) == "b"


@pytest.mark.parametrize(("value", "on"), [(True, False), ("true", False), ("maybe", False), ("false", True)])
def test_an_override_disables(repo, value, on):
    assert workspace(repo.path, bank_id="a", bank_overrides={"a": {"disabled": value}}).is_on is on


def test_a_bad_override_is_named_and_the_rest_applies(repo):
    override = {"recall_budget": "huge", "base_url": "x", "api_key": "hunter2", "max_memories": 2}
    chosen = workspace(repo.path, bank_id="a", bank_overrides={"a": override})

    assert len(chosen.choice.complaints) == 3
    assert (chosen.settings.hindsight_recall_budget, chosen.settings.hindsight_max_memories) == ("low", 2)
    assert "hunter2" not in str(chosen.settings.public())


def test_a_backup_of_usr_is_no_projects_repository(tmp_path):
    Repo(tmp_path / "usr")
    assert bank(tmp_path / "usr/projects/notes", host_root=tmp_path) == "coding-agent::notes"


@pytest.mark.parametrize(("key", "on"), [("a0:v2:project:p-1f", False), ("a0:v2:project:q-1f", True)])
def test_an_adopted_bank_is_overridden_under_its_own_name(tmp_path, key, on):
    assert workspace(tmp_path, bank_scope="project", bank_overrides={key: {"disabled": True}}).is_on is on
