"""Keeps the secrets of the environment off cards and forms. The action still gets the real values."""

from dataclasses import replace

from ...approvals.question import Json
from ..redaction import build_masks, substitute_text
from .model import Request


def mask_request(request: Request) -> Request:
    masks, question = build_masks(), request.question
    return replace(
        request,
        args=substitute_text(request.args, masks),
        previous=request.previous and tuple(substitute_text(list(request.previous), masks)),
        question=replace(
            question,
            action=substitute_text(question.action, masks),
            description=substitute_text(question.description, masks),
            options=tuple(substitute_text([*question.options], masks)),
        ),
        context=tuple((who, substitute_text(text, masks)) for who, text in request.context),
        edits=tuple(
            replace(
                edit, before=substitute_text(edit.before, masks), after=substitute_text(edit.after, masks)
            )
            for edit in request.edits
        ),
    )


def unmask_args(edited: Json, request: Request) -> Json:
    """Only the secrets that `request` has are restored, so typing a mask reveals no other."""
    masks, original = build_masks(), [request.args, *request.question.options]
    present = {
        mask: secret
        for secret, mask in masks.items()
        if substitute_text(original, {secret: mask}) != original
    }
    return substitute_text(edited, present)
