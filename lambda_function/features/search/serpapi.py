"""Google's results, by SerpAPI."""

from typing import Any

from serpapi import GoogleSearch

from lambda_function.core.deadline import Deadline
from lambda_function.core.errors import ToolError
from lambda_function.features.search import SearchSettings
from lambda_function.language.detection import Language
from lambda_function.services.http import HttpReply, fetch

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
UNREADABLE = "The search failed: SerpAPI's reply could not be read."


class _Search(GoogleSearch):  # type: ignore[misc]
    """SerpAPI's client, which sends through our own `fetch`.

    Its own sending has no size cap, ignores the status and puts the key into its errors.
    """

    def __init__(self, query: dict[str, str], settings: SearchSettings, deadline: Deadline) -> None:
        super().__init__(query | {"api_key": settings.serpapi_api_key})
        self.BACKEND, self._deadline = settings.serpapi_base_url, deadline

    def get_response(self, path: str = "/search") -> HttpReply:
        url, parameters = self.construct_url(path)
        return _get(url, parameters, self._deadline)


def search(
    query: str, language: Language, settings: SearchSettings, deadline: Deadline
) -> dict[str, Any]:
    """Return SerpAPI's document, in which every part is optional."""
    client = _Search({"q": query, **LOCALES[language]}, settings, deadline)
    try:
        return dict(client.get_dict())
    except ValueError:  # The body is not in the character set that its header names.
        raise ToolError(UNREADABLE) from None


def searches_left(settings: SearchSettings, deadline: Deadline) -> int:
    """Return how many searches the account has left. Asking costs none."""
    url = f"{settings.serpapi_base_url}/account.json"
    account = _get(url, {"api_key": settings.serpapi_api_key}, deadline).json_object()
    return int(account.get("total_searches_left", 0))


def _get(url: str, parameters: dict[str, str], deadline: Deadline) -> HttpReply:
    """Return a reply that holds a JSON object, or raise a `ToolError` that says why not."""
    reply = fetch("GET", url, params=parameters, service="SerpAPI", deadline=deadline)
    if reply.status != 200:
        unknown = f"SerpAPI is unavailable (HTTP {reply.status})."
        raise ToolError(f"The search failed: {FAILURES.get(reply.status, unknown)}")
    if not reply.json_object():
        raise ToolError(UNREADABLE)
    return reply
