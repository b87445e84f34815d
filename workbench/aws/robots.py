"""Enrols a robot in IoT Core, with a folder that is ready for its Pi, and revokes one."""

import contextlib
import shutil
import time
from pathlib import Path

import device
from device.protocol import NAME_PATTERN
from workbench.aws.deployment import Deployment
from workbench.errors import WorkbenchError
from workbench.stack.folder import write_private

DETACH_SECONDS = 30
CONFIG = """\
name = "{name}"
broker = "mqtts://{host}:8883"  # Use port 443 if a firewall blocks 8883.
transport = "awsiotsdk"  # Use "paho" on a 32-bit system.
certificate = "certificate.pem"
private_key = "private.key"

driver = "{driver}"  # pantilthat, pca9685, gpio or simulated
"""


def add(stack: Deployment, name: str, folder: Path, driver: str) -> None:
    if not NAME_PATTERN.fullmatch(name):
        raise WorkbenchError("A robot's name is 1 to 64 letters, digits, - or _.")
    iot = stack.client("iot")
    with contextlib.suppress(iot.exceptions.ResourceNotFoundException):
        iot.describe_thing(thingName=name)
        raise WorkbenchError(f"{name} exists. For new keys, first `kubifuri robot remove {name}`.")
    host = iot.describe_endpoint(endpointType="iot:Data-ATS")["endpointAddress"]
    try:
        folder.mkdir(mode=0o700, parents=True)
    except OSError as error:
        raise WorkbenchError(f"{folder} cannot be made: {error.strerror}.") from None
    with contextlib.ExitStack() as undo:  # Half a robot would block the next try.
        undo.callback(shutil.rmtree, folder)
        iot.create_thing(thingName=name)
        undo.callback(iot.delete_thing, thingName=name)
        keys = iot.create_keys_and_certificate(setAsActive=True)
        certificate = keys["certificateArn"]
        undo.callback(_revoke, stack, name, certificate)
        iot.attach_thing_principal(thingName=name, principal=certificate)
        iot.attach_policy(policyName=stack.outputs["RobotPolicyName"], target=certificate)
        write_private(folder / "private.key", keys["keyPair"]["PrivateKey"])
        (folder / "certificate.pem").write_text(keys["certificatePem"])
        config = CONFIG.format(name=name, host=host.partition(":")[0], driver=driver)
        (folder / "robot.toml").write_text(config)
        skipped = shutil.ignore_patterns("__pycache__")
        shutil.copytree(Path(device.__file__).parent, folder / "device", ignore=skipped)
        stack.update_secret({"ROBOT_NAME": name, "IOT_ENDPOINT": host})
        undo.pop_all()


def remove(stack: Deployment, name: str) -> None:
    iot = stack.client("iot")
    try:
        certificates = iot.list_thing_principals(thingName=name)["principals"]
    except iot.exceptions.ResourceNotFoundException:
        raise WorkbenchError(f"There is no robot named {name}.") from None
    for certificate in certificates:
        policies = iot.list_attached_policies(target=certificate)["policies"]
        if {policy["policyName"] for policy in policies} - {stack.outputs["RobotPolicyName"]}:
            raise WorkbenchError(
                f"{name} has a policy that is not this stack's. It was left alone."
            )
    for certificate in certificates:
        _revoke(stack, name, certificate)
    if stack.secret().get("ROBOT_NAME") == name:
        stack.update_secret({"ROBOT_NAME": ""})
    iot.delete_thing(thingName=name)


def _revoke(stack: Deployment, name: str, certificate: str) -> None:
    iot, certificate_id = stack.client("iot"), certificate.rpartition("/")[2]
    iot.update_certificate(certificateId=certificate_id, newStatus="INACTIVE")
    iot.detach_thing_principal(thingName=name, principal=certificate)
    # IoT Core detaches in the background, and refuses to delete until it has.
    for _ in range(DETACH_SECONDS):
        if certificate not in iot.list_thing_principals(thingName=name)["principals"]:
            break
        time.sleep(1)
    iot.delete_certificate(certificateId=certificate_id, forceDelete=True)
