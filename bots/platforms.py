"""One adapter for each platform whose token is set."""

from typing import TYPE_CHECKING

from pydantic import SecretStr

from ..adapters.protocol import Adapter
from .settings import Settings

if TYPE_CHECKING:
    from slack_bolt.async_app import AsyncApp


def adapters_for(settings: Settings, bolt_app: AsyncApp | None = None) -> dict[str, Adapter]:
    # Each client library is imported only if it is used.
    adapters: list[Adapter] = []
    if settings.slack_bot_token or bolt_app:
        from ..adapters.slack import SlackAdapter
        from ..adapters.slack.manifest import scopes

        adapters.append(
            SlackAdapter(
                _reveal(settings.slack_bot_token),
                app_token=_reveal(settings.slack_app_token),
                signing_secret=_reveal(settings.slack_signing_secret),
                api_url=settings.slack_api_url,
                pace=settings.pace,
                bolt_app=bolt_app,
                scopes=scopes(**settings.slack_features),
            )
        )
    if settings.telegram_bot_token:
        from ..adapters.telegram import TelegramAdapter

        adapters.append(
            TelegramAdapter(
                settings.telegram_bot_token.get_secret_value(),
                webhook_url=settings.telegram_webhook_url,
                webhook_secret=_reveal(settings.telegram_webhook_secret),
                api_url=settings.telegram_api_url,
                pace=settings.pace,
            )
        )
    return {adapter.platform: adapter for adapter in adapters}


def _reveal(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None
