"""How the user will have said what an extractor wrote down about "User". English only."""

import re

_SUBJECT = re.compile(r"(?:the )?user(?P<owns>['\u2019]s)? (?P<rest>\S.*)", re.IGNORECASE | re.DOTALL)
_VERB = re.compile(r"\A((?:(?:always|never|often|sometimes|also|still|now|\w+ly) )?)([a-z]+)")
_IRREGULAR = {"is": "am", "has": "have", "hasn": "haven", "doesn": "don", "was": "was"}
_ENDING = re.compile(r"(?<=ch|sh|ss|[dg]o|.x)es$|(?<!s)s$")
_THEIR = re.compile(r"\b(?:his|her|their)\b")
_SHORTENED = {"I am ": "I'm ", "I have ": "I've ", "I do not ": "I don't "}


def first_person(fact: str) -> set[str]:
    """The subject stays in each, since the rest alone is as true of someone else."""
    if not (found := _SUBJECT.fullmatch(fact.strip())):
        return set()
    rest = found["rest"]
    said = f"My {rest}" if found["owns"] else f"I {_VERB.sub(lambda verb: verb[1] + _plain(verb[2]), rest)}"
    forms = {said, _THEIR.sub("my", said)}
    for long, short in _SHORTENED.items():
        forms |= {form.replace(long, short, 1) for form in forms}
    return forms | {form.replace("'", "\u2019") for form in forms}


def _plain(verb: str) -> str:
    return _IRREGULAR.get(verb) or _ENDING.sub("", re.sub(r"(?<=\w\w)ies$", "y", verb))
