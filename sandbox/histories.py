"""The histories that OpenAI refuses."""

import re

from .service import ApiError, Json

ROLES = ("system", "developer", "user", "assistant", "tool")
PARTS = ("text", "image_url", "input_audio", "refusal", "file")
NAME = re.compile(r"[^\s<|\\/>]{1,64}")
TOOL_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
ATTACHMENT_TOKENS = 800
BYTES_PER_TOKEN = 4


def text_of(message: Json) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


def count_tokens(message: Json) -> int:
    """An estimate: the sandbox has no tokenizer."""
    calls = "".join(call["function"]["arguments"] for call in message.get("tool_calls") or ())
    size = len((text_of(message) + calls).encode(errors="replace"))
    attachments = sum(part["type"] != "text" for part in _parts(message))
    return 4 + size // BYTES_PER_TOKEN + attachments * ATTACHMENT_TOKENS


def check_history(body: Json, context_tokens: int) -> int:
    """Returns its size in tokens."""
    for parameter in ("model", "messages"):
        if not body.get(parameter):
            raise ApiError(f"Missing required parameter: '{parameter}'.")
    for tool in body.get("tools") or ():
        if not TOOL_NAME.fullmatch(tool["function"]["name"]):
            raise ApiError("Invalid 'tools[].function.name': string does not match pattern.")
    unanswered: list[str] = []
    for index, message in enumerate(body["messages"]):
        _check_message(message, f"messages[{index}]")
        if message["role"] != "tool":
            _check_answered(unanswered)
            unanswered = [call["id"] for call in message.get("tool_calls") or ()]
        elif message.get("tool_call_id") in unanswered:
            unanswered.remove(message["tool_call_id"])
        else:
            raise ApiError(
                "Invalid parameter: messages with role 'tool' must be a response to a preceding message "
                "with 'tool_calls'."
            )
    _check_answered(unanswered)
    tokens = sum(map(count_tokens, body["messages"]))
    if tokens > context_tokens:
        raise ApiError(
            f"This model's maximum context length is {context_tokens} tokens. However, your messages "
            f"resulted in {tokens} tokens. Please reduce the length of the messages.",
            code="context_length_exceeded",
        )
    return tokens


def _parts(message: Json) -> list[Json]:
    content = message.get("content")
    return content if isinstance(content, list) else []


def _check_message(message: Json, where: str) -> None:
    if message.get("role") not in ROLES:
        raise ApiError(f"Invalid value for '{where}.role'. Supported values are: {', '.join(ROLES)}.")
    if message.get("content") is None and not message.get("tool_calls"):
        raise ApiError(f"Invalid value for '{where}.content': expected a string, got null.")
    if message.get("tool_calls") == []:
        raise ApiError(f"Invalid '{where}.tool_calls': empty array.")
    if "name" in message and not NAME.fullmatch(message["name"]):
        raise ApiError(f"Invalid '{where}.name': string does not match pattern.")
    for part in _parts(message):
        if not isinstance(part, dict) or part.get("type") not in PARTS:
            raise ApiError(f"Invalid value in '{where}.content'. Supported types are: {', '.join(PARTS)}.")
        if part["type"] == "image_url" and message["role"] != "user":
            raise ApiError(f"Invalid '{where}'. Image URLs are only allowed for messages with role 'user'.")


def _check_answered(unanswered: list[str]) -> None:
    if unanswered:
        raise ApiError(
            "An assistant message with 'tool_calls' must be followed by tool messages responding to each "
            f"'tool_call_id'. These did not have response messages: {', '.join(unanswered)}"
        )
