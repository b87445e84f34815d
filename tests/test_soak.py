import pytest

from tests.soak.counting import SINS
from tests.soak.run import Soak
from tests.soak.stacks import Lambdas, Laptop


@pytest.mark.slow
def test_every_kind_of_message_is_answered_once_through_every_kind_of_fault(tmp_path):
    count, missing = Soak(Lambdas, tmp_path, 200, length=6, talkers=10).run()
    assert (count.totals, missing) == (dict.fromkeys(SINS, 0), [])


@pytest.mark.slow
def test_a_local_stack_that_is_killed_answers_each_message_once(tmp_path):
    count, missing = Soak(Laptop, tmp_path, 40, length=4, talkers=5, kinds=["say"]).run()
    assert (count.totals, missing) == (dict.fromkeys(SINS, 0), [])
