"""Construction of the pydantic-ai model for a protocol, with nothing inferred from its name."""

import warnings
from typing import Any, cast

import httpx2 as httpx
from pydantic_ai.models import Model
from pydantic_ai.profiles import ModelProfile
from pydantic_ai.settings import ModelSettings

from roba.vet.config.roles import Seat
from roba.vet.runners.endpoint import api_url

# A placeholder: the SDKs require a key, and would otherwise take one from the environment.
_NOT_SENT = "replaced-by-the-client"


def model_for(seat: Seat, protocol: str, client: httpx.AsyncClient) -> tuple[Model, ModelSettings]:
    """Return the pydantic-ai model and settings for a seat.

    Each SDK takes about a second to import, so only the one in use is imported.
    """
    # A server's novel event or odd usage would put the library's warning on stderr.
    warnings.filterwarnings("ignore", module=r"pydantic_ai\.")
    shared: dict[str, Any] = {"api_key": _NOT_SENT, "http_client": client, "max_retries": 0}
    settings: dict[str, Any] = {"max_tokens": seat.max_output_tokens}
    model: Model
    if protocol == "anthropic":
        from anthropic import AsyncAnthropic
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        anthropic = AsyncAnthropic(base_url=api_url(seat).removesuffix("/v1"), **shared)
        model = AnthropicModel(
            seat.model,
            provider=AnthropicProvider(anthropic_client=anthropic),
            profile=ModelProfile(supports_json_schema_output=True),
        )
        settings |= {
            "anthropic_effort": seat.effort,
            "anthropic_cache_messages": True,
            "anthropic_cache_instructions": True,
        }
    else:
        from openai import AsyncOpenAI
        from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
        from pydantic_ai.profiles.openai import OpenAIModelProfile
        from pydantic_ai.providers.openai import OpenAIProvider

        provider = OpenAIProvider(openai_client=AsyncOpenAI(base_url=api_url(seat), **shared))
        kind = OpenAIChatModel if protocol == "chat" else OpenAIResponsesModel
        profile = OpenAIModelProfile(
            openai_chat_streaming_requires_finish_reason=True,
            openai_chat_streaming_repeats_usage_totals=True,  # or gives them once
            # What a model can do at a gateway is for the gateway to say.
            openai_chat_function_tools_require_reasoning_off=False,
            openai_supports_encrypted_reasoning_content=True,
            supports_json_schema_output=True,
        )
        model = kind(seat.model, provider=provider, profile=profile)
        settings["openai_reasoning_effort"] = seat.effort
        if protocol == "responses":
            settings["openai_store"] = False
    return model, cast(ModelSettings, {k: v for k, v in settings.items() if v is not None})
