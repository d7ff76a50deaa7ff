import hashlib

from helpers.dotenv import get_dotenv_value


def get_credentials_hash():
    if user := get_dotenv_value("AUTH_LOGIN"):
        return hashlib.sha256(repr((user, get_dotenv_value("AUTH_PASSWORD"))).encode()).hexdigest()
    return None
