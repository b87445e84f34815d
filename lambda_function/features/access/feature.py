"""`/allow` and `/people`."""

import re
import unicodedata

from lambda_function.core.feature import ALL, AROUND_A_WORD, REMOVE, Command, Feature, plain
from lambda_function.core.message import Role
from lambda_function.core.parsers import ID
from lambda_function.core.text import as_code
from lambda_function.core.turn import Turn
from lambda_function.language.detection import Language
from lambda_function.language.phrases import say
from lambda_function.language.text_files import Words
from lambda_function.storage.access import Access, Grant, earlier_writers

GROUP = r"(?:line|slack):[CDGR]"  # A person's id starts with U or W.
OWNER, ROLES = Words("owner"), Words("owner", "member")


class Admission(Feature):
    @property
    def _access(self) -> Access:
        return Access(self.storage)

    def commands(self) -> list[Command]:
        return [
            Command("allow", self._allow, owners_only=True, takes_text=True),
            Command("people", self._people, owners_only=True, takes_text=True),
        ]

    def _allow(self, turn: Turn, argument: str) -> str:
        chat, language, words = turn.message.chat, turn.language, _words(argument)
        if not words and chat.is_group:
            self._access.grant(Grant(chat.room, "member"))
            return say("allowed_group", language)
        if len(words) == 1 and plain(words[0]) in ALL:
            return self._allow_earlier_writers(turn)
        if len(words) not in (1, 2) or (words[1:] and plain(words[1]) not in ROLES):
            return say("allow_how", language)
        if not (found := self._find(words[0])):
            return say("allow_unknown", language)
        role: Role = "owner" if words[1:] and plain(words[1]) in OWNER else "member"
        if role == "owner" and re.match(GROUP, found.id):
            return say("group_is_no_owner", language)
        if role == "member" and found.id in self.bot.settings.owner_ids:
            return say("role_is_a_setting", language, who=_name(found), setting="OWNER_IDS")
        if found.role == "owner" and not words[1:]:  # Letting in takes nothing away.
            role = "owner"
        self._access.grant(Grant(found.id, role, found.name))
        return say(f"allowed_{role}", language, who=_name(found))

    def _allow_earlier_writers(self, turn: Turn) -> str:
        if not (found := earlier_writers(self.bot, self.storage)):
            return turn.say("no_earlier_writers")
        for each in found:
            self._access.grant(Grant(each.account, "member", each.name))
        return turn.say("allowed_all", count=len(found))

    def _people(self, turn: Turn, argument: str) -> str:
        if turn.message.chat.is_group:
            return turn.say("people_in_private")
        if not (words := _words(argument)):
            return self._listing(turn.language)
        if len(words) != 2 or plain(words[0]) not in REMOVE:
            return turn.say("people_how")
        if not (found := self._find(words[1])):
            return turn.say("allow_unknown")
        for setting, ids in self._settings().items():
            if found.id in ids:
                return turn.say("role_is_a_setting", who=_name(found), setting=setting)
        self._access.grant(Grant(found.id, "stranger", found.name))
        return turn.say("removed", who=_name(found))

    def _listing(self, language: Language) -> str:
        settings, grants = self._settings(), self._access.grants()
        earlier = earlier_writers(self.bot, self.storage)

        def granted(role: Role) -> list[str]:
            return [_name(each) for each in grants if each.role == role]

        def set_in(setting: str) -> list[str]:
            return [f"{as_code(id)} ({setting})" for id in settings[setting]]

        sections = {
            "people_owners": [
                say("the_console", language),
                *set_in("OWNER_IDS"),
                *granted("owner"),
            ],
            "people_members": set_in("ALLOWED_IDS") + granted("member"),
            "people_waiting": [
                f"{as_code(f'{each.name} {each.id}')}: `/allow {each.code}`"
                for each in self._access.waiting()
            ],
            "people_earlier": [as_code(f"{each.name} {each.account}") for each in earlier],
            "people_removed": granted("stranger"),
        }
        lists = ["\n- ".join([say(key, language), *rows]) for key, rows in sections.items() if rows]
        return "\n\n".join([*lists, say("people_how", language)])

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


FEATURE = Admission
