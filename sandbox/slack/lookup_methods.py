"""The Web API's methods that read, and those for files."""

from bisect import bisect_left, bisect_right
from dataclasses import replace
from itertools import islice

from ..chats import Chat, File, Message
from ..service import ApiError, Json
from .chat_methods import content_of, place_of
from .delivery import APP, BOT, BOT_USER, TEAM
from .workspace import Workspace

PAGE = 100
LARGEST_PAGE = 999


def auth_test(slack: Workspace, args: Json) -> Json:
    team = {"url": f"{slack.origin}/", "team": "Sandbox", "team_id": TEAM, "is_enterprise_install": False}
    return {**team, "user": "sayso", "user_id": BOT_USER, "bot_id": BOT}


def open_connection(slack: Workspace, args: Json) -> Json:
    return {"url": f"{slack.origin.replace('http', 'ws', 1)}/slack/socket?app_id={APP}"}


def user_info(slack: Workspace, args: Json) -> Json:
    if args.get("user") == BOT_USER:
        names = {"name": "sayso", "real_name": "Sayso", "profile": {"display_name": "Sayso"}}
        return {"user": {"id": BOT_USER, "team_id": TEAM, "is_bot": True, **names}}
    return {"user": slack.user(args.get("user")).describe(with_locale=bool(args.get("include_locale")))}


def usergroup_users(slack: Workspace, args: Json) -> Json:
    if not slack.paid_plan:
        raise ApiError("plan_upgrade_required")
    if args.get("usergroup") not in slack.usergroups:
        raise ApiError("no_such_subteam")
    return {"users": [person.id for person in slack.usergroups[args["usergroup"]]]}


def open_conversation(slack: Workspace, args: Json) -> Json:
    return {"channel": {"id": slack.user(args.get("users")).dm.chat.id}}


def conversation_info(slack: Workspace, args: Json) -> Json:
    chat = slack.chat(args.get("channel"), writing=False)
    _need_scope(slack, chat, "read")
    about = {"id": chat.id, "is_im": chat.private, "is_archived": chat.refusal == "is_archived"}
    if chat.private:
        return {"channel": {**about, "user": next(iter(chat.members)).id}}
    member = chat.refusal != "not_in_channel"
    return {"channel": {**about, "name": chat.name, "is_channel": True, "is_member": member}}


def history(slack: Workspace, args: Json) -> Json:
    chat = slack.chat(args.get("channel"))
    _need_scope(slack, chat, "history")
    return _page(chat, chat.threads[""], args, newest_first=True)


def replies(slack: Workspace, args: Json) -> Json:
    chat = slack.chat(args.get("channel"))
    _need_scope(slack, chat, "history")
    if not (root := chat.find(args.get("ts"))):
        raise ApiError("thread_not_found")
    page = _page(chat, chat.threads.get(root.id, []), args, newest_first=False)
    # Every page starts with the thread's root.
    return {**page, "messages": [_listed(root, args), *page["messages"]]}


def file_info(slack: Workspace, args: Json) -> Json:
    if args.get("file") not in slack.files:
        raise ApiError("file_not_found")
    return {"file": slack.describe_file(args["file"])}


def delete_file(slack: Workspace, args: Json) -> Json:
    if not slack.files.pop(args.get("file", ""), None):
        raise ApiError("file_not_found")
    if shared := slack.shares.pop(args["file"], None):
        shared.place.chat.put(replace(shared.now, deleted=True))
    return {}


def upload_url(slack: Workspace, args: Json) -> Json:
    if not args.get("filename") or not int(args.get("length") or 0):
        raise ApiError("invalid_arguments")
    file_id = slack.new_id("F")
    slack.files[file_id] = File(args["filename"], b"")
    return {"file_id": file_id, "upload_url": f"{slack.origin}/slack/upload/{file_id}"}


def complete_upload(slack: Workspace, args: Json) -> Json:
    ids = [file["id"] for file in args.get("files") or ()]
    if not ids or not all(file_id in slack.files and slack.files[file_id].data for file_id in ids):
        raise ApiError("file_not_found")
    described = [slack.describe_file(file_id) for file_id in ids]
    if channel := args.get("channel_id") or args.get("channels"):
        place = place_of(slack, channel, args.get("thread_ts"))
        comment = args.get("initial_comment")
        content = content_of(slack, {"text": comment}, unfurls=True) if comment else {}
        shared = slack.post(
            place, {**content, "files": described}, files=tuple(slack.files[each] for each in ids)
        )
        slack.shares |= dict.fromkeys(ids, shared)
    return {"files": [{"id": file["id"], "title": file["title"]} for file in described]}


def need_scope(slack: Workspace, scope: str) -> None:
    if scope not in slack.scopes:
        raise ApiError("missing_scope", needed=scope, provided=",".join(sorted(slack.scopes)))


def _need_scope(slack: Workspace, chat: Chat, right: str) -> None:
    need_scope(slack, f"{'im' if chat.private else 'channels'}:{right}")


def _page(chat: Chat, ids: list[str], args: Json, *, newest_first: bool) -> Json:
    after, before = (bisect_left, bisect_right) if args.get("inclusive") else (bisect_right, bisect_left)
    start = after(ids, float(args.get("oldest") or 0), key=float)
    end = before(ids, float(args.get("latest") or "inf"), key=float)
    if cursor := args.get("cursor"):
        start, end = (start, int(cursor) + 1) if newest_first else (int(cursor), end)
    positions = range(end - 1, start - 1, -1) if newest_first else range(start, end)
    limit = min(int(args.get("limit") or PAGE), LARGEST_PAGE)
    found = list(islice((at for at in positions if chat.find(ids[at])), limit + 1))
    return {
        "messages": [_listed(chat.messages[ids[at]], args) for at in found[:limit]],
        "has_more": len(found) > limit,
        "response_metadata": {"next_cursor": str(found[limit]) if len(found) > limit else ""},
    }


def _listed(message: Message, args: Json) -> Json:
    listed = dict(message.raw)
    if "metadata" in listed and not args.get("include_all_metadata"):
        listed["metadata"] = {"event_type": listed["metadata"]["event_type"]}
    if thread := message.place.chat.threads.get(message.id):
        listed |= {"thread_ts": message.id, "reply_count": len(thread)}
    return listed
