"""What a reply cost, from the prices that `genai-prices` is installed with."""

from contextlib import suppress
from dataclasses import replace

from genai_prices import calc_price
from pydantic_ai import messages as ai


def cost_of(reply: ai.ModelResponse, requested: str, *, by_url_alone: bool = False) -> float | None:
    """In US dollars. `by_url_alone` is for a server that only speaks a provider's protocol."""
    usage = reply.usage
    if usage.cost is not None:  # the provider said
        return float(usage.cost)
    if not usage.total_tokens:  # it was not counted, which does not make it free
        return None
    for name in (reply.model_name or requested, requested):
        with suppress(LookupError, ValueError):
            if by_url_alone:
                return float(calc_price(usage, name, provider_api_url=reply.provider_url or "").total_price)
            return float(replace(reply, model_name=name).cost().total_price)
    return None
