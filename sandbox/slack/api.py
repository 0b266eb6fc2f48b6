"""Slack's HTTP endpoints."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from aiohttp import web

from ..service import ApiError, Json, about_one_a_second
from . import chat_methods, lookup_methods, stream_methods, view_methods
from .workspace import Workspace

RESPONSE_URL_USES = 5
RESPONSE_URL_SECONDS = 1800
JSON_ARGUMENTS = ("blocks", "chunks", "files", "metadata", "view")
FLAGS = ("include_all_metadata", "include_locale", "inclusive", "mrkdwn", "unfurl_links", "unfurl_media")


class Method(NamedTuple):
    perform: Callable[[Workspace, Json], Json]
    scope: str = ""
    per_minute: int = 100


METHODS = {
    "auth.test": Method(lookup_methods.auth_test, per_minute=600),
    "apps.connections.open": Method(lookup_methods.open_connection),
    "agents.sessions.setStatus": Method(stream_methods.set_status, "chat:write", 50),
    "chat.postMessage": Method(chat_methods.post_message, "chat:write", 600),
    "chat.postEphemeral": Method(chat_methods.post_ephemeral, "chat:write"),
    "chat.update": Method(chat_methods.update, "chat:write", 50),
    "chat.delete": Method(chat_methods.delete, "chat:write", 50),
    "chat.startStream": Method(stream_methods.start, "chat:write", 20),
    "chat.appendStream": Method(stream_methods.append, "chat:write"),
    "chat.stopStream": Method(stream_methods.stop, "chat:write", 20),
    "conversations.history": Method(lookup_methods.history, per_minute=50),
    "conversations.replies": Method(lookup_methods.replies, per_minute=50),
    "conversations.info": Method(lookup_methods.conversation_info, per_minute=50),
    "conversations.open": Method(lookup_methods.open_conversation, "im:write", 50),
    "files.delete": Method(lookup_methods.delete_file, "files:write", 50),
    "files.info": Method(lookup_methods.file_info, "files:read"),
    "files.getUploadURLExternal": Method(lookup_methods.upload_url, "files:write"),
    "files.completeUploadExternal": Method(lookup_methods.complete_upload, "files:write"),
    "usergroups.users.list": Method(lookup_methods.usergroup_users, "usergroups:read", 20),
    "users.info": Method(lookup_methods.user_info, "users:read"),
    "views.open": Method(view_methods.open_view),
    "views.push": Method(partial(view_methods.open_view, push=True)),
    "views.update": Method(view_methods.update_view),
    "views.publish": Method(view_methods.publish_view),
}


class Slack(Workspace):
    def routes(self) -> list[web.RouteDef]:
        return [
            web.route("*", "/api/{method}", self._call),
            web.get("/slack/socket", self.serve_socket),
            web.post("/slack/respond/{key}", self._respond),
            web.post("/slack/upload/{file}", self._upload),
            web.get("/slack/files/{file}", self._download),
        ]

    def refusal(self, error: ApiError) -> web.Response:
        headers = {"Retry-After": str(error.details["retry_after"])} if error.status == 429 else None
        status = 200 if error.status == 400 else error.status
        body = {"ok": False, "error": error.error, **error.details}
        return web.json_response(body, status=status, headers=headers)

    async def _call(self, request: web.Request) -> web.StreamResponse:
        name = request.match_info["method"]
        args: Json = dict(request.query)
        if request.content_type == "application/json" and request.can_read_body:
            args |= await request.json()
        else:
            args |= await request.post()
        token = args.pop("token", "") or request.headers.get("Authorization", "").removeprefix("Bearer ")

        async def perform() -> web.Response:
            if not (method := METHODS.get(name)):
                raise ApiError("unknown_method")
            self._authenticate(name, token)
            if method.scope:
                lookup_methods.need_scope(self, method.scope)
            posting = about_one_a_second(str(args.get("channel"))) if name == "chat.postMessage" else []
            self.spend([(name, method.per_minute, 60), *posting])
            _decode(args)
            headers = {"x-oauth-scopes": ",".join(sorted(self.scopes))}
            return web.json_response({"ok": True, **method.perform(self, args)}, headers=headers)

        return await self.answer(request, name, args, perform)

    def _authenticate(self, method: str, token: str) -> None:
        if not token:
            raise ApiError("not_authed")
        if token not in (self.bot_token, self.app_token):
            raise ApiError("invalid_auth")
        if (token == self.app_token) != (method == "apps.connections.open"):
            raise ApiError("not_allowed_token_type")

    async def _respond(self, request: web.Request) -> web.StreamResponse:
        args = await request.json()

        async def perform() -> web.Response:
            if not (found := self.response_urls.get(request.match_info["key"])):
                raise ApiError("invalid_url", 404)
            person, place, source, since, uses = found
            if self.clock() - since > RESPONSE_URL_SECONDS:
                raise ApiError("expired_url", 404)
            if len(uses) >= RESPONSE_URL_USES:
                raise ApiError("used_url", 404)
            uses.append(args)
            chat_methods.respond(self, person, place, source, args)
            return web.json_response({"ok": True})

        return await self.answer(request, "response_url", args, perform)

    async def _upload(self, request: web.Request) -> web.StreamResponse:
        file_id, data = request.match_info["file"], await request.read()

        async def perform() -> web.Response:
            if file_id not in self.files:
                raise ApiError("file_not_found", 404)
            self.files[file_id] = replace(self.files[file_id], data=data)
            return web.Response(text=f"OK - {len(data)}")

        return await self.answer(request, "upload", {"file": file_id}, perform)

    async def _download(self, request: web.Request) -> web.StreamResponse:
        file_id = request.match_info["file"]

        async def perform() -> web.Response:
            if (
                request.headers.get("Authorization") != f"Bearer {self.bot_token}"
                or "files:read" not in self.scopes
            ):
                return web.Response(
                    text="<!DOCTYPE html><title>Sign in | Slack</title>", content_type="text/html"
                )
            if not (file := self.files.get(file_id)):
                raise ApiError("file_not_found", 404)
            return web.Response(body=file.data, headers={"Content-Type": file.media_type})

        return await self.answer(request, "download", {"file": file_id}, perform)


def _decode(args: Json) -> None:
    """Forms and query strings carry everything as text."""
    for name in JSON_ARGUMENTS:
        if isinstance(args.get(name), str):
            try:
                args[name] = json.loads(args[name])
            except ValueError:
                raise ApiError("invalid_arguments") from None
    for name in FLAGS:
        if name in args:
            args[name] = str(args[name]).lower() in ("1", "true")
