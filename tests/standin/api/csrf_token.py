import secrets

from helpers.api import ApiHandler, session


class CsrfToken(ApiHandler):
    @classmethod
    def get_methods(cls):
        return ["GET"]

    @classmethod
    def requires_csrf(cls):
        return False

    async def process(self, input, request):
        return {"token": session.setdefault("csrf_token", secrets.token_hex())}
