"""Failures that the user can mend, as opposed to bugs."""


class MinigoError(Exception):
    """A failure whose one-line message is all that the user needs to see."""


class InputError(MinigoError, ValueError):
    """A flag, file or opponent is wrong. The message names the cause and, if known, the fix."""
