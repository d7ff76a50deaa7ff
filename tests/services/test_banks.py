"""Naming, adopting and setting up banks on the real server."""

import pytest

from helpers.core.outcomes import PlainError
from tests.harness import eventually

from .bank import unique

FACT = "The kiln runs at 1240 degrees."


def lists_banks(request):
    return "/banks?q=" in request.path


@pytest.fixture
def project():
    return unique("Clay_Studio ")


def older_bank(rig, project, digest):
    return f"{rig.settings.hindsight_bank_id_prefix}:v2:project:{project.lower().replace(' ', '-')}-{digest}"


@pytest.mark.parametrize("name", ["a/b 100% Керамика?#", "陶" * 300, ".."])
def test_any_project_name_gets_a_working_bank(rig, server, name):
    rig.chat(name).tell(FACT)
    rig.drain()

    assert server.banks(rig.settings.hindsight_bank_id_prefix) == [rig.bank(name)]
    assert FACT in rig.chat(name).ask("kiln degrees")


def test_an_explicit_id_is_escaped_exactly_once(rig, server):
    bank = unique("team::100%25 a?b#Ж")
    rig.configure(bank_scope="explicit", bank_id=bank)
    rig.chat("any project").tell(FACT)
    rig.drain()

    assert server.banks(bank[-10:]) == [bank]


@pytest.mark.parametrize("bank", ["", "..", "a/b"])
def test_an_unusable_explicit_id_is_reported_and_its_turns_are_kept(rig, proxy, server, bank):
    rig.configure(bank_scope="explicit", bank_id=bank, bank_config_policy="never")
    rig.chat().tell(FACT)

    assert "hindsight_bank_id" in eventually(lambda: rig.open_problems().get("hindsight_unreachable"))
    assert not proxy.seen("/memories")

    rig.configure(bank_id=unique())
    rig.act("move", state="queued")
    rig.drain()
    assert FACT in server.texts(rig.bank())[0]


def test_the_one_older_bank_is_adopted_and_remembered(rig, proxy, server, project):
    adopted = older_bank(rig, project, "9f3a1c")
    server.seed(adopted, FACT)
    server.configure(older_bank(rig, f"{project} web", "77aa01"), reflect_mission="Another project's.")
    chat = rig.chat(project)

    assert FACT in chat.ask("kiln degrees")
    chat.answer()
    rig.drain()
    assert len(server.documents(adopted)) == 2

    server.configure(older_bank(rig, project, "000000"), reflect_mission="A second one, later.")
    rig.restart()
    proxy.cut(lists_banks)
    assert FACT in rig.chat(project).ask("kiln degrees")
    assert not server.banks(rig.bank(project))


def test_an_outage_does_not_start_a_second_bank(rig, proxy, server, project):
    adopted = older_bank(rig, project, "9f3a1c")
    server.seed(adopted, FACT)
    proxy.answer(lists_banks, {"detail": "database is down"}, status=500)
    chat = rig.chat(project)
    chat.ask("Told during the outage.")
    chat.answer()
    rig.hurry(lambda: len(proxy.seen(lists_banks)) > 3)

    proxy.heal()
    rig.drain()

    assert len(server.documents(adopted)) == 2
    assert not server.banks(rig.bank(project))


def test_two_older_banks_wait_for_the_users_choice(rig, server, project):
    first, second = older_bank(rig, project, "111111"), older_bank(rig, project, "222222")
    server.seed(first, "The kiln is cold.")
    server.seed(second, FACT)
    chat = rig.chat(project)

    assert chat.ask("kiln degrees") == ""
    chat.answer()
    assert first in rig.open_problems()["hindsight_bank_ambiguous"]
    assert rig.backend.snapshot()["undecided_banks"] == {project: [first, second, rig.bank(project)]}
    with pytest.raises(PlainError, match="no bank of that name"):
        rig.act("choose_bank", project, bank="a typo")

    rig.act("choose_bank", project, bank=second)
    rig.drain()

    assert [len(server.documents(bank)) for bank in (first, second)] == [1, 2]
    assert FACT in rig.chat(project).ask("kiln degrees")
    assert not rig.open_problems()


def test_two_projects_never_adopt_the_same_bank_unasked(rig, server, project):
    server.seed(older_bank(rig, project, "9f3a1c"), FACT)

    assert FACT in rig.chat(project).ask("kiln degrees")
    assert rig.chat(project.upper()).ask("kiln degrees") == ""
    assert "hindsight_bank_ambiguous" in rig.open_problems()


def test_a_bank_under_another_prefix_is_never_adopted_unasked(rig, server, project):
    server.seed(f"a0:v2:project:{project.lower().replace(' ', '-')}-9f3a1c", FACT)

    assert rig.chat(project).ask("kiln degrees") == ""
    assert "hindsight_bank_ambiguous" in rig.open_problems()


def test_a_new_bank_gets_its_missions_once(rig, proxy, server):
    rig.configure(retain_extraction_mode="custom")
    for turn in ("First", "Second"):
        rig.chat().tell(turn)
        rig.drain()
        rig.restart()

    overrides = server.overrides(rig.bank())
    assert overrides["retain_mission"] == rig.settings.hindsight_retain_mission
    assert overrides["retain_extraction_mode"] == "custom"
    assert [request.method for request in proxy.seen("/config")] == ["GET", "PATCH"]


@pytest.mark.parametrize(
    ("policy", "keeps_its_own", "is_filled"),
    [("fill_empty", True, True), ("overwrite", False, True), ("never", True, False)],
)
def test_a_shared_banks_own_mission_follows_the_policy(rig, server, policy, keeps_its_own, is_filled):
    rig.configure(bank_config_policy=policy)
    server.configure(rig.bank(), retain_mission="Written by hand.")
    rig.chat().tell(FACT)
    rig.drain()

    overrides = server.overrides(rig.bank())
    assert (overrides["retain_mission"] == "Written by hand.") is keeps_its_own
    assert ("retain_custom_instructions" not in overrides) is keeps_its_own
    assert ("reflect_mission" in overrides) is is_filled


def test_a_server_that_refuses_missions_still_gets_the_turns(rig, proxy, server):
    proxy.answer("/config", {"detail": "Bank configuration API is disabled."}, status=404)
    rig.chat().tell(FACT)
    rig.drain()

    assert len(server.documents(rig.bank())) == 1
    assert "disabled" in rig.told("hindsight_missions")[0].message
    assert len(proxy.seen("/config")) == 1


def test_the_connection_test_checks_the_key(rig):
    assert rig.act("test")["bank"] == rig.bank()

    rig.configure(api_key="")
    with pytest.raises(PlainError, match=r"HTTP 401.*hindsight_api_key"):
        rig.act("test")
