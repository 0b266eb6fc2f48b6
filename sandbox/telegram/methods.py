"""The Bot API's methods."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from ..chats import Chat, File, Leak, Message, Place
from ..service import ApiError, Json, about_one_a_second
from . import content
from .content import bad_request
from .network import Draft, Network
from .person import BOT

DOWNLOAD_BYTES = 20 * 2**20
UPLOAD_BYTES = {"document": 50 * 2**20, "photo": 10 * 2**20}
DELETE_SECONDS = 48 * 3600
ANSWER_UNITS = 200
GIFT_TYPES = (
    "unlimited_gifts",
    "limited_gifts",
    "unique_gifts",
    "premium_subscription",
    "gifts_from_channels",
)
ADMIN_RIGHTS = (
    *("can_be_edited", "can_manage_chat", "can_delete_messages", "can_manage_video_chats"),
    *("can_restrict_members", "can_promote_members", "can_change_info", "can_invite_users"),
    *("can_post_stories", "can_edit_stories", "can_delete_stories"),
)


def get_me(telegram: Network, args: Json) -> Json:
    return {**BOT, "can_join_groups": True, "can_read_all_group_messages": not telegram.privacy_mode}


def send_message(telegram: Network, args: Json) -> Json:
    return _send(telegram, _place(telegram, args), args, content.formatted(args, "text"))


def send_file(kind: str, telegram: Network, args: Json) -> Json:
    place, file = _place(telegram, args), args.get(kind)
    if isinstance(file, str) and file.startswith(("http://", "https://")):
        telegram.leaks.append(Leak("fetch", file))
        raise bad_request("failed to get HTTP URL content")
    if isinstance(file, str):
        file = args.get(file.removeprefix("attach://")) or telegram.files.get(file)
    if not isinstance(file, File):
        raise bad_request(f"there is no {kind} in the request")
    if not file.data:
        raise bad_request("file must be non-empty")
    if len(file.data) > UPLOAD_BYTES[kind]:
        raise ApiError("Request Entity Too Large", 413)
    if kind == "photo" and not file.data.startswith((b"\x89PNG", b"\xff\xd8", b"GIF8", b"RIFF")):
        raise bad_request("IMAGE_PROCESS_FAILED")
    shown = content.formatted(args, "caption") | telegram.attach(file, kind)
    return _send(telegram, place, args, shown, files=(file,))


def edit_text(telegram: Network, args: Json) -> Json:
    message = _editable(telegram, args)
    if "text" not in message.raw:
        raise bad_request("there is no text in the message to edit")
    shown = content.formatted(args, "text")
    telegram.leaks.extend(content.leaks(shown, args))
    return _edit(telegram, message, args, {k: v for k, v in message.raw.items() if k != "entities"} | shown)


def edit_markup(telegram: Network, args: Json) -> Json:
    message = _editable(telegram, args)
    return _edit(telegram, message, args, message.raw)


def delete_message(telegram: Network, args: Json) -> bool:
    chat = telegram.chat(args.get("chat_id"))
    if not (message := chat.find(args.get("message_id"))):
        raise bad_request("message to delete not found")
    anothers = message.author and not chat.private and chat not in telegram.administered
    if anothers or telegram.clock() - message.at > DELETE_SECONDS:
        raise bad_request("message can't be deleted")
    chat.put(replace(message, deleted=True))
    return True


def answer_query(telegram: Network, args: Json) -> bool:
    text, now = args.get("text", ""), telegram.clock()
    if content.units(text) > ANSWER_UNITS:
        raise bad_request("MESSAGE_TOO_LONG")
    query = telegram.queries.pop(args.get("callback_query_id", ""), None)
    if not query or now - query.at > telegram.answer_seconds:
        raise bad_request("query is too old and response timeout expired or query ID is invalid")
    if text:
        toast = Message(query.place, query.presser.notice_id(), text, now, raw=args, only_for=query.presser)
        query.place.chat.put(toast)
    query.answered.set()
    return True


def send_draft(telegram: Network, args: Json) -> bool:
    place = _place(telegram, args)
    if not place.chat.private:
        raise bad_request("TEXTDRAFT_PEER_INVALID")
    if not int(args.get("draft_id") or 0):
        raise bad_request("RANDOM_ID_INVALID")
    text = content.formatted(args, "text")["text"] if args.get("text") else ""
    _show_activity(telegram, place)
    telegram.drafts[place] = Draft(int(args["draft_id"]), text, bool(args.get("can_stop")), telegram.clock())
    return True


def send_action(telegram: Network, args: Json) -> bool:
    place = _place(telegram, args)
    if not re.fullmatch(r"typing|choose_sticker|find_location|(upload|record)_\w+", args.get("action", "")):
        raise bad_request("wrong parameter action in request")
    _show_activity(telegram, place)
    telegram.actions[place] = (args["action"], telegram.clock())
    return True


def get_file(telegram: Network, args: Json) -> Json:
    file_id = args.get("file_id", "")
    if not (file := telegram.files.get(file_id)):
        raise bad_request("invalid file_id")
    if len(file.data) > DOWNLOAD_BYTES:
        raise bad_request("file is too big")
    about = {"file_id": file_id, "file_unique_id": f"u{file_id}", "file_size": len(file.data)}
    return {**about, "file_path": f"documents/{file_id}"}


def set_commands(telegram: Network, args: Json) -> bool:
    commands = args.get("commands", [])
    for command in commands:
        if not re.fullmatch(r"[a-z0-9_]{1,32}", command["command"]):
            raise bad_request("BOT_COMMAND_INVALID")
        if not 1 <= len(command["description"]) <= 256:
            raise bad_request("BOT_COMMAND_DESCRIPTION_INVALID")
    telegram.commands[_menu(args)] = commands
    return True


def get_chat(telegram: Network, args: Json) -> Json:
    about = telegram.describe(telegram.chat(args.get("chat_id")))
    gifts = dict.fromkeys(GIFT_TYPES, False)
    return {**about, "accent_color_id": 0, "max_reaction_count": 11, "accepted_gift_types": gifts}


def get_member(telegram: Network, args: Json) -> Json:
    chat, user = telegram.chat(args.get("chat_id")), str(args.get("user_id"))
    if user == str(BOT["id"]):
        if chat not in telegram.administered:
            return {"status": "member", "user": BOT}
        return {
            "status": "administrator",
            "user": BOT,
            "is_anonymous": False,
            **dict.fromkeys(ADMIN_RIGHTS, True),
        }
    if not (person := telegram.people.get(user)):
        raise bad_request("member not found")
    return {"status": "member" if person in chat.members else "left", "user": person.describe()}


def _menu(args: Json) -> tuple[str, str]:
    return args.get("scope", {}).get("type", "default"), args.get("language_code", "")


def _place(telegram: Network, args: Json) -> Place:
    chat, thread = telegram.chat(args.get("chat_id")), str(args.get("message_thread_id") or "")
    if thread and not (thread in chat.messages and "forum_topic_created" in chat.messages[thread].raw):
        raise bad_request("message thread not found")
    return Place(chat, thread)


def _spend_message(telegram: Network, chat: Chat) -> None:
    in_group = [] if chat.private else [(chat.id, 20, 60)]
    telegram.spend([("messages", 30, 1), *about_one_a_second(chat.id), *in_group])


def _show_activity(telegram: Network, place: Place) -> None:
    key = f"activity {place.chat.id}"
    telegram.spend([(key, 20, 5), (key, 40, 30)])
    for member in place.chat.members:
        member.changed.notify()


def _send(telegram: Network, place: Place, args: Json, shown: Json, **state: Any) -> Json:
    markup, reply = args.get("reply_markup") or {}, args.get("reply_parameters") or {}
    reply_to = place.chat.find(reply.get("message_id"))
    if reply and not reply_to and not reply.get("allow_sending_without_reply"):
        raise bad_request("message to be replied not found")
    buttons = content.buttons(markup)
    _spend_message(telegram, place.chat)
    telegram.leaks.extend(content.leaks(shown, args))
    shown |= {"reply_markup": markup} if buttons else {}
    wants_reply = bool(markup.get("force_reply"))
    return telegram.post(place, shown, None, reply_to, buttons=buttons, wants_reply=wants_reply, **state).raw


def _editable(telegram: Network, args: Json) -> Message:
    if not (message := telegram.chat(args.get("chat_id")).find(args.get("message_id"))):
        raise bad_request("message to edit not found")
    # The Bot API edits only messages that have an inline keyboard or no markup at all.
    if message.author or message.wants_reply:
        raise bad_request("message can't be edited")
    return message


def _edit(telegram: Network, message: Message, args: Json, raw: Json) -> Json:
    markup = args.get("reply_markup") or {}
    if markup and "inline_keyboard" not in markup:
        raise bad_request("inline keyboard expected")
    buttons = content.buttons(markup)
    raw = {key: value for key, value in raw.items() if key != "reply_markup"}
    raw |= {"reply_markup": markup} if buttons else {}
    _spend_message(telegram, message.place.chat)
    if raw == message.raw:
        raise bad_request(
            "message is not modified: specified new message content and reply markup are exactly the same "
            "as a current content and reply markup of the message"
        )
    raw["edit_date"] = int(telegram.clock())
    text = raw.get("text", message.text).strip()
    return message.place.chat.put(
        replace(message, text=text, raw=raw, buttons=buttons, edits=message.edits + 1)
    ).raw


METHODS: dict[str, Callable[[Network, Json], Any]] = {
    "answerCallbackQuery": answer_query,
    "deleteMessage": delete_message,
    "deleteMyCommands": set_commands,
    "deleteWebhook": Network.set_webhook,
    "editMessageReplyMarkup": edit_markup,
    "editMessageText": edit_text,
    "getChat": get_chat,
    "getChatMember": get_member,
    "getFile": get_file,
    "getMe": get_me,
    "getMyCommands": lambda telegram, args: telegram.commands.get(_menu(args), []),
    "getWebhookInfo": lambda telegram, args: telegram.webhook_info(),
    "sendChatAction": send_action,
    "sendDocument": partial(send_file, "document"),
    "sendMessage": send_message,
    "sendMessageDraft": send_draft,
    "sendPhoto": partial(send_file, "photo"),
    "setMyCommands": set_commands,
    "setWebhook": Network.set_webhook,
}
