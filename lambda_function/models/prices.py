"""What calls to a model have cost: by MODEL_PRICES, or else by the list prices in genai-prices."""

import math
import time
from collections.abc import Iterable
from datetime import UTC, datetime

from lambda_function.core.errors import SettingsError
from lambda_function.core.parsers import MILLION
from lambda_function.core.reply import ModelCall
from lambda_function.models import ModelSettings
from lambda_function.storage.usage import Budget, Use


def dollars(calls: Iterable[ModelCall], settings: ModelSettings, at: float) -> float | None:
    """Return the cost in US dollars, or None if a price or a count is not known."""
    billed = [call for call in calls if call.error in ("", "timeout")]
    costs = [_cost(call, settings, at) for call in billed]
    return None if None in costs else sum(filter(None, costs))


def use_of(
    call: ModelCall, budget: Budget, settings: ModelSettings, usual_price: float | None = None
) -> Use:
    """Return what a call takes from a budget.

    `usual_price`, in dollars for a million tokens, applies to a model that has no known price.
    """
    tokens = call.input_tokens + call.output_tokens
    if not budget.needs_prices:
        return Use(tokens)
    if (cost := _cost(call, settings, time.time())) is not None:
        return Use(tokens, math.ceil(cost * MILLION))
    if usual_price is None:
        raise SettingsError(
            f"A budget is set in dollars, but the price of {call.model} is not known. "
            "Give it in MODEL_PRICES."
        )
    return Use(tokens, math.ceil(tokens * usual_price))


def _cost(call: ModelCall, settings: ModelSettings, at: float) -> float | None:
    if not call.input_tokens:
        return None
    if price := (settings.model_prices or {}).get(call.model):
        fresh = (call.input_tokens - call.cached_tokens) * price["input"]
        cached = call.cached_tokens * price.get("cached", price["input"])
        return float(fresh + cached + call.output_tokens * price["output"]) / MILLION
    if not call.prices:
        return None
    from genai_prices import Usage, calc_price  # Slow to load, and seldom needed.

    try:
        usage = Usage(
            input_tokens=call.input_tokens,
            cache_read_tokens=call.cached_tokens,
            output_tokens=call.output_tokens,
        )
        when = datetime.fromtimestamp(at, UTC)
        found = calc_price(usage, call.model, provider_id=call.prices, genai_request_timestamp=when)
    except (LookupError, ValueError):
        return None
    return float(found.total_price)


def format_dollars(cost: float) -> str:
    """Return a cost with enough places to show what a small model's turn costs."""
    if cost >= 1 or not cost:
        return f"US${cost:.2f}"
    return f"US${cost:.4f}" if cost >= 0.001 else f"US${cost:.6f}"
