"""What stops a command. A bad video is never an exception: it is a finding."""


class UsageError(ValueError):
    """The request makes no sense as given. The command line exits with 2."""


class CannotCheckError(RuntimeError):
    """The machine cannot do what was asked. The command line exits with 3."""
