"""What an owner's tool or a server returns, as text for the model and files for the person."""

import base64
import io
import json
import mimetypes
from typing import Any

from pydantic_core import to_jsonable_python

from lambda_function.core.change import ToolResult
from lambda_function.core.message import File
from lambda_function.core.spreadsheets import from_csv
from lambda_function.core.turn import NO_RESULT


def of_type(name: str, media_type: str, data: bytes) -> File:
    ending = "" if "." in name else mimetypes.guess_extension(media_type) or ".bin"
    name = f"{name or 'file'}{ending}"
    return File(
        name,
        from_csv(data.decode("utf-8-sig", "replace"), name) if media_type == "text/csv" else data,
    )


def of_value(tool: str, value: Any) -> ToolResult:
    """Other libraries' objects are known by their methods, so that none need be imported."""
    files: list[File] = []

    def plain(each: Any) -> Any:
        if isinstance(each, dict) and (file := _block(tool, each)):
            each = file
        if isinstance(each, dict):
            return {key: plain(item) for key, item in each.items()}
        if isinstance(each, list | tuple):
            return [plain(item) for item in each]
        if hasattr(each, "to_csv"):
            return _table(tool, each, files)
        if file := _file(tool, each):
            files.append(file)
            return f"[{file.name}, which you cannot see]"
        return each.tolist() if hasattr(each, "tolist") else each

    found = plain(value)
    if found is None or isinstance(found, str):
        return ToolResult(found or NO_RESULT, files=files)
    try:
        text = json.dumps(to_jsonable_python(found, fallback=str), ensure_ascii=False)
    except (TypeError, ValueError):
        text = str(found)
    return ToolResult(text, files=files)


def _table(tool: str, table: Any, files: list[File]) -> str:
    """A DataFrame's printed form cuts its cells and leaves out rows."""
    is_numbered = table.index.name is None and table.index.dtype.kind in "iu"
    text = str(table.to_csv(index=not is_numbered))
    files.append(of_type(tool, "text/csv", text.encode()))
    return f"A table of {len(table):,} rows, as CSV:\n{text}"


def _block(tool: str, block: dict[Any, Any]) -> File | None:
    """LangChain's content block for a picture or a file."""
    if block.get("type") in ("image", "file", "audio") and {"base64", "mime_type"} <= block.keys():
        return of_type(tool, block["mime_type"], base64.b64decode(block["base64"]))
    return None


def _file(tool: str, value: Any) -> File | None:
    if isinstance(value, File):
        return value
    picture = io.BytesIO()
    if hasattr(value, "savefig"):  # matplotlib's.
        value.savefig(picture, format="png")
    elif hasattr(value, "getpixel"):  # Pillow's.
        value.save(picture, "PNG")
    return File(f"{tool}.png", picture.getvalue()) if picture.tell() else None
