"""A deployed stack's robots in IoT Core: enrolling and revoking them, and whose they are."""

import contextlib
import time
from pathlib import Path
from typing import Any

from kubifuri.aws.account import Account, ignoring, parameters_of
from kubifuri.aws.deployment import Deployment, robots_in
from kubifuri.errors import CommandError
from kubifuri.robots import pi_folder

DETACH_SECONDS = 30
CONNECTION = """\
broker = "mqtts://{host}:8883"  # Use port 443 if a firewall blocks 8883.
transport = "awsiotsdk"  # Use "paho" on a 32-bit system."""


def add(stack: Deployment, name: str, folder: Path, driver: str) -> None:
    pi_folder.check_name(name)
    claim(stack.account, {"ROBOT_NAME": name})
    iot = stack.client("iot")
    with ignoring("ResourceNotFoundException"):
        iot.describe_thing(thingName=name)
        raise CommandError(f"{name} exists. For new keys, first `kubifuri robot remove {name}`.")
    host = iot.describe_endpoint(endpointType="iot:Data-ATS")["endpointAddress"]
    with pi_folder.making(folder), contextlib.ExitStack() as undo:
        iot.create_thing(thingName=name)
        undo.callback(iot.delete_thing, thingName=name)
        keys = iot.create_keys_and_certificate(setAsActive=True)
        certificate = keys["certificateArn"]
        undo.callback(_revoke, stack, name, certificate)
        iot.attach_thing_principal(thingName=name, principal=certificate)
        iot.attach_policy(policyName=stack.outputs["RobotPolicyName"], target=certificate)
        pi_folder.fill(
            folder,
            name=name,
            driver=driver,
            connection=CONNECTION.format(host=host.partition(":")[0]),
            certificate=keys["certificatePem"],
            key=keys["keyPair"]["PrivateKey"],
        )
        names = ",".join([*_others(stack, name), name])
        stack.update_secret({"ROBOT_NAME": name, "ROBOT_NAMES": names, "IOT_ENDPOINT": host})
        undo.pop_all()
    listen(stack)


def remove(stack: Deployment, name: str) -> None:
    iot = stack.client("iot")
    certificates = None
    with ignoring("ResourceNotFoundException"):
        certificates = iot.list_thing_principals(thingName=name)["principals"]
    if certificates is None:
        raise CommandError(f"There is no robot named {name}.")
    stacks = (each for n, each in stack.account.stacks().items() if n != stack.name)
    theirs = {output["OutputValue"] for each in stacks for output in each.get("Outputs", [])}
    for policies in _certificates(stack.account, {"ROBOT_NAME": name}).values():
        if any(each in theirs or "RobotPolicy" not in each for each in policies):
            raise CommandError(f"{name} has a policy that is not this stack's. It was left alone.")
    for certificate in certificates:
        _revoke(stack, name, certificate)
    others = _others(stack, name)
    changes = {"ROBOT_NAMES": ",".join(others)}
    if stack.secret().get("ROBOT_NAME") == name:
        changes["ROBOT_NAME"] = others[-1] if others else ""
    stack.update_secret(changes)
    iot.delete_thing(thingName=name)
    listen(stack)


def claim(account: Account, settings: dict[str, str]) -> str:
    """Return the `Robots` parameter for these settings, unless a robot is another stack's."""
    names = robots_in(settings)
    for other, stack in account.stacks().items() if names else ():
        theirs = parameters_of(stack).get("Robots", "").split("|")
        if other != account.name and (shared := [name for name in names if name in theirs]):
            raise CommandError(
                f"{shared[0]} is a robot of the stack {other}, and both would answer it. Take it "
                "out of ROBOT_NAME and ROBOT_NAMES here, or remove it there."
            )
    return "|".join(sorted(names))


def listen(stack: Deployment) -> None:
    """Have the stack's IoT rules take the messages of its own robots, and of no other."""
    wanted = claim(stack.account, stack.secret())
    if stack.parameters.get("Robots") != wanted:
        stack.update({"Robots": wanted})


def drop_old_policy(account: Account, settings: dict[str, str]) -> None:
    """Take from these robots the policy that their deleted stack has left, and delete it.

    An earlier stack of this name has left one even if it had no robot.
    """
    iot = account.client("iot")
    names = (each["policyName"] for each in account.listing("iot", "list_policies", "policies"))
    old = {name for name in names if name.startswith(f"{account.name}-RobotPolicy-")}
    for certificate, policies in _certificates(account, settings).items():
        for name in (each for each in policies if "RobotPolicy" in each):
            iot.detach_policy(policyName=name, target=certificate)
            old.add(name)
    for name in old:
        if not iot.list_targets_for_policy(policyName=name)["targets"]:
            _delete_policy(iot, name)


def give_policy(stack: Deployment) -> None:
    for certificate, policies in _certificates(stack.account, stack.secret()).items():
        if not policies:
            name = stack.outputs["RobotPolicyName"]
            stack.client("iot").attach_policy(policyName=name, target=certificate)


def _delete_policy(iot: Any, name: str) -> None:
    # IoT Core may not have finished detaching it. One that stays does no harm.
    with ignoring("DeleteConflictException"):
        for each in iot.list_policy_versions(policyName=name)["policyVersions"]:
            if not each["isDefaultVersion"]:
                iot.delete_policy_version(policyName=name, policyVersionId=each["versionId"])
        iot.delete_policy(policyName=name)


def _certificates(account: Account, settings: dict[str, str]) -> dict[str, list[str]]:
    """Return the robots' certificates, each with the names of its policies."""
    iot, found = account.client("iot"), {}
    for name in robots_in(settings):
        with ignoring("ResourceNotFoundException"):
            for certificate in iot.list_thing_principals(thingName=name)["principals"]:
                attached = iot.list_attached_policies(target=certificate)["policies"]
                found[certificate] = [each["policyName"] for each in attached]
    return found


def _others(stack: Deployment, name: str) -> list[str]:
    return [each for each in robots_in(stack.secret()) if each != name]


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
