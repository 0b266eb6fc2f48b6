"""The adapter protocol, for Slack."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing, suppress
from decimal import Decimal

from slack_bolt.async_app import AsyncApp
from slack_sdk.signature import SignatureVerifier
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ...approvals.identity import Account
from ...approvals.language import _
from ...approvals.question import Json
from ..content import Card, Content, Markdown
from ..events import Address, Attachment, Receiver, Sender
from ..protocol import Finding, MessageGone, Part, Preview, Profile, Refused, Status
from . import diagnosis, files, messages
from .blocks import text_of
from .calls import Api
from .cards import card_parts
from .events import COMMAND_PREFIX, PLATFORM, Installation, as_typed
from .intake import Intake
from .manifest import BASE_SCOPES
from .markdown import markdown_parts
from .modals import MODAL_FIELDS
from .people import People, profile_of
from .streaming import AgentFeatures, SlackPreview
from .transports import EVENTS_PATH, listen_on_socket, own_app, serve_request


class SlackAdapter:
    platform = PLATFORM
    command_prefix = COMMAND_PREFIX
    modal_fields = MODAL_FIELDS
    one_listener = False

    def __init__(
        self,
        bot_token: str | None,
        *,
        app_token: str | None = None,
        signing_secret: str | None = None,
        api_url: str | None = None,
        pace: bool = True,
        bolt_app: AsyncApp | None = None,
        scopes: Sequence[str] = BASE_SCOPES,
    ) -> None:
        """`bolt_app` is an app that its owner serves; its token and address are then the defaults.
        `scopes` are those that `diagnose` looks for."""
        if bolt_app:
            bot_token, api_url = bot_token or bolt_app.client.token, api_url or bolt_app.client.base_url
            app_token = signing_secret = None
        self._api = Api(bot_token or "", api_url, pace=pace)
        self._app_token = (app_token or "").strip()
        self._signing_secret = (signing_secret or "").strip()
        self._hosted = bolt_app is not None
        self._scopes = scopes
        self._people = People(self._api)
        self._features = AgentFeatures(self._api)
        self._intake = Intake(self._api, bolt_app)
        self._app: AsyncApp | None = None
        self._me: Installation | None = None
        if bolt_app:
            bolt_app.use(self._intake)

    async def connect(self, receive: Receiver, commands: Sequence[tuple[str, str]]) -> None:
        """Slack has no menu for `commands`: the manifest's one slash command stands for them all."""
        self._api.open()
        try:
            finding, me = await diagnosis.check_bot_token(self._api)
            diagnosis.require(finding)
            diagnosis.require(await self._check_delivery(self._api))
        except BaseException:
            await self._api.aclose()
            raise
        assert me
        self._me = me
        self._intake.open(receive, me)
        if not self._hosted:
            self._app = own_app(self._api, self._intake)

    def routes(self) -> list[Route]:
        if not self._signing_secret:
            return []
        verifier = SignatureVerifier(self._signing_secret)

        async def events(request: Request) -> Response:
            return await serve_request(request, self._app, verifier)

        return [Route(EVENTS_PATH, events, methods=["POST"])]

    async def listen(self) -> None:
        if self._app and self._app_token:
            await listen_on_socket(self._app, self._app_token)

    async def close(self) -> None:
        await self._intake.close()
        await self._api.aclose()

    def render(self, content: Content) -> list[Part]:
        if isinstance(content, Markdown):
            return markdown_parts(content.text)
        if isinstance(content, Card):
            return card_parts(content)
        if not content.base64:
            # Slack takes no empty file.
            return card_parts(Card(text=_("The file {name} is empty.").format(name=content.name)))
        return [{"file": {"name": content.name or "file", "base64": content.base64}}]

    async def send(self, address: Address, part: Part, key: str) -> str:
        if "file" in part:
            return await files.upload(self._api, address, part["file"])
        return await messages.post(self._api, address, part, key)

    async def find(self, address: Address, key: str) -> str | None:
        return await messages.find(self._api, address, key, await self._installation())

    async def edit(self, address: Address, message_id: str, part: Part) -> None:
        if "file" in part or files.is_file_id(message_id):
            raise MessageGone("Slack cannot edit a file into or out of a message")
        await messages.update(self._api, address, message_id, part)

    async def delete(self, address: Address, message_id: str) -> None:
        if files.is_file_id(message_id):
            await files.delete(self._api, message_id)
        else:
            await messages.delete(self._api, address, message_id)

    def preview(self, address: Address, reader: Account, opened: Callable[[str], Awaitable[None]]) -> Preview:
        async def recipient() -> Json:
            user = await self._people.user(_id(reader))
            return {"recipient_user_id": user["id"], "recipient_team_id": user.get("team_id")}

        return SlackPreview(self._api, self._features, address, recipient, opened)

    async def set_status(self, address: Address, status: Status) -> None:
        await self._features.set_status(address, status)

    def thread_under(self, address: Address, message_id: str) -> Address:
        if address.thread or files.is_file_id(message_id):
            return address
        return Address(PLATFORM, address.chat, message_id)

    async def direct_address(self, account: Account) -> Address:
        opened = await self._api.call("conversations.open", users=_id(account))
        return Address(PLATFORM, opened["channel"]["id"])

    async def profile(self, sender: Sender) -> Profile:
        return profile_of(await self._people.user(_id(sender.account)), await self._installation())

    async def group_members(self, group: str) -> frozenset[Account]:
        listed = await self._api.call("usergroups.users.list", usergroup=_id(group))
        return frozenset(f"{PLATFORM}:{user}" for user in listed["users"])

    async def earlier_messages(self, address: Address, before: str) -> list[tuple[str, str]]:
        if not address.thread:
            return []
        # By `ts`, because each page repeats the thread's first message.
        found = {message["ts"]: message async for message in messages.read(self._api, address, latest=before)}
        earlier = [found[ts] for ts in sorted(found, key=Decimal) if Decimal(ts) < Decimal(before)]
        return [(await self._author(message), text) for message in earlier if (text := _words(message))]

    async def download(self, attachment: Attachment, limit: int) -> bytes:
        return await files.download(self._api, attachment, limit)

    async def diagnose(self, chats: Sequence[Address]) -> list[Finding]:
        async with aclosing(Api(self._api.token, self._api.url, pace=self._api.paced)) as api:
            finding, me = await diagnosis.check_bot_token(api)
            findings = [finding, await self._check_delivery(api)]
            if me:
                findings.append(await diagnosis.check_scopes(api, self._scopes))
                findings += [await diagnosis.check_channel(api, chat) for chat in chats]
        return findings

    async def _check_delivery(self, api: Api) -> Finding:
        if self._app_token:
            return await diagnosis.check_app_token(api, self._app_token)
        if self._hosted or self._signing_secret:
            return Finding("Slack events", True, "through your Bolt app" if self._hosted else EVENTS_PATH)
        return diagnosis.NO_DELIVERY

    async def _installation(self) -> Installation:
        if self._me is None:
            self._me = Installation.described_by(await self._api.call("auth.test"))
        return self._me

    async def _author(self, message: Json) -> str:
        if user := message.get("user"):
            with suppress(Refused):
                return (await self.profile(Sender(f"{PLATFORM}:{user}"))).name
        return message.get("username") or (message.get("bot_profile") or {}).get("name") or user or "?"


def _id(name: str) -> str:
    """`U02DANA` of `slack:U02DANA`."""
    return name.rpartition(":")[2]


def _words(message: Json) -> str:
    """An app's `text` is only the start of what its blocks say."""
    blocks = message.get("blocks", ()) if message.get("bot_id") else ()
    said = "\n".join(text_of(block) for block in blocks if block["type"] != "actions").strip()
    return said or as_typed(message.get("text") or "")
