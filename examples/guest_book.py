"""A whole plugin: a guest book. Run it, and set PLUGINS=http://127.0.0.1:5003"""

import argparse
import json
from http.server import BaseHTTPRequestHandler, HTTPServer

MANIFEST = {
    "schema_version": "v1",
    "name_for_model": "guests",
    "auth": {"type": "none"},
    "api": {"type": "openapi", "url": "/openapi.json"},
}
GUEST = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}
SPEC = {
    "openapi": "3.1.0",
    "info": {"title": "Guest book", "version": "1"},
    "paths": {
        "/guests": {
            "get": {"operationId": "list", "summary": "Read the guest book: who has visited."},
            "post": {
                "operationId": "add",
                "summary": "Write one visitor in the guest book.",
                "requestBody": {
                    "required": True,
                    "content": {"application/json": {"schema": GUEST}},
                },
            },
        }
    },
}

guests: list[str] = []


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        pages = {"/.well-known/ai-plugin.json": MANIFEST, "/openapi.json": SPEC, "/guests": guests}
        self.reply(200 if self.path in pages else 404, pages.get(self.path))

    def do_POST(self) -> None:
        try:
            name = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["name"]
        except (ValueError, LookupError, TypeError):
            self.reply(400, {"error": "Send an object with a name."})
        else:
            guests.append(str(name))
            self.reply(201, guests)

    def reply(self, status: int, value: object) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(value, ensure_ascii=False).encode())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=5003)
    server = HTTPServer(("127.0.0.1", parser.parse_args().port), Handler)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
