"""A sentence that lacked its file's cue would never be tried."""

import random
import re

import pytest
from hassil import Alternative, Group, ListReference, RuleReference, TextSlotList
from unicode_rbnf import RbnfEngine

from lambda_function.language.detection import LANGUAGES
from lambda_function.language.templates import NUMBER_WORDS, _compile, fold
from lambda_function.language.text_files import RANGES, expand, requests


def sample(part, intents, dice):
    if isinstance(part, Alternative):
        return sample(dice.choice(part.items), intents, dice)
    if isinstance(part, Group):
        return "".join(sample(each, intents, dice) for each in part.items)
    if isinstance(part, RuleReference):
        return sample(intents.expansion_rules[part.rule_name].expression, intents, dice)
    if isinstance(part, ListReference):
        found = intents.slot_lists[part.list_name]
        is_text = isinstance(found, TextSlotList)
        return sample(dice.choice(found.values).text_in, intents, dice) if is_text else "5"
    return part.text


@pytest.mark.parametrize("language", LANGUAGES)
def test_every_sentence_has_its_files_cue(language):
    dice = random.Random(1)
    for request in (each for each in requests(language) if "after" not in each):
        intents = _compile([request], language)
        [data] = intents.intents[request["intent"]].data
        for sentence in data.sentences:
            said = {sample(sentence.expression, intents, dice) for _ in range(300)}
            cue = re.compile(fold(request["cue"], language))
            assert [each for each in said if not cue.search(each.lower())][:3] == []


@pytest.mark.parametrize("language", LANGUAGES)
def test_every_number_in_words_is_noticed(language):
    engine = RbnfEngine.for_language(language[:2])
    for number in range(RANGES["number"][1] + 1):
        for words in engine.format_number(number).text_by_ruleset.values():
            assert re.search(expand(NUMBER_WORDS, words), words), words
