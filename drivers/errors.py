class DeviceError(Exception):
    """A device cannot be used. The message names the cause, in words for an operator."""
