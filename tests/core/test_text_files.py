"""Every language has all that the others have."""

import re
import tomllib
from string import Formatter

import pytest

from lambda_function.features.weather.wording import SKIES
from lambda_function.language import claims
from lambda_function.language.detection import LANGUAGES
from lambda_function.language.phrases import built_in, has_a_phrase
from lambda_function.language.text_files import PACKAGE, expand, paths, requests, table

SAME_KEYS = ("phrases", "words", "vocabulary", "claims", "deed", "wildcards")
OWN_KEYS = ("patterns", "rules", "lists", "script", "claim_parts")

in_every_language = pytest.mark.parametrize("language", LANGUAGES)


def placeholders(text):
    names = {name for _, name, _, _ in Formatter().parse(text) if name}
    return names - {"s"}  # The ending of an English plural.


@in_every_language
@pytest.mark.parametrize("name", SAME_KEYS)
def test_a_language_has_every_key(language, name):
    assert table(name, language).keys() == table(name, "en").keys()


@in_every_language
def test_a_phrase_has_the_same_placeholders_in_every_language(language):
    for key, english in built_in("en").items():
        assert placeholders(built_in(language)[key]) == placeholders(english), key


def test_every_claim_has_a_denial_and_every_sky_a_name():
    kinds = {claim.kind for claim in claims.known()}
    assert kinds and {f"not_done_{kind}" for kind in kinds} <= built_in("en").keys()
    assert {f"sky_{name}" for name in SKIES.values()} <= built_in("en").keys()


def test_an_error_is_not_explained_by_a_phrase_that_only_shares_its_name():
    assert has_a_phrase("timeout")
    assert not has_a_phrase("failed")
    assert not has_a_phrase("not_found")


def test_every_entry_of_the_vocabulary_is_a_pattern_that_the_code_uses():
    code = "".join(path.read_text("utf-8") for path in PACKAGE.rglob("*.py"))
    for name in table("vocabulary", "en"):
        assert f"<{name}>" in code
        for text in ("in ASCII", "日本語"):
            re.compile(expand(f"<{name}>", text))


@in_every_language
def test_reading_a_table_at_a_time_misses_nothing(language):
    files = [tomllib.loads(path.read_text("utf-8")) for path in paths(language)]
    assert {name for file in files for name in file} <= {"cue", "requests", *SAME_KEYS, *OWN_KEYS}
    for name in (*SAME_KEYS, *OWN_KEYS):
        whole = {key: value for file in files for key, value in file.get(name, {}).items()}
        assert table(name, language) == whole
    assert len(requests(language)) == sum(len(file.get("requests", [])) for file in files)
