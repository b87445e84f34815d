"""`/allow`, `/people` and `/home`."""

import re
import unicodedata

from lambda_function.core.feature import ALL, AROUND_A_WORD, REMOVE, Feature, command, plain
from lambda_function.core.message import Role, Sender
from lambda_function.core.parsers import ID
from lambda_function.core.text import as_code
from lambda_function.core.turn import Turn
from lambda_function.language.text_files import Words
from lambda_function.storage.access import Access, Grant, earlier_writers
from lambda_function.storage.spaces import Spaces

GROUP = r"(?:line|slack):[CDGR]"  # A person's id starts with U or W.
OWNER, ROLES, OFF = Words("owner"), Words("owner", "member"), Words("off")


class Admission(Feature):
    @property
    def _access(self) -> Access:
        return Access(self.storage)

    @command("allow", owners_only=True, takes_text=True)
    def _allow(self, turn: Turn, argument: str) -> str:
        chat, words = turn.chat, _words(argument)
        if not words and chat.is_group:
            self._access.grant(Grant(chat.room, "member"))
            return turn.say("allowed_group")
        if len(words) == 1 and plain(words[0]) in ALL:
            return self._allow_earlier_writers(turn)
        if len(words) not in (1, 2) or (words[1:] and plain(words[1]) not in ROLES):
            return turn.say("allow_how")
        if not (found := self._find(words[0])):
            return turn.say("allow_unknown")
        role: Role = "owner" if words[1:] and plain(words[1]) in OWNER else "member"
        if role == "owner" and re.match(GROUP, found.id):
            return turn.say("group_is_no_owner")
        if role == "member" and found.id in self.bot.settings.owner_ids:
            return turn.say("role_is_a_setting", who=_name(found), setting="OWNER_IDS")
        if found.role == "owner" and not words[1:]:  # Letting in takes nothing away.
            role = "owner"
        self._access.grant(Grant(found.id, role, found.name))
        return turn.say(f"allowed_{role}", who=_name(found))

    @command("home", owners_only=True)
    def _home(self, turn: Turn, argument: str) -> str:
        if not turn.chat.is_group:
            rooms = [as_code(room) for room in turn.chat.rooms]
            return "\n- ".join([turn.say("home_groups" if rooms else "home_has_no_group"), *rooms])
        if argument and argument not in OFF:
            return turn.say("help_home")
        Spaces(self.bot).set_joined(turn.message, is_joined=not argument)
        if argument:
            return turn.say("home_parted")
        is_let_in = self._access.role_of(turn.chat.room) == "member"
        keys = ["home_joined"] if is_let_in else ["home_joined", "home_needs_allowing"]
        return "\n\n".join(map(turn.say, keys))

    def _allow_earlier_writers(self, turn: Turn) -> str:
        if not (found := earlier_writers(self.bot)):
            return turn.say("no_earlier_writers")
        for each in found:
            self._access.grant(Grant(each.account, "member", each.name))
        return turn.say("allowed_all", count=len(found))

    @command("people", owners_only=True, takes_text=True)
    def _people(self, turn: Turn, argument: str) -> str:
        if turn.chat.is_group:
            return turn.say("people_in_private")
        if not (words := _words(argument)):
            return self._listing(turn)
        if len(words) != 2 or plain(words[0]) not in REMOVE:
            return turn.say("people_how")
        if not (found := self._find(words[1])):
            return turn.say("allow_unknown")
        for setting, ids in self._settings().items():
            if found.id in ids:
                return turn.say("role_is_a_setting", who=_name(found), setting=setting)
        self._access.grant(Grant(found.id, "stranger", found.name))
        return turn.say("removed", who=_name(found))

    def _listing(self, turn: Turn) -> str:
        settings, grants = self._settings(), self._access.grants()
        earlier = earlier_writers(self.bot)

        def granted(role: Role) -> list[str]:
            return [_name(each) for each in grants if each.role == role]

        def set_in(setting: str) -> list[str]:
            return [f"{as_code(id)} ({setting})" for id in settings[setting]]

        sections = {
            "people_owners": [turn.say("the_console"), *set_in("OWNER_IDS"), *granted("owner")],
            "people_members": set_in("ALLOWED_IDS") + granted("member"),
            "people_waiting": [
                f"{as_code(f'{each.name} {each.id}')}: `/allow {each.code}`"
                for each in self._access.waiting()
                if self._is_kept_out(each.id)
            ],
            "people_earlier": [as_code(f"{each.name} {each.account}") for each in earlier],
            "people_removed": granted("stranger"),
        }
        lists = ["\n- ".join([turn.say(key), *rows]) for key, rows in sections.items() if rows]
        return "\n\n".join([*lists, turn.say("people_how")])

    def _is_kept_out(self, id: str) -> bool:
        """Someone who has asked may since have come in with a group."""
        return self.bot.channel_of(id).role(Sender(session_id=id, account=id)) == "stranger"

    def _settings(self) -> dict[str, tuple[str, ...]]:
        settings = self.bot.settings
        return {"OWNER_IDS": settings.owner_ids, "ALLOWED_IDS": settings.allowed_ids}

    def _find(self, word: str) -> Grant | None:
        """Return whom a waiting stranger's code or an id of a chat service names, as they are."""
        for each in self._access.waiting():
            if each.code == word.upper() or each.id == word:
                return Grant(each.id, "stranger", each.name)
        if not re.fullmatch(ID, word) or not self.bot.channel_of(word).has_accounts:
            return None
        known = (each for each in self._access.grants() if each.id == word)
        return next(known, Grant(word, "stranger"))


def _words(argument: str) -> list[str]:
    """Ids keep their capitals."""
    words = unicodedata.normalize("NFKC", argument).split()
    return [word.strip(AROUND_A_WORD) for word in words]


def _name(grant: Grant) -> str:
    return as_code(f"{grant.name} {grant.id}")
