"""The text of what an address has answered."""

import re

from lambda_function.core.errors import ToolError
from lambda_function.core.html_text import text_of_html
from lambda_function.services.http import HttpReply

READ_BYTES = 1_500_000  # The parser takes about a second for so much.


def text_of_page(reply: HttpReply) -> str:
    kind = reply.headers.get("content-type", "text/html").lower()
    if "html" in kind:
        charset = re.search(r"charset=\W?([\w-]+)", kind)
        text = text_of_html(reply.body[:READ_BYTES], charset[1] if charset else None)
    elif re.search("^text/|json|xml", kind):
        text = reply.text.strip()
    else:
        raise ToolError(f"The address has {kind.partition(';')[0][:60]}, which is not a page.")
    if not text:
        raise ToolError("The page has no text. It may need a browser, or a sign-in.")
    return text
