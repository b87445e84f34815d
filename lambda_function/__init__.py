"""Kubifuri's Lambda function."""

from lambda_function.loading import without_collecting

with without_collecting():
    from lambda_function.routing import handler
    from lambda_function.settings import variable

if variable("AWS_LAMBDA_INITIALIZATION_TYPE") == "snap-start":
    from lambda_function import snapstart

    snapstart.register()

__all__ = ["handler"]
