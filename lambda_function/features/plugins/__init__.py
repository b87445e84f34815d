"""Tools from OpenAPI documents and MCP servers."""
