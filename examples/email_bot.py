"""Drafts an email, and sends it once someone has approved it.

    sayso dev examples/email_bot.py:create_graph

To send for real, set SMTP_HOST and EMAIL_FROM, and if need be SMTP_PORT, SMTP_USER and SMTP_PASSWORD.
Without SMTP_HOST, an approved email comes back to the chat as a file.
"""

import os
import smtplib
import ssl
from email.message import EmailMessage
from email.utils import formatdate
from typing import Annotated, Any

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, ModelCallLimitMiddleware
from langchain.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.pregel import Pregel
from pydantic import BaseModel, Field

from sayso.approvals import approve, idempotency_key, pauses, send_file
from sayso.bots import Bot

MAX_MODEL_CALLS = 5
PROMPT = """You write emails for the person. Ask for what you lack, and never guess an address.
Call send_email with the finished draft: they see it before it is sent.
If it is rejected with feedback, revise it and call send_email again."""


class Email(BaseModel):
    """The model's draft and a person's edit are both checked against this."""

    to: Annotated[str, Field(pattern=r"^[^@\s,;<>]+@[^@\s,;<>]+\.[^@\s,;<>]+$", description="One address.")]
    subject: Annotated[str, Field(pattern=r"^[^\r\n]+$", max_length=200)]
    body: Annotated[str, Field(min_length=1)]


@pauses
@tool(args_schema=Email)
def send_email(to: str, subject: str, body: str) -> str:
    """Show an email for approval, and then send it."""
    approval = approve("send_email", Email(to=to, subject=subject, body=body))
    if approval.feedback:
        return f"Not sent. Feedback: {approval.feedback}"
    if not approval:
        return "Not sent, as it was not approved. Do not try again."

    # The approver may have edited it, so only `approval.args` counts from here on.
    email = Email(**approval.args)
    message = compose(email)
    if not os.environ.get("SMTP_HOST"):
        send_file("email.eml", bytes(message))
        return "Approved, but not sent, as no mail server is set. The person has it as a file."
    deliver(message)
    return f"Sent to {email.to}, with the subject: {email.subject}"


def compose(email: Email) -> EmailMessage:
    sender = os.environ["EMAIL_FROM"] if os.environ.get("SMTP_HOST") else "bot@example.com"
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = sender, email.to, email.subject
    message["Date"] = formatdate()
    # If someone chooses to send it again after a crash, mail clients can tell that it is the same email.
    message["Message-ID"] = f"<{idempotency_key()}@{message['From'].addresses[0].domain}>"
    message.set_content(email.body)
    return message


def deliver(message: EmailMessage) -> None:
    host = os.environ["SMTP_HOST"]
    with smtplib.SMTP(host, int(os.environ.get("SMTP_PORT") or 587), timeout=30) as server:
        if host not in ("localhost", "127.0.0.1"):
            server.starttls(context=ssl.create_default_context())
        if user := os.environ.get("SMTP_USER"):
            server.login(user, os.environ["SMTP_PASSWORD"])
        server.send_message(message)


def create_graph() -> Pregel[Any, Any, Any, Any]:
    model = ChatOpenAI(model=os.environ["SAYSO_MODEL"], timeout=60)
    limit: AgentMiddleware[Any, Any, Any] = ModelCallLimitMiddleware(run_limit=MAX_MODEL_CALLS)
    return create_agent(model, [send_email], system_prompt=PROMPT, middleware=[limit])


if __name__ == "__main__":
    Bot(create_graph).run()
