class Error(Exception):
    """The base of everything that libnpe raises."""


class InputError(Error):
    """A trace, workload, program or option is missing, malformed or past a limit."""


class DeviceError(Error):
    """A device is unknown, or its description is wrong."""


class SimulationError(Error):
    """A program can never finish, or runs past a limit."""


class OutputError(Error):
    """A file could not be written. No partial file is left."""
