"""The device's errors. Their messages are written for the person at the Pi."""


class DeviceError(Exception):
    """The set-up is wrong, and trying again will not help."""


class LinkError(Exception):
    """The broker could not be reached, or refused us. Worth another try."""


class SoundDeviceError(DeviceError):
    """The microphone or the speaker is missing. Plugging it in is the cure."""
