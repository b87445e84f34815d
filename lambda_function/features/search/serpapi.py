"""Searches through SerpAPI, and puts its results into a short text."""

from typing import Any

from serpapi import GoogleSearch

from lambda_function.core.clock import Deadline
from lambda_function.core.errors import ToolError
from lambda_function.core.text import cut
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

RESULTS = 5
LIST_ITEMS = 8
PLACES = 4
PLACE_FIELDS = ("title", "type", "rating", "reviews", "price", "address", "hours", "phone")
OVERVIEW_CHARACTERS = 1_500
# Layout, pictures, links back into the search engine, and hour-by-hour tables.
NOISE = (
    *("thumbnail", "image", "icon", "logo", "serpapi", "_link", "stick", "kgmid", "position"),
    *("about_", "highlighted", "people_also", "_forecast", "hourly", "chart", "extensions"),
)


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


def as_text(document: dict[str, Any]) -> str:
    """Return the results with Google's own answer first, as a snippet under it may be days old."""
    boxes = _objects(document.get("answer_box")) or _objects(document.get("answer_box_list"))
    panels = [
        *(("Answer", box) for box in boxes[:2]),
        *(("Sports", box) for box in _objects(document.get("sports_results"))),
        *(("About", box) for box in _objects(document.get("knowledge_graph"))),
    ]
    local = document.get("local_results")
    for place in _objects(local.get("places") if isinstance(local, dict) else local)[:PLACES]:
        panels.append(("Place", {name: place[name] for name in PLACE_FIELDS if name in place}))
    sections = [f"{title}: {text}" for title, panel in panels if (text := _flatten(panel))]
    overviews = _objects(document.get("ai_overview"))
    if words := " ".join(_words(overviews[0].get("text_blocks"))) if overviews else "":
        sections.append(
            f"Google's AI overview, which may be wrong: {cut(words, OVERVIEW_CHARACTERS)}"
        )
    # Each on one line. A box may repeat the query, which must not pass for a result's address.
    sections = [" ".join(each.split()) for each in sections]
    pages = _objects(document.get("top_stories"))[:3]
    pages += _objects(document.get("organic_results"))[:RESULTS]
    links = [page.get("link") for page in pages]
    cited = [each for overview in overviews for each in _objects(overview.get("references"))]
    pages += [each | {"snippet": ""} for each in cited if each.get("link") not in links][:3]
    for number, page in enumerate(pages, start=1):
        lines = (str(page[name]) for name in ("title", "link", "date", "snippet") if page.get(name))
        sections.append(f"[{number}] " + "\n".join(lines))
    if sections:
        return "\n\n".join(sections)
    if any(part.get("status") == "Error" for part in _objects(document.get("search_metadata"))):
        raise ToolError("The search failed: SerpAPI could not get Google's results.")
    return "The search found no results. Try other words."


def _objects(part: Any) -> list[dict[str, Any]]:
    return [item for item in (part if isinstance(part, list) else [part]) if isinstance(item, dict)]


def _words(blocks: Any) -> list[str]:
    """Return the text of an overview's paragraphs and lists."""
    return [
        str(text)
        for each in _objects(blocks)
        for text in (
            *filter(None, (each.get("title"), each.get("snippet"))),
            *_words(each.get("list") or each.get("text_blocks")),
        )
    ]


def _flatten(value: Any, depth: int = 0) -> str:
    """Keep whatever is not known to be noise, since each kind of box has fields of its own."""
    if depth > 3 or value is None:
        return ""
    if isinstance(value, list):
        items = (_flatten(item, depth + 1) for item in value[:LIST_ITEMS])
        return cut(" | ".join(filter(None, items)), 800)
    if isinstance(value, dict):
        fields = (
            f"{name}: {text}"
            for name, item in value.items()
            if not any(noise in name for noise in NOISE) and (text := _flatten(item, depth + 1))
        )
        return ("; " if depth == 0 else ", ").join(fields)
    text = str(value)
    return "" if text.startswith(("data:", "https://www.google.com/search")) else text
