"""A real MCP server, made with the official SDK."""

import socket
import threading
from contextlib import contextmanager

import uvicorn
from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations
from pydantic import BaseModel


class Note(BaseModel):
    text: str
    tags: list[str] = []


@contextmanager
def mcp_server(**options):
    """Yield its address and its notes."""
    notes, app = [], MCPServer("Note Book")

    @app.tool(annotations=ToolAnnotations(read_only_hint=True))
    def divide(a: float, b: float) -> float:
        """Divide a by b."""
        return a / b

    @app.tool()
    def add_note(note: Note) -> str:
        """Keep a note."""
        notes.append(note.text)
        return f"保存しました: {note.text}"

    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(app.streamable_http_app(**options), log_config=None))
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", notes
        finally:
            server.should_exit = True
            thread.join()
