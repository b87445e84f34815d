import pytest
from hypothesis import given
from hypothesis import strategies as st

from lambda_function.language.spoken import LONGEST_BYTES, sentences

ANSWER = """# Tea 🍵
**Sencha** wants 70.5 °C, says Dr. Sato. See [the guide](https://example.org/a_b) (https://x.org/t).

- Steep it `1` min. Then pour!
```python
print("never")
```
| Tea | Water |
|---|---|
| Oolong | 90 °C |

**「はい。」**と言いました。https://example.jp/a です！好的👍🏽，再見"""


def test_markup_addresses_code_and_emoji_are_not_read_out():
    assert sentences(ANSWER) == [
        "Tea",
        "Sencha wants 70.5 °C, says Dr. Sato.",
        "See the guide.",
        "Steep it 1 min.",
        "Then pour!",
        "Tea, Water",
        "Oolong, 90 °C",
        "「はい。」",
        "と言いました。",
        "です！",
        "好的，再見",
    ]


def test_no_draft_has_a_complete_sentence_that_the_whole_answer_lacks():
    whole = sentences(ANSWER)
    for end in range(len(ANSWER)):
        complete = sentences(ANSWER[:end])[:-1]
        assert complete == whole[: len(complete)], ANSWER[:end]


@pytest.mark.parametrize("text", ["", "🎉", "https://example.org", "```\nx\n```", "---"])
def test_some_replies_have_nothing_to_read(text):
    assert sentences(text) == []


@given(
    st.lists(st.sampled_from(["word ", "東京", "、", ", ", "x" * 50]), max_size=300).map("".join)
)
def test_a_long_sentence_is_cut_into_short_ones_and_loses_no_letter(text):
    found = sentences(text)
    assert all(len(each.encode()) <= LONGEST_BYTES for each in found)
    assert [*filter(str.isalnum, "".join(found))] == [*filter(str.isalnum, text)]


def test_signs_that_carry_meaning_stay():
    assert sentences("In C#, 2**3 is not 2 * 3.") == ["In C#, 2^3 is not 2×3."]
