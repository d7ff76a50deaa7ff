"""A small stand-in for Agent Zero: its loader, turn loop and memory seams, with their faults left in."""

import argparse
import logging
import secrets

from flask import Flask, redirect, request, session
from werkzeug.serving import make_server

from helpers import api, dotenv, extension, login, plugins
from helpers.defer import DeferredTask


def login_page():
    expected = (dotenv.get_dotenv_value("AUTH_LOGIN"), dotenv.get_dotenv_value("AUTH_PASSWORD"))
    if request.method == "POST" and (request.form["username"], request.form["password"]) == expected:
        session["authentication"] = login.get_credentials_hash()
        return redirect("/")
    return "Log in"


@extension.extensible
def init_a0():
    DeferredTask("JobLoop").start_task(extension.call_extensions_async, "job_loop")
    plugins.watch_toggles()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--host")
    parser.add_argument("--port", type=int)
    options, _ = parser.parse_known_args()
    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    dotenv.load_dotenv()
    extension.call_extensions_sync("startup_migration")
    app = Flask("standin")
    app.secret_key = secrets.token_hex()
    app.add_url_rule("/login", view_func=login_page, methods=["GET", "POST"])
    api.register_api_route(app)
    init_a0()
    make_server(options.host, options.port, app, threaded=True).serve_forever()


if __name__ == "__main__":
    main()
