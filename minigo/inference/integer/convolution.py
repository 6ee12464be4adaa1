"""The integer convolution that suits this processor."""

import functools
from types import ModuleType

from minigo.inference.integer import direct, winograd16
from minigo.inference.integer.instruction_sets import NATIVE, InstructionSet
from minigo.inference.staging import staged


def method(isa: InstructionSet) -> ModuleType:
    """The module whose `new_room`, `round_filters` and `convolve` work with an instruction set."""
    return direct if isa.bits == 8 else winograd16


new_room = functools.partial(method(NATIVE).new_room, NATIVE)
round_filters = functools.partial(method(NATIVE).round_filters, NATIVE)
convolve = staged(functools.partial(method(NATIVE).convolve, NATIVE))
