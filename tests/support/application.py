"""A user's service on loopback, with a JSON shape of its own."""

import asyncio

from aiohttp import web

from tests.support.server import LoopbackServer


class Application(LoopbackServer):
    def __init__(self):
        self.requests, self.bodies, self.widths = [], [], []
        # Gives a response, or the JSON of one, for a request's body.
        self.answer = lambda body: {"data": {"answer": "네"}}
        self.seconds = self._running = 0

    def settings(self, name="BOT", **parts):
        usual = {
            "URL": f"{self.url}/chat",
            "BODY": '{"q": "{{question}}"}',
            "ANSWER": "data.answer",
        }
        parts = {"PROVIDER": "http"} | usual | parts
        return {f"KOEVAL_ENDPOINT_{name}_{part}": value for part, value in parts.items()}

    async def handle(self, request):
        body = await request.json()
        self.requests.append(request)
        self.bodies.append(body)
        self._running += 1
        self.widths.append(self._running)
        await asyncio.sleep(self.seconds)
        self._running -= 1
        found = self.answer(body)
        return found if isinstance(found, web.Response) else web.json_response(found)
