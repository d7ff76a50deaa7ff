"""Without arguments, the plugin's Execute button. With them, the `memory-hardening` command line.

Python puts this folder first on its path, so `helpers` is ours here and Agent Zero is not imported.
"""

import os
import sys
from pathlib import Path

from helpers.cli import button
from helpers.cli.main import main as command_line


def main() -> int:
    plugins = Path(__file__).absolute().parent.parent
    root = plugins.parents[1] if plugins.parts[-2:] == ("usr", "plugins") else None
    if root and len(sys.argv) == 1:
        button.press(root)
    else:
        if root:
            os.environ.setdefault("A0_ROOT", str(root))
        command_line()
    return 0  # A command that fails exits by itself.


if __name__ == "__main__":
    sys.exit(main())
