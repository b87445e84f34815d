"""Kubifuri's Lambda function."""

from lambda_function.coldstart.imports import without_collecting

with without_collecting():
    from lambda_function.core.settings import variable
    from lambda_function.routing import handler

if variable("AWS_LAMBDA_INITIALIZATION_TYPE") == "snap-start":
    from lambda_function.coldstart import snapstart

    snapstart.register()

__all__ = ["handler"]
