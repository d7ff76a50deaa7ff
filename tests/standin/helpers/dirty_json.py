import json


def try_parse(text):
    try:
        return json.loads(text)
    except ValueError:
        return text
