from functools import partial


class PrintStyle:
    standard = partial(print)
    hint = partial(print, "Hint:")
    info = partial(print, "Info:")
    success = partial(print, "Success:")
    warning = partial(print, "Warning:")
    debug = partial(print, "Debug:")
    error = partial(print, "Error:")

    def __init__(self, **style):
        self.print = print
