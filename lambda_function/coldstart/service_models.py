"""Spares botocore a search of its 400 services' folders, which it makes twice at each start."""

from botocore.loaders import Loader

SERVICES = ["dynamodb", "iot-data", "lambda", "s3", "scheduler", "secretsmanager", "sqs"]
FOR_CREDENTIALS = ["signin", "sso", "sso-oidc", "sts"]  # Outside Lambda, a profile may need these.


class KnownServices(Loader):  # type: ignore[misc]
    def list_available_services(self, type_name: str) -> list[str]:
        return SERVICES + FOR_CREDENTIALS
