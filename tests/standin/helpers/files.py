import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def get_base_dir():
    return str(ROOT)


def get_abs_path(*parts):
    return str(ROOT.joinpath(*parts))


def fill_template(path, values):
    return re.sub(r"{{(\w+)}}", lambda slot: str(values.get(slot[1], slot[0])), path.read_text())
