"""The ways in which a job ends without a result."""


class UserError(Exception):
    """A failure that its message alone explains: it is shown without a traceback."""


class OutOfMemory(UserError):
    """The device has no room for this. Less work may still fit."""


class DeviceFailure(UserError):
    """The GPU has failed, as after sleep or a driver reset. It takes a new process to use it again."""


class Stopped(Exception):
    """The user stopped a job before it had anything to give."""
