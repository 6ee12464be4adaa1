"""The integer dot products that processors have, and which of them this one should use."""

from typing import NamedTuple

import numpy as np

from minigo.inference import staging
from minigo.inference.staging import Value, convert, reinterpret
from minigo.jit import processor_features


def _in_order(sums: Value) -> Value:
    """The same vector. LLVM would otherwise regroup the additions, and run out of registers."""
    name = f"llvm.arithmetic.fence.v{sums.lanes}f32"
    fenced = staging.instruction(name, np.float32, reinterpret(sums, np.float32))
    return reinterpret(fenced, np.int32)


class InstructionSet(NamedTuple):
    """One way to multiply 32-bit words that each hold four bytes, or two halves."""

    name: str
    feature: str  # LLVM's name for it
    activations: type  # of the numbers in one word; those of the weights are signed
    lanes: int  # the words in a register
    registers: int
    intrinsic: str

    @property
    def bits(self) -> int:
        return 8 * np.dtype(self.activations).itemsize

    @property
    def weights(self) -> type:
        return np.int8 if self.bits == 8 else np.int16

    def dot(self, sums: Value, activations: Value, weights: Value) -> Value:
        """Adds to each of the sums the dot product of two words. All are int32 vectors."""
        left, right = reinterpret(activations, self.activations), reinterpret(weights, self.weights)
        if not (self.intrinsic and staging.is_compiling()):
            products = convert(left, np.int32) * convert(right, np.int32)
            return sums + staging.run_totals(products, 32 // self.bits)
        if self.bits == 16:
            return _in_order(sums + staging.instruction(self.intrinsic, np.int32, left, right))
        if self.activations is np.uint8:
            return staging.instruction(self.intrinsic, np.int32, sums, activations, weights)
        return staging.instruction(self.intrinsic, np.int32, sums, left, right)


# The best first. Without a dot product of bytes, 16 bits are faster than 8, since they have room
# for Winograd's transforms.
ACCELERATED = (
    InstructionSet("AVX-512 VNNI", "avx512vnni", np.uint8, 16, 32, "llvm.x86.avx512.vpdpbusd.512"),
    InstructionSet("AVX-VNNI", "avxvnni", np.uint8, 8, 16, "llvm.x86.avx512.vpdpbusd.256"),
    InstructionSet("Arm's sdot", "dotprod", np.int8, 4, 32, "llvm.aarch64.neon.sdot.v4i32.v16i8"),
    InstructionSet("AVX-512", "avx512bw", np.int16, 16, 32, "llvm.x86.avx512.pmaddw.d.512"),
    InstructionSet("AVX2", "avx2", np.int16, 8, 16, "llvm.x86.avx2.pmadd.wd"),
)
# For any other processor. It is slower than float32.
PLAIN = InstructionSet("plain arithmetic", "", np.uint8, staging.WIDTH, 16, "")

NATIVE = next((each for each in ACCELERATED if each.feature in processor_features()), PLAIN)
