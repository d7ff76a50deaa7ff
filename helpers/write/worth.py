"""Tells a line that the host's filter rejects on purpose from a fact that merely misses its word lists."""

import re
from collections.abc import Callable

MISSES_LISTS = "It lacks the English words that Agent Zero's filter looks for."
LONGEST_READ = 5000


def _has(pattern: str) -> Callable[[str], object]:
    return re.compile(pattern, re.IGNORECASE).search


_GREETING = _has(
    r"^\W*(?:(?:hello|hi|hey|thanks|thank you|ok|okay|bye|goodbye|good (?:morning|evening|night)|hallo|"
    r"danke|guten \w+|hola|gracias|bonjour|merci|ciao|привет|спасибо|你好|谢谢|こんにちは)"
    r"(?:,? \w+)?\W*)+(?:how (?:are|can|may) .{0,30})?$|\b(?:user|agent|assistant) (?:greeted|thanked the|"
    r"said \W?(?:hello|hi|thanks|goodbye)\b)|^respond with .*greeting"
)
_TEMPORARY = _has(
    r"/tmp\b|\btmp/|\b(?:temporary|temp|workdir|(?:container|machine)-local|personal absolute path|"
    r"local (?:endpoint|port)|test marker|memory test|cleanup token|throwaway|(?:sample|demo) file|"
    r"validation directory|live-test|one-off|session-only)\b|^today is \w+\W*$"
)
_LOCAL = _has(
    r"\b(?:localhost|127\.0\.0\.1|0\.0\.0\.0|::1)\b|\[::1\]|/(?:home|Users)/[^/\s]+/|\b[a-z]:\\Users\\"
)
_OUTPUT = _has(
    r"\b(?:executed\s+[`'\"]?[\w./-]|(?:terminal command|command output|exit code|stdout|stderr)\b)"
)
_RAN = re.compile(r"\b[Rr]an\s+(\S+)((?:\s+\S+){0,3})")
_PROGRAM = _has(
    r"\b(?:command|script|test|suite|build|migration|query|linter|benchmark|installer|pipeline|job|"
    r"container|scan|check|backup|deploy(?:ment)?|server|app|code)s?\b|`|\s--?[a-z]|\w[/_]\w|\w\.[a-z]{2}"
)
# People also run races, firms and errands, for office and out of milk.
_NO_PROGRAM = re.compile(
    r"an?|the|his|her|their|my|our|its|in|into|for|out|away|with|at|on|to|from|across|over|through|every|"
    r"several|many|two|three|four|five|ten|half|track|cross(?:-country)?|\d.*|[A-Z].*|\w+ly|[\w-]{5,}s|"
    r"marketing|sales|finance|engineering|product|design|research|support|security|purchasing|recruiting"
)
_EMPLOYER = re.compile(r"(?: [a-z]+)? at [A-Z][a-z]")
_LASTING = _has(
    r"\b(?:prefers?|requires?|uses?|runs?|lives?|located|configured|default|current(?:ly)?|must|should|"
    r"always|never|constraint|path|endpoint|port|to be (?:called|addressed))\b"
)
_AGENTS_WORK = _has(
    r"\b(?:agent|assistant|codex|a0)\b.{0,80}\b(?:created|implemented|built|ran|tested|verified|fixed|wrote|"
    r"generated|saved|cleaned|inspected|synced|restarted|committed|staged|opened|reported|showed)\b"
)
_PROGRESS = _has(
    r"^(?:conversation start|memory search|(?:all |the )?(?:task|file|implementation|test)s? (?:was |were )?"
    r"(?:completed|created|passed))\b|"
    r"\b(?:fixed|generated|created|wrote|deleted)\b.{0,60}\w\.(?:py|[jt]s|html|css|json|txt|md|csv|sh|log)\b|"
    r"\w\.(?:py|[jt]s)\b.{0,40}\bwas fixed\b"
)
_REQUEST = _has(
    r"\buser\s+(?:asked|requested|wanted(?! to (?:be|become)\b)|prompted|instructed|"
    r"told(?! (?:\w+ ){1,2}(?:about|that|s?he|they|his|her|their)\b|"
    r" (?:(?!to\b)\S+ ){2,6}(?:is|are|was|were|has|have)\b))\b"
)
# An estate agent, a teaching assistant or a temp is not what the rules against such words are after.
_OCCUPATION = re.compile(
    r"\b(?:[Uu]ser (?:is|was)|work(?:s|ed) as) an? (?:\w+ ){0,2}?(?:agent|assistant|temp)\b"
)
_SHORT_FACT = re.compile(r"(?:[Uu]ser|[A-Z][a-z]+s|Is|Has|\w+:) \S+|\S+ \S+\.")


def why_dropped(text: str) -> str | None:
    """In words for the user. None for what is worth keeping."""
    text = _OCCUPATION.sub("has a job", text.strip()[:LONGEST_READ])
    is_lasting = _LASTING(text)
    if len(text) < 80 and _GREETING(text):
        return "It is a greeting or small talk."
    if _TEMPORARY(text):
        return "It is about something temporary."
    if _LOCAL(text):
        return "It names an address or path of one machine."
    if _OUTPUT(text) or any(_is_command(*found.groups()) for found in _RAN.finditer(text)):
        return "It is a command or its output."
    if not is_lasting and (_AGENTS_WORK(text) or _PROGRESS(text)):
        return "It reports work that was done."
    if not is_lasting and _REQUEST(text):
        return "It is a single request."
    return "It is a title or a word, and states nothing." if _is_title(text) else None


def _is_command(word: str, rest: str) -> bool:
    is_no_program = _NO_PROGRAM.fullmatch(word.rstrip(".,;")) or _EMPLOYER.match(rest)
    return bool(_PROGRAM(word + rest)) or not is_no_program


def _is_title(text: str) -> bool:
    """Other scripts say a whole sentence in one or two words."""
    if not text.isascii():
        return sum(map(str.isalpha, text)) < 3
    return not any(map(str.isalpha, text)) or (len(text.split()) < 3 and not _SHORT_FACT.fullmatch(text))
