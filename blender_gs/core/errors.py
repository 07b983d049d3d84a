"""The ways in which a job ends without a result."""


class UserError(Exception):
    """A failure that its message alone explains: it is shown without a traceback."""


class Stopped(Exception):
    """The user stopped a job before it had anything to give."""
