from tests.fakes.server import FakeServer, Reply

KEY = "serp-0123456789abcdef"
PRIME_MINISTER = {
    "search_metadata": {"status": "Success"},
    "organic_results": [
        {
            "title": "Prime Minister of Japan",
            "link": "https://example.org/cabinet",
            "snippet": "The current prime minister of Japan is Zorimo Quenbata.",
        }
    ],
}


class FakeSerpApi(FakeServer):
    reply = Reply(PRIME_MINISTER)

    def answer(self, request):
        if request.path not in ("/search", "/search.json", "/account.json"):
            return Reply(status=404)
        if request.query.get("api_key") != KEY:
            return Reply({"error": "Invalid API key."}, 401)
        if request.path == "/account.json":
            return Reply({"total_searches_left": 250})
        if not request.query.get("q") or request.query.get("engine") != "google":
            return Reply({"error": "Missing query `q` parameter."}, 400)
        return self.reply() if callable(self.reply) else self.reply
