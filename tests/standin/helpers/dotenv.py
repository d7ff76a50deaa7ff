import os

import dotenv

from helpers.files import get_abs_path


def load_dotenv():
    dotenv.load_dotenv(get_abs_path("usr", ".env"), override=True)


def get_dotenv_value(key, default=None):
    return os.environ.get(key, default)
