"""`/tools`: list, show, roll back, share and delete what the bot has built."""

from lambda_function.core.change import Change
from lambda_function.core.errors import ToolError
from lambda_function.core.text import as_code, fenced
from lambda_function.core.turn import Turn
from lambda_function.features.code.store import BuiltTool, BuiltTools
from lambda_function.language.phrases import say


def tools(store: BuiltTools, turn: Turn, argument: str) -> str:
    language = turn.language
    known = {tool.name: tool for tool in store.all() if turn.person.is_owner or tool.shared}
    if not argument:
        lines = "\n".join(f"- {_line(tool, turn)}" for tool in known.values())
        usage = [say("tools_usage", language)] if turn.person.is_owner and known else []
        return "\n\n".join([lines or say("no_tools", language), *usage])
    if not turn.person.is_owner:
        return say("owners_only", language)
    action, *rest = argument.split()
    action, name, *more = [action, *rest] if rest else ["show", action]
    if name not in known:
        return f"{say('no_such_tool', language)} {say('tools_usage', language)}"
    try:
        return _act(turn, store, known[name], action, "".join(more))
    except ToolError:
        return say("no_such_tool", language)


def _act(turn: Turn, store: BuiltTools, tool: BuiltTool, action: str, number: str) -> str:
    if number and not (number.isdecimal() and len(number) < 7):
        action = ""
    match action:
        case "show":
            version = store.version(tool.name, int(number or tool.version))
            sources = [fenced(source.strip(), "python") for source in (version.code, version.test)]
            return "\n\n".join([_line(tool, turn), *sources])
        case "rollback":
            # A command that is delivered again must not go back a second version.
            wanted = int(number or tool.version - 1)
            change = Change("rollback", tool.name, lambda _: _line(store.use(tool, wanted), turn))
            return turn.tools.make_once(change).text
        case "share" if tool.in_workshop:
            return turn.say("workshop_not_shared")
        case "share" | "unshare":
            return _line(store.share(tool, shared=action == "share"), turn)
        case "delete":
            store.delete(tool.name)
            return turn.say("forgotten")
    return turn.say("tools_usage")


def _line(tool: BuiltTool, turn: Turn) -> str:
    users = turn.say("tool_shared" if tool.shared else "tool_private")
    return f"`{tool.name}` v{tool.version}/{tool.latest}, {users}: {as_code(tool.description)}"
