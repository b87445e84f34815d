"""Kubifuri's Lambda function."""

from lambda_function.routing import handler

__all__ = ["handler"]
