from lambda_function.core.reply import Step


def test_a_step_with_an_argument_called_test_is_shown_as_it_was():
    step = Step("lab_result", {"test": "glucose"}, "5.1", ok=True, ms=0)
    assert step.line("en") == '- `lab_result {"test":"glucose"}`: `5.1`'
