import traceback


class HandledException(Exception):
    """Ends the turn without a retry. Whoever raises it has told the user."""


class RepairableException(Exception):
    """Shown to the model, which goes on with the turn."""


def format_error(error):
    return "".join(traceback.format_exception(error))
