"""The script for any other graph: call the tool that fits best, and relay its result."""

import re
from datetime import date
from typing import Any

from ....approvals.question import Json
from ....sandbox import call
from ....sandbox.model import Scripted
from .scene import Scene

NUMBER = re.compile(r"(?<![\w.])\d[\d,]*(?:\.\d+)?")
EMAIL = re.compile(r"[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+")
STEM = 5
DEEPEST = 6
OWN_TOOLS = ("remember", "forget_fact", "ask_for_human", "hand_back")


def respond(scene: Scene) -> Scripted:
    body = scene.request.body
    if shape := (body.get("response_format") or {}).get("json_schema"):
        return _example(shape["schema"], scene)
    if scene.news:
        return scene.news
    if name := _tool_to_call(scene):
        return call(name, **_example(scene.tools[name].get("parameters") or {"properties": {}}, scene))
    if scene.results:
        return "I will remember that." if scene.called[-1] == "remember" else scene.results[-1]
    return _small_talk(scene)


def _tool_to_call(scene: Scene) -> str:
    choice = scene.request.body.get("tool_choice")
    if isinstance(choice, dict):
        return choice["function"]["name"]
    unused = [name for name in scene.tools if name not in scene.called]
    said = _stems(scene.said)
    if scene.mentions("then"):
        consults = [name for name in unused if name.startswith("ask_") and _stems(name) & said]
        if consults or scene.called:
            return next(iter(consults), "")
    if choice == "required":
        return unused[-1 if scene.called else 0] if unused else next(reversed(scene.tools))
    if scene.called:
        return ""
    if re.match(r"(please )?remember\b", scene.said, re.IGNORECASE) and "remember" in unused:
        return "remember"
    usable = [name for name in unused if name not in OWN_TOOLS]
    if fitting := [name for name in usable if _stems(name) & said]:
        return max(fitting, key=lambda name: len(_stems(name) & said))
    return usable[-1] if usable and scene.mentions("tool") else ""


def _stems(text: str) -> set[str]:
    return {word[:STEM].rstrip("s") for word in re.findall(r"[a-z]{4,}", text.lower())}


def _small_talk(scene: Scene) -> str:
    if scene.role == "summarizer":
        return "The person tried the bot in the sandbox."
    if scene.has_attachment:
        return "Your file reached me. I am a scripted stand-in, so I cannot look at it."
    if scene.mentions("about me"):
        facts = re.search(r"What you remember about this person:((?:\n- .*)+)", scene.instructions)
        return f"I remember:\n{facts[1]}" if facts else "Nothing yet. Start a message with “Remember that”."
    heard = f"You said: “{scene.said.strip()[:300]}”. I am a scripted stand-in, so I have no real answer."
    tools = ", ".join(f"`{name}`" for name in scene.tools if name not in OWN_TOOLS)
    return f"{heard} Name one of my tools and I will call it: {tools}." if tools else heard


def _example(root: Json, scene: Scene) -> Any:
    """A value that fits the schema, taken from the message where it can be."""

    def value(schema: Json, name: str, depth: int) -> Any:
        if reference := schema.get("$ref"):
            schema = root.get("$defs", {}).get(reference.rpartition("/")[2], {})
        if variants := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
            return value(variants[0], name, depth + 1) if depth < DEEPEST else None
        if options := schema.get("enum") or ([schema["const"]] if "const" in schema else None):
            return next((each for each in options if str(each).lower() in scene.said.lower()), options[0])
        kind = schema.get("type", "object" if "properties" in schema else "string")
        match kind[0] if isinstance(kind, list) else kind:
            case "object":
                needed = schema.get("required", ()) if depth < DEEPEST else ()
                return {key: value(schema["properties"][key], key, depth + 1) for key in needed}
            case "array":
                return [value(schema.get("items") or {}, name, depth + 1)] if depth < DEEPEST else []
            case "boolean":
                return True
            case "number" | "integer" as numeric:
                numbers = [float(found.replace(",", "")) for found in NUMBER.findall(scene.said)]
                number = min(max(*numbers or [900], schema.get("minimum", 0)), schema.get("maximum", 10**12))
                return int(number) if numeric == "integer" or number == int(number) else number
        return _text(name, schema.get("format", ""), scene.said.strip())

    return value(root, "", 0)


def _text(name: str, form: str, said: str) -> str:
    if form == "date" or name == "date":
        return date.today().isoformat()
    if form == "email" or re.search(r"^to$|e?mail$|recipient", name):
        return found[0] if (found := EMAIL.search(said)) else "pat@example.com"
    if re.search(r"(^|_)(id|order|ticket)$", name):
        return found[0] if (found := re.search(r"\b[A-Za-z]+-?\d+\b", said)) else "A1001"
    return re.sub(r"^(please )?remember (that )?", "", said, flags=re.IGNORECASE)[:300] or "Example"
