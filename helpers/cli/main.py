"""The `memory-hardening` command."""

import click

from .backup import backup
from .browse import list_, search
from .demo import demo
from .doctor import doctor
from .explain import explain
from .history import history, purge, restore
from .install import install
from .migrate import migrate
from .repair import repair
from .transfer import export, import_

main = click.Group(
    "memory-hardening",
    [
        install,
        doctor,
        repair,
        explain,
        list_,
        search,
        history,
        backup,
        restore,
        purge,
        export,
        import_,
        migrate,
        demo,
    ],
    help="Look after Agent Zero's memory, also when Agent Zero will not start.",
    epilog="Exit codes: 0 healthy or done, 1 problems found or refused, 2 wrong usage.",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
