"""Failures that the user can mend, as opposed to bugs."""

import errno


class MinigoError(Exception):
    """A failure whose one-line message is all that the user needs to see."""


class InputError(MinigoError, ValueError):
    """A flag, file or opponent is wrong. The message names the cause and, if known, the fix."""


class NewerFormatError(InputError):
    """A file is whole, but from a later release."""


def describe(error: BaseException) -> str:
    """A failure in one line."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        where = f" at {error.filename}" if error.filename else ""
        return f"the disk is full{where}; make room and run the same command again"
    return " ".join(str(error).splitlines())
