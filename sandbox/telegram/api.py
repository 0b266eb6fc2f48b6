"""Telegram's HTTP endpoints."""

import json

from aiohttp import web

from ..chats import File
from ..service import ApiError, Json
from .content import bad_request
from .methods import METHODS
from .network import Network

JSON_ARGUMENTS = (
    *("allowed_updates", "caption_entities", "commands", "entities", "link_preview_options"),
    *("reply_markup", "reply_parameters", "scope"),
)
FLAGS = ("can_stop", "disable_web_page_preview", "drop_pending_updates", "show_alert")


class Telegram(Network):
    def routes(self) -> list[web.RouteDef]:
        return [
            web.route("*", "/bot{token}/{method}", self._call),
            web.get("/file/bot{token}/documents/{file}", self._download),
        ]

    def refusal(self, error: ApiError) -> web.Response:
        status = 403 if error.error.startswith("Forbidden") else error.status
        description = error.error
        if status == 429:
            description = f"Too Many Requests: retry after {error.details['retry_after']}"
        body = {"ok": False, "error_code": status, "description": description}
        return web.json_response(
            body | ({"parameters": error.details} if error.details else {}), status=status
        )

    def _authenticate(self, request: web.Request) -> None:
        if request.match_info["token"] != self.token:
            raise ApiError("Unauthorized", 401)

    async def _call(self, request: web.Request) -> web.StreamResponse:
        method, args = request.match_info["method"], await _arguments(request)

        async def perform() -> web.Response:
            self._authenticate(request)
            _decode(args)
            if method == "getUpdates":
                result = await self.get_updates(args)
            elif method in METHODS:
                result = METHODS[method](self, args)
            else:
                raise ApiError("Not Found", 404)
            return web.json_response({"ok": True, "result": result})

        return await self.answer(request, method, args, perform)

    async def _download(self, request: web.Request) -> web.StreamResponse:
        file_id = request.match_info["file"]

        async def perform() -> web.Response:
            self._authenticate(request)
            if file_id not in self.files:
                raise ApiError("Not Found", 404)
            return web.Response(body=self.files[file_id].data)

        return await self.answer(request, "download", {"file_id": file_id}, perform)


async def _arguments(request: web.Request) -> Json:
    args: Json = dict(request.query)
    if request.content_type == "application/json" and request.can_read_body:
        return args | await request.json()
    for name, value in (await request.post()).items():
        if isinstance(value, web.FileField):
            with value.file:
                value = File(value.filename, value.file.read(), value.content_type)
        args[name] = value
    return args


def _decode(args: Json) -> None:
    """Forms carry everything as text."""
    for name in (*JSON_ARGUMENTS, *FLAGS):
        if isinstance(args.get(name), str):
            try:
                args[name] = json.loads(args[name])
            except ValueError:
                raise bad_request(f"can't parse {name} JSON object") from None
