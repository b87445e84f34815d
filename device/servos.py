"""Servo drivers. They know buses and pins, and take each servo's own angle, -90 to 90."""

import time
from collections.abc import Callable
from typing import Protocol

from device.config import Axis, Config
from device.errors import DeviceError

FRAME_US = 20_000
SETTLE_SECONDS = 0.3


class Servos(Protocol):
    def drive(self, pan: float, tilt: float) -> None: ...

    def rest(self) -> None:
        """The movement is over."""

    def close(self) -> None: ...


class SimulatedServos:
    """No hardware: remembers the last angles."""

    def __init__(self, config: Config) -> None:
        self.angles: tuple[float, float] | None = None

    def drive(self, pan: float, tilt: float) -> None:
        self.angles = (pan, tilt)

    def rest(self) -> None:
        pass

    def close(self) -> None:
        pass


class HatServos:
    """Pimoroni's Pan-Tilt HAT."""

    def __init__(self, config: Config) -> None:
        from pantilthat import PanTilt
        from smbus2 import SMBus

        self._hat = PanTilt(
            idle_timeout=0,  # The default lets the head go limp after two seconds.
            servo1_min=config.pan.min_pulse_us,
            servo1_max=config.pan.max_pulse_us,
            servo2_min=config.tilt.min_pulse_us,
            servo2_max=config.tilt.max_pulse_us,
            address=config.i2c_address or 0x15,
            i2c_bus=SMBus(config.i2c_bus),
        )
        self._hat.setup()

    def drive(self, pan: float, tilt: float) -> None:
        self._hat.servo_one(pan)
        self._hat.servo_two(tilt)

    def rest(self) -> None:
        pass

    def close(self) -> None:
        self._hat.servo_enable(1, False)
        self._hat.servo_enable(2, False)


class Pca9685Servos:
    """Two channels of a PCA9685 board."""

    def __init__(self, config: Config) -> None:
        from adafruit_extended_bus import ExtendedI2C
        from adafruit_pca9685 import PCA9685

        channels = (config.pan_channel, config.tilt_channel)
        if len(set(channels) & set(range(16))) != 2:
            raise DeviceError("pan_channel and tilt_channel must differ, and be from 0 to 15.")
        self._config = config
        self._board = PCA9685(ExtendedI2C(config.i2c_bus), address=config.i2c_address or 0x40)
        self._board.frequency = 1e6 / FRAME_US
        self._frame_us: float = 1e6 / self._board.frequency  # Only close to 50 Hz.
        self._pan, self._tilt = (self._board.channels[channel] for channel in channels)

    def drive(self, pan: float, tilt: float) -> None:
        self._pan.duty_cycle = self._duty(self._config.pan, pan)
        self._tilt.duty_cycle = self._duty(self._config.tilt, tilt)

    def _duty(self, axis: Axis, degrees: float) -> int:
        pulse = axis.min_pulse_us + (axis.max_pulse_us - axis.min_pulse_us) * (degrees + 90) / 180
        return round(pulse / self._frame_us * 0xFFFF)

    def rest(self) -> None:
        pass

    def close(self) -> None:
        self._pan.duty_cycle = self._tilt.duty_cycle = 0


class GpioServos:
    """Servos wired straight to two pins, on software PWM."""

    def __init__(self, config: Config) -> None:
        from gpiozero import AngularServo, GPIOZeroError

        try:
            # No pulse before the first command, so a restart does not jerk the head.
            self._pan, self._tilt = (
                AngularServo(
                    pin,
                    initial_angle=None,
                    min_pulse_width=axis.min_pulse_us / 1e6,
                    max_pulse_width=axis.max_pulse_us / 1e6,
                )
                for pin, axis in ((config.pan_pin, config.pan), (config.tilt_pin, config.tilt))
            )
        except GPIOZeroError as error:
            raise DeviceError(
                f"The pins cannot be used ({error}). Check pan_pin and tilt_pin, run `sudo apt "
                "install python3-lgpio`, and make the venv with --system-site-packages."
            ) from None

    def drive(self, pan: float, tilt: float) -> None:
        self._pan.angle, self._tilt.angle = pan, tilt

    def rest(self) -> None:
        # Software pulses wander on a busy Pi. Friction holds the pose better than they do.
        time.sleep(SETTLE_SECONDS)
        self._pan.detach()
        self._tilt.detach()

    def close(self) -> None:
        self._pan.close()
        self._tilt.close()


DRIVERS: dict[str, Callable[[Config], Servos]] = {
    "simulated": SimulatedServos,
    "pantilthat": HatServos,
    "pca9685": Pca9685Servos,
    "gpio": GpioServos,
}


def open_servos(config: Config) -> Servos:
    """Start the driver that the configuration names, or say how to cure what stops it."""
    if config.driver not in DRIVERS:
        raise DeviceError(f"driver must be one of {', '.join(DRIVERS)}.")
    try:
        return DRIVERS[config.driver](config)
    except ImportError as error:
        raise DeviceError(
            f"The {config.driver} driver needs {error.name}: "
            "run `pip install -r device/requirements.txt`."
        ) from None
    except (RuntimeError, NotImplementedError) as error:  # Blinka's, if it lacks a system library.
        raise DeviceError(f"The {config.driver} driver cannot run here: {error}") from None
    except PermissionError as error:
        raise DeviceError(
            f"{error}. Run `sudo usermod -aG i2c,gpio $USER` and log in again."
        ) from None
    except (OSError, ValueError) as error:
        if f"/dev/i2c-{config.i2c_bus}" in str(error):
            raise DeviceError(
                f"I2C bus {config.i2c_bus} is off. Run `sudo raspi-config nonint do_i2c 0`."
            ) from None
        raise DeviceError(
            f"The {config.driver} board does not answer ({error}). Check its wiring and power, "
            f"and look for its address with `i2cdetect -y {config.i2c_bus}`."
        ) from None
