import pytest

from lambda_function.services.telemetry import logger
from tests.conftest import *  # noqa: F403  The same stack and fake services.


@pytest.fixture(autouse=True)
def no_logs_among_the_figures(monkeypatch):
    """For the handler in this process. Those that are timed run apart, and do log."""
    monkeypatch.setattr("aws_lambda_powertools.metrics.EphemeralMetrics.flush_metrics", lambda _: 0)
    monkeypatch.setattr(logger(), "info", lambda *_, **__: None)
    monkeypatch.setattr(logger(), "warning", lambda *_, **__: None)
