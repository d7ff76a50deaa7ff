from pathlib import Path

import helpers.store


def test_only_the_package_itself_reaches_behind_a_store():
    """`make imports` keeps its inner modules private, and this the one attribute that leads to them."""
    package = Path(helpers.store.__file__).parent
    others = [path for path in package.parent.rglob("*.py") if package not in path.parents]

    assert others and not [path for path in others if "._sessions" in path.read_text()]
