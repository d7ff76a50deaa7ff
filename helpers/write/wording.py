"""What a fact's words say, without a model. The word lists only sharpen a comparison in their languages."""

import re

from ..store.words import FILLER, words_of

STEM = 5
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|es|e|(?<!s)s)$")
# How extractors open a fact, whatever it is about.
_FRAME = re.compile(
    r"users?|his|her|he|she|currently|located|named|called|problem|solution|(?:dis)?likes?|prefers?|loves?|"
    r"enjoys?|avoids?|uses?|strong(?:ly)?|aversion|preference|favou?rite|der|die|das|ist|(?:be)?nutzers?"
)
_CHANGE = re.compile(
    r"\b(?:now|no longer|any ?more|instead|actually|moved|relocated|switched|changed|migrated|renamed|"
    r"replaced|upgraded|stopped|quit|gave up|jetzt|nicht mehr|umgezogen|verschoben|gewechselt|geändert|"
    r"ahora|ya no|maintenant|désormais|agora|adesso|теперь|больше не)\b|现在|改为|不再",
    re.IGNORECASE,
)
_DENIAL = re.compile(
    r"\b(?:no|not|never|cannot|dislikes?|hates?|avoids?|aversion|stopped|quit|gave up|nicht|kein\w*)\b|"
    r"n['’]t\b",
    re.IGNORECASE,
)
_JOINT = re.compile(r"[,;]\s|[，；、()]|\s(?:[-–—]|and|but|who|which|because|und|aber)\s|\s(?=not [A-Z])")
_SENTENCE = re.compile(r".+?(?:[.!?](?=\s|$)|[。！？]|$)", re.MULTILINE)


def stems(text: str) -> list[str]:
    """Of the words that tell one fact from another, in their order."""
    telling = (word for word in words_of(text) if not (FILLER.fullmatch(word) or _FRAME.fullmatch(word)))
    return [_ENDING.sub("", word)[:STEM] if word.isalpha() else word for word in telling]


def sentences(text: str) -> list[str]:
    return [sentence for found in _SENTENCE.findall(text) if (sentence := found.strip())]


def clauses(text: str) -> list[str]:
    """The items of a list count as clauses too."""
    return [clause for one in sentences(text) for part in _JOINT.split(one) if (clause := part.strip())]


def tells_of_change(text: str) -> bool:
    return bool(_CHANGE.search(text))


def denies(text: str) -> bool:
    return bool(_DENIAL.search(text))
