"""An approver's question to the requester, and the answer."""

from collections.abc import Sequence
from dataclasses import replace

from ...adapters.content import Card, File
from ...approvals.language import _, in_language
from .. import audit, drafts, outbox
from ..services import Change
from . import cards, store
from .deciding import Standing
from .model import Remark, Request


def ask_requester(change: Change, standing: Standing, question: str) -> str:
    request = _add_remark(change, standing, question, "question")
    with in_language(request.requester.locale):
        prompt = Card(
            _("A question about your request"),
            question,
            facts=((_("Request"), cards.summary(request, with_values=not request.is_private)),),
            notes=(_("Reply with your answer."),),
            wants_reply=True,
        )
        draft = drafts.begin(
            change, request.address, request.requester.account, f"reply:{request.id}:0", request.id
        )
        drafts.prompt(change, draft, drafts.ONLY_FIELD, prompt)
    return _("Your question is on its way. The answer will appear on the card.")


def answer_approver(change: Change, standing: Standing, answer: str, files: Sequence[File] = ()) -> str:
    request = _add_remark(change, standing, with_file_names(answer, files), "answer")
    for address in store.cards_away(change.connection, request.id):
        for number, file in enumerate(files):
            key = f"answer:{request.id}:{len(request.remarks)}:{number}:{address}"
            outbox.post(change, address, key, file, request_id=request.id)
    return _("Thank you. I have passed that on.")


def with_file_names(text: str, files: Sequence[File]) -> str:
    return " ".join((text, *(f"[{file.name}]" for file in files))).strip()


def _add_remark(change: Change, standing: Standing, text: str, event: str) -> Request:
    remarks = (*standing.request.remarks, Remark(standing.person.actor, text))
    audit.record(change, standing.request, event, standing.person.account, text=text)
    return store.save(change, replace(standing.request, remarks=remarks))
