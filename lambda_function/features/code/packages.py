"""What is installed in the workshop, which itself remembers nothing."""

from dataclasses import dataclass, field
from typing import Self

from lambda_function.core.errors import ToolError
from lambda_function.core.settings import Settings
from lambda_function.services.dynamodb import ConditionFailedError
from lambda_function.storage.state import Partition


@dataclass(frozen=True)
class Packages:
    pins: list[str] = field(default_factory=list)
    modules: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, settings: Settings) -> Self:
        item = Partition.named(settings, "workshop").get("packages")
        return cls(item["pins"], item["modules"]) if item else cls()

    def write(self, settings: Settings, *, instead_of: "Packages") -> None:
        try:
            Partition.named(settings, "workshop").put(
                "packages",
                {"pins": self.pins, "modules": self.modules},
                when="attribute_not_exists(#pk) OR #pins = :old OR #pins = :new",
                old=instead_of.pins,
                new=self.pins,
            ).apply()
        except ConditionFailedError:
            raise ToolError("Another package was installed meanwhile. Try again.") from None
