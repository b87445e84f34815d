"""Google's results, by SerpAPI."""

from typing import Any

from serpapi import GoogleSearch

from lambda_function.core.deadline import Deadline
from lambda_function.core.errors import ToolError
from lambda_function.features.search import SearchSettings
from lambda_function.language.detection import Language
from lambda_function.services.http import fetch

LOCALES: dict[Language, dict[str, str]] = {
    "en": {"hl": "en", "gl": "us"},
    "ja": {"hl": "ja", "gl": "jp"},
    "zh-TW": {"hl": "zh-tw", "gl": "tw"},
}
FAILURES = {
    400: "SerpAPI did not accept the query.",
    401: "SerpAPI refused the API key; the owner must check SERPAPI_API_KEY.",
    403: "SerpAPI has disabled this account.",
    429: "SerpAPI's search quota is used up, for this hour or this month.",
}


def search(
    query: str, language: Language, settings: SearchSettings, deadline: Deadline
) -> dict[str, Any]:
    """Return SerpAPI's document, in which every part is optional."""
    client = GoogleSearch(
        {"q": query, "api_key": settings.serpapi_api_key, "output": "json", **LOCALES[language]}
    )
    client.BACKEND = settings.serpapi_base_url
    # The client's own sending has no size cap, ignores the status and puts the key in its errors.
    url, parameters = client.construct_url()
    return _get(url, parameters, deadline)


def searches_left(settings: SearchSettings, deadline: Deadline) -> int:
    """Return how many searches the account has left. Asking costs none."""
    url = f"{settings.serpapi_base_url}/account.json"
    account = _get(url, {"api_key": settings.serpapi_api_key}, deadline)
    return int(account.get("total_searches_left", 0))


def _get(url: str, parameters: dict[str, str], deadline: Deadline) -> dict[str, Any]:
    reply = fetch("GET", url, params=parameters, service="SerpAPI", deadline=deadline)
    document = reply.json_object()
    if reply.status != 200:
        unknown = f"SerpAPI is unavailable (HTTP {reply.status})."
        raise ToolError(f"The search failed: {FAILURES.get(reply.status, unknown)}")
    if not document:
        raise ToolError("The search failed: SerpAPI's reply could not be read.")
    return document
