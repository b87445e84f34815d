"""Kubifuri's Lambda function."""

from lambda_function.coldstart.imports import without_collecting

with without_collecting():
    from lambda_function.core.settings import variable
    from lambda_function.routing import handler

if variable("AWS_LAMBDA_INITIALIZATION_TYPE") == "snap-start":
    from lambda_function.coldstart import warming

    warming.register_for_snapstart()

__all__ = ["handler"]
