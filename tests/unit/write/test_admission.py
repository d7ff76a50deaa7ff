import asyncio
import json

import pytest
import yaml

from helpers.steps import run
from helpers.write import dropped
from helpers.write.admission import ADMIT, Extraction
from helpers.write.echoes import History
from helpers.write.reply import Unreadable, entries_of
from helpers.write.worth import why_dropped
from tests.unit.native_stores import Rig

TEA, DOG = "User likes tea.", "User's dog is Max."
OSLO = "The staging database is in Oslo."


def lenient(text):
    try:
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise ValueError from error


@pytest.mark.parametrize(
    "reply",
    [
        json.dumps([TEA, DOG, TEA, "", None]),
        json.dumps([{"fact": TEA}, {"Memory": DOG, "category": "a pet of theirs"}]),
        json.dumps([{"user_preference": TEA, "confidence": 0.9}, DOG]),
        json.dumps({"memories": [TEA, {"text": DOG}], "tags": ["drinks"], "reasoning": "Both will last."}),
        json.dumps({"result": {"facts": [TEA, DOG]}}),
        json.dumps({"thoughts": ["I should read the history."], "output": [TEA, DOG]}),
        json.dumps([json.dumps({"fact": TEA}), DOG]),
        f'[\n  "{TEA}"\n  "{DOG}"\n]',
        json.dumps({"preferences": [TEA], "pets": [DOG]}),
        json.dumps({"facts": [TEA], "pets": [DOG], "labels": ["drinks"], "turns": [1, 2]}),
        json.dumps({"memories": [], "facts": [TEA], "notes": [{"text": DOG, "about": ["the dog"]}]}),
        f'From turn [1] and {{the rest}}, with {{"port": 80}}: ["{TEA}", "{DOG}"] and no ["hi"].',
        f'I left out ["User said hello to the assistant, and again."].\n```json\n["{TEA}", "{DOG}"]\n```',
        f'~~~json\n[\n  "{TEA}",\n  "{DOG}",\n]\n~~~\nSee ["that"].',
        f'Mind the {{"brace": then\n["{TEA}", "{DOG}"]',
        f'<think>Perhaps\n["User is a cat."]\nNo.</think>\n["{TEA}", "{DOG}"]',
        f'{{"fact": "{TEA}"}}\n{{"fact": "{DOG}"}}',
        f"[{{fact: '{TEA}'}}, \"{DOG}\"]",
    ],
)
def test_a_list_is_read_in_any_usual_shape(reply):
    assert entries_of(reply, lenient) == [TEA, DOG]


@pytest.mark.parametrize(
    "reply",
    ["[]", "{}", "None", '{"memories": []}', "Nothing here: []", "No durable information to memorize."],
)
def test_a_reply_may_hold_nothing(reply):
    assert entries_of(reply, lenient) == []


@pytest.mark.parametrize(
    "reply",
    [
        'I cannot help with "that" request.',
        f'["{TEA}", "User\'s dog [1] is',
        f'[{{"fact": "{TEA}"}}, {{"fact": "User',
        '{"error": "The model is over its limit."}',
        '[{"name": "Al", "pet": "Max"}]',
        '{"tool_name": "response", "tool_args": {"text": "Hello there, user."}}',
        '{"reasoning": "Let me see what there is."}',
        "[1, 2]",
        '"Sorry, I cannot help with that."',
        "[\"I'm sorry, but I can't do that.\"]",
        f"No solutions, but facts:\n- {TEA}",
        "<think>Let me see",
        "[" * 5000,
    ],
    ids=lambda reply: reply[:30],
)
def test_any_other_reply_is_unreadable(reply):
    with pytest.raises(Unreadable):
        entries_of(reply, lenient)


def test_a_fact_that_opens_like_an_empty_reply_is_a_fact():
    facts = ["Nothing may be deployed on Fridays.", "No facts go inside <think> or </think>."]
    assert entries_of(json.dumps(facts), lenient) == facts


def test_backslashes_that_the_model_did_not_escape_stay():
    reply = r'["Data is in D:\data\new", "Ids match \d+ or B:\nC:\\ids"]'
    assert entries_of(reply, lenient) == [r"Data is in D:\data\new", "Ids match \\d+ or B:\nC:\\ids"]


def test_solutions_keep_their_two_parts():
    reply = json.dumps({"solutions": [{"Problem": "No sound.", "Solution": ["Open it.", "Unmute."]}]})
    assert entries_of(reply, lenient) == [{"problem": "No sound.", "solution": "Open it.\nUnmute."}]


@pytest.mark.parametrize(
    "fact",
    [
        "The user is allergic to peanuts",
        "User's name is Al",
        "User ran a marathon",
        "User ran for mayor in 2019.",
        "User ran marathons as a student.",
        "User ran marketing at Google",
        "User ran sales at Acme",
        "User ran growth at Stripe.",
        "User told me his wife is called Ann",
        "User told the assistant the wedding is on 3 June",
        "User smokes",
        "Name: Al",
        "User is an estate agent and opened an office in Bergen.",
        "User works as a temp at a law firm.",
        "User wanted to be a pilot as a child.",
        "User told the assistant that she is allergic to peanuts.",
        "User asked to be called Sam.",
        "Der Kunde bevorzugt Rechnungen auf Papier.",
        "Пользователь вегетарианец",
        "用户对花生过敏",
        "Hello Kitty is the favourite of the user's daughter.",
    ],
)
def test_a_fact_is_kept_in_any_language(fact):
    assert why_dropped(fact) is None


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("Hello", "greeting"),
        ("Hi there, how are you?", "greeting"),
        ("User greeted with 'hi'", "greeting"),
        ("The report is in /tmp/out.", "temporary"),
        ("The project uses the server at localhost:8080.", "one machine"),
        ("User ran pytest in the project.", "command"),
        ("User ran pytest at HEAD.", "command"),
        ("User told me to check what is in her draft.", "request"),
        ("User ran `ls -la`.", "command"),
        ("User ran the migration script.", "command"),
        ("The build ended with exit code 1.", "command"),
        ("The assistant fixed the login form.", "work"),
        ("The markdown script generated sample.html with 181 bytes.", "work"),
        ("Task completed", "work"),
        ("The user asked to build a todo app.", "request"),
        ("User told the assistant to delete the draft.", "request"),
        ("User is a nurse, and the assistant wrote her rota.", "work"),
        ("Dog Information", "title"),
        ("User's name", "title"),
    ],
)
def test_what_the_host_rejects_on_purpose_stays_out(line, reason):
    assert reason in why_dropped(line)


@pytest.mark.parametrize(
    ("known", "message", "fact", "is_kept"),
    [
        (OSLO, "Write the runbook for staging.", "Staging database is in Oslo", False),
        (OSLO, "Where is staging?", "The user's staging database is hosted in Oslo.", False),
        (f"area: main\nContent: {OSLO}\n\narea: main\nContent: {TEA}", "Go on.", OSLO, False),
        (OSLO, "The staging database is in Oslo, as you know.", OSLO, True),
        (OSLO, "We moved it back to Oslo.", OSLO, True),
        (OSLO, "we moved staging back to Oslo", OSLO, True),
        (OSLO, "We moved it from Dublin to Oslo.", OSLO, True),
        (OSLO, "No, it is in Oslo, not Dublin.", OSLO, True),
        (OSLO, "We moved it to Oslo last week.", OSLO, True),
        (OSLO, "We moved staging back to Dublin.", OSLO, False),
        (OSLO, "Deploy to staging now.", OSLO, False),
        (OSLO, "Staging has no backups, please add some.", OSLO, False),
        (OSLO, "Back up the staging database.", OSLO, False),
        (OSLO, "Book a flight to Oslo now.", OSLO, False),
        (OSLO, "We moved the staging database from Oslo to Dublin.", OSLO, False),
        (OSLO, "The staging database is no longer in Oslo.", OSLO, False),
        ("User smokes.", "I quit smoking.", "User smokes.", False),
        ("User dislikes olives.", "I hate olives.", "User dislikes olives.", True),
        (OSLO, "Where is staging?", "The staging database is in Dublin.", True),
        (OSLO, "It is gone.", "The staging database is not in Oslo.", True),
        ("User's sister lives in Oslo.", "Me too.", "User lives in Oslo.", True),
        ("User prefers tea over coffee.", "The reverse.", "User prefers coffee over tea.", True),
        ("User likes olives.", "I went off them.", "User dislikes olives.", True),
        ("User is a nurse.", "I retired.", "User was a nurse.", True),
        ("User keeps dogs.", "Ich habe auch Katzen.", "User keeps dogs and cats.", True),
        ("User writes C.", "Also that.", "User writes C++.", True),
        ("The project runs on Postgres 14.", "Ok.", "The project runs on Postgres 16.", True),
    ],
)
def test_what_memory_showed_is_not_memorized_again(known, message, fact, is_kept):
    given = Extraction(json.dumps([fact]), lenient, (known,), (message,))
    assert asyncio.run(run(ADMIT, given, Rig().ports())).entries == (fact,) * is_kept


def test_the_extractor_gets_no_result_of_a_memory_tool():
    messages = [
        {"user_message": 'Say "where".'},
        {"tool_name": "memory_load", "tool_result": f'Content: "{OSLO}"\n'},
        {"tool_name": "search", "tool_result": TEA},
    ]
    history = History.of("\n".join(f"user: {json.dumps(message)}" for message in messages))

    assert OSLO not in history.text and TEA in history.text
    assert (history.results, history.messages) == ((f'Content: "{OSLO}"\n',), ('Say "where".',))


def test_the_list_of_dropped_lines_is_bounded_and_has_each_once():
    lines = dropped.DroppedFacts()
    for number in [*range(dropped.MOST_KEPT + 5), 7, 7]:
        lines.add("default", "chat", 0, f"Line {number}", "Why")
    newest, *others = lines.newest_first()
    assert (newest.text, len(others), others[-1].text) == ("Line 7", dropped.MOST_KEPT - 1, "Line 5")

    lines.settle(newest)
    lines.add("default", "chat", 0, "Line 7", "Why")
    assert lines.newest_first() == others
