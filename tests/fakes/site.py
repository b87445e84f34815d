from tests.fakes.server import FakeServer, Reply


class FakeSite(FakeServer):
    """Serves its `pages`. Under /api it takes any call."""

    def __init__(self):
        super().__init__()
        self.pages = {}
        self.host = self.url.removeprefix("http://")

    @property
    def calls(self):
        return [request for request in self.requests if request.path.startswith("/api")]

    def answer(self, request):
        otherwise = Reply({"ok": True}) if request.path.startswith("/api") else Reply(status=404)
        page = self.pages.get(request.path, otherwise)
        page = page(request) if callable(page) else page
        return page if isinstance(page, Reply) else Reply(page)

    def publish(self, paths, title="demo", **more):
        """Return the address of an OpenAPI document with these paths."""
        spec = {"openapi": "3.1.0", "info": {"title": title}, "servers": [{"url": "/api"}]}
        self.pages[f"/{title}.json"] = spec | {"paths": paths} | more
        return f"{self.url}/{title}.json"


TEXT = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
NOTES = {
    "/notes": {
        "get": {"operationId": "read"},
        "post": {
            "operationId": "add",
            "requestBody": {"required": True, "content": {"application/json": {"schema": TEXT}}},
        },
    }
}
