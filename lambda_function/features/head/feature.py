"""The head. A tool's signature is its schema, and its docstring its prompt."""

from typing import Annotated, Literal

from langchain.tools import tool
from pydantic import Field

from device.protocol import MAX_DEGREES, Kind, Pose
from lambda_function.features.head.moves import Direction, move, towards
from lambda_function.features.head.robot import Movement
from lambda_function.tools.runtime import Runtime

Angle = Annotated[float, Field(ge=-MAX_DEGREES, le=MAX_DEGREES)]
Distance = Annotated[float, Field(ge=0, le=2 * MAX_DEGREES)]


@tool
def look(direction: Direction, runtime: Runtime, degrees: Distance | None = None) -> str:
    """Turn your head fully in a direction, or with degrees only that far (a little is 20)."""
    return move(runtime.context, towards(direction, degrees))


@tool
def turn_pan_tilt(pan: Angle, tilt: Angle, runtime: Runtime) -> str:
    """Point your head at exact angles. Pan: -90 is right, 90 left. Tilt: -90 is up, 90 down."""
    return move(runtime.context, Movement(Kind.MOVE, Pose(pan, tilt)))


@tool
def gesture(name: Literal["nod", "shake", "look_around"], runtime: Runtime) -> str:
    """Nod, shake your head or look around, and return to where you were."""
    return move(runtime.context, Movement(Kind.GESTURE, gesture=name))
