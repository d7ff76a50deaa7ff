"""Shows problems through the host's notifications, console and chat log."""

from collections.abc import Collection
from html import escape

from ..core.events import Problem
from ..core.text import well_formed
from . import a0

DISPLAY_SECONDS = 12


def notify(problem: Problem) -> None:
    host = a0.module("helpers.notification")
    title, message = well_formed(problem.title), well_formed(problem.message)
    _console(f"{title}. {message}")
    host.NotificationManager.send_notification(
        type=host.NotificationType(problem.severity),
        priority=host.NotificationPriority.HIGH,
        # The host renders these as HTML.
        title=escape(title, quote=False),
        message=escape(message, quote=False),
        display_time=DISPLAY_SECONDS,
        id=f"{a0.NAME}_{problem.kind}" + (f"_{well_formed(problem.scope)}" if problem.passing else ""),
    )


def blank(names: Collection[str], message: str) -> None:
    """Takes the text out of notifications that were shown, each named as `<kind>_<scope>`."""
    for item in list(a0.contexts().get_notification_manager().notifications):
        if str(item.id).removeprefix(f"{a0.NAME}_") in names:
            item.message = message


def log_recovery(problem: Problem) -> None:
    line = well_formed(f"Recovered ({problem.scope}): {problem.title}.")
    _console(line)
    if chat := a0.contexts().current():
        chat.log.log(type="info", content=f"Memory Hardening: {line}")


def _console(line: str) -> None:
    a0.module("helpers.print_style").PrintStyle(font_color="yellow").print(f"Memory Hardening: {line}")
