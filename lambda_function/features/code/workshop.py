"""Calls the workshop function, which has real CPython, and remembers what is installed there."""

import json
from dataclasses import replace
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from lambda_function.core.deadline import Deadline
from lambda_function.core.errors import ToolError
from lambda_function.features.code import CodeSettings
from lambda_function.features.code.store import PACKAGES, Packages
from lambda_function.services import clients
from lambda_function.services.dynamodb import ConditionFailedError, transact
from lambda_function.storage.collection import Storage

LONGEST_SECONDS = 110


class Workshop:
    def __init__(self, settings: CodeSettings, storage: Storage) -> None:
        self._settings, self._storage = settings, storage
        self.is_on = bool(settings.workshop_function)

    def packages(self) -> Packages:
        return PACKAGES.of(self._storage).get() or Packages()

    def run(self, deadline: Deadline, **order: Any) -> str:
        """Carry out an order beside the installed packages, and return its output."""
        known = self.packages()
        report = self.call(deadline, pins=known.pins, **order)
        if "install" in order:
            self._keep(replace(known, pins=report["pins"], modules=report["modules"]), known)
        return str(report["output"])

    def call(self, deadline: Deadline, **order: Any) -> dict[str, Any]:
        """Return the workshop's report, if it succeeded."""
        deadline = deadline.capped(LONGEST_SECONDS)
        payload = json.dumps(order | {"seconds": deadline.seconds_left - 1})

        def invoke() -> Any:
            client = clients.aws("lambda", self._settings.workshop_url)
            response = client.invoke(FunctionName=self._settings.workshop_function, Payload=payload)
            return json.loads(response["Payload"].read())

        try:
            report = deadline.run(invoke)
        except (BotoCoreError, ClientError, TimeoutError, ValueError) as error:
            raise ToolError("The workshop did not answer, so the outcome is not known.") from error
        if not isinstance(report, dict) or not isinstance(report.get("output"), str):
            raise ToolError("The workshop crashed, so the outcome is not known.")
        if not report.get("ok"):
            raise ToolError(report["output"])
        return report

    def _keep(self, new: Packages, old: Packages) -> None:
        when = "attribute_not_exists(#pk) OR #pins = :old OR #pins = :new"
        packages = PACKAGES.of(self._storage)
        try:
            transact(packages.put("", new, when=when, old=old.pins, new=new.pins))
        except ConditionFailedError:
            raise ToolError("Another package was installed meanwhile. Try again.") from None
