"""The forms that buttons open: what each asks, and what submitting it does."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

from ..adapters.content import Button, Form
from ..approvals.forms import apply_form, fields_of
from ..approvals.language import _
from ..approvals.question import Field, Json, Question
from .people import Person
from .requests import cards, deciding, remarks
from .requests.deciding import Reference, Refusal
from .requests.masking import mask_request, unmask_args
from .services import Services

REQUEST_FORMS = ("edit", "reason", "revise", "ask", "reply")


@dataclass(frozen=True)
class Sheet:
    """One form for one person, whether a modal or a picker presents it."""

    subject: str
    """The data of the button that opens it."""
    title: str
    question: Question
    args: Json
    deliver: Callable[[Json], Awaitable[str]]
    request_id: str | None = None
    only_field: Field | None = None
    about: str = ""
    """Names its request, for where the form is just another message in the chat."""

    @cached_property
    def fields(self) -> tuple[Field, ...]:
        return (self.only_field,) if self.only_field else fields_of(self.question, self.args)

    async def submit(self, typed: Mapping[str, str]) -> str:
        """Returns what to tell the person. Raises `FormErrors` or `Refusal`."""
        return await self.deliver(apply_form(self.question, self.args, typed))

    def modal(self, page: int, size: int) -> Form:
        pages = range(0, len(self.fields), size)
        turn_to = tuple(
            Button(f"{start + 1}–{min(start + size, len(self.fields))}", f"page:{number}:{self.subject}")
            for number, start in enumerate(pages)
            if number != page and abs(number - page) <= 10
        )
        hint = _("This form has several pages. Save one page before you open another.") if turn_to else ""
        fields = self.fields[page * size : (page + 1) * size]
        text = "\n".join(filter(None, (self.question.description, hint)))
        return Form(self.title, self.subject, fields, _("Save"), text, turn_to)


def text_sheet(
    subject: str,
    title: str,
    field: Field,
    deliver: Callable[[str], Awaitable[str]],
    request_id: str | None = None,
) -> Sheet:
    question = Question("text", title)
    return Sheet(subject, title, question, {}, lambda args: deliver(args["answer"]), request_id, field)


def text_field(label: str, hint: str = "", value: str = "") -> Field:
    return Field("answer", label, "long_text", value, required=True, hint=hint)


async def request_sheet(
    services: Services, person: Person, verb: str, request_id: str, revision: int
) -> Sheet:
    """Raises `Refusal` unless the person could submit it right now."""
    subject = f"{verb}:{request_id}:{revision}"
    reference = Reference(request_id, None if verb in ("ask", "reply") else revision)
    right = deciding.as_requester if verb == "reply" else deciding.as_approver
    request = await deciding.do(services, person, reference, right, deciding.look)
    masked = mask_request(request)
    question = replace(masked.question, description=masked.description)
    about = cards.summary(request, with_values=verb != "reply" or not request.is_private)

    if verb == "edit":
        if question.kind in ("approval", "plan") and (not question.can_edit or request.is_recheck):
            raise Refusal(_("This request cannot be edited."))

        def save(args: Json) -> Awaitable[str]:
            return deciding.do(services, person, reference, right, deciding.edit, unmask_args(args, request))

        title = _("Edit") if request.is_answered else _("Answer")
        return Sheet(subject, title, question, masked.args, save, request_id, about=about)
    if verb == "revise" and not cards.offers_feedback(services.settings, request):
        raise Refusal(_("This button is not valid."))

    reason = text_field(_("Reason"), _("The agent receives your reason, and may pass it on."))
    title, field, deed = {
        "reason": (_("Reject"), reason, deciding.reject),
        "revise": (_("Request changes"), text_field(_("What should change?")), deciding.revise),
        "ask": (_("Ask requester"), text_field(_("Question")), remarks.ask_requester),
        "reply": (_("Answer"), text_field(_("Answer")), remarks.answer_approver),
    }[verb]
    deliver = partial(deciding.do, services, person, reference, right, deed)
    return replace(text_sheet(subject, title, field, deliver, request_id), about=about)
