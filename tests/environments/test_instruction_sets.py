"""Each integer convolution, compiled for its own processor, and run on an emulated one."""

import re
import shutil
import subprocess
from pathlib import Path

import llvmlite.binding as llvm
import numpy as np
import pytest
from llvmlite import ir

from minigo.inference import staging
from minigo.inference.integer import convolution
from minigo.inference.integer.instruction_sets import ACCELERATED
from tests.helpers import require
from tests.minigo.integer_cases import SHAPES, new_case

SOURCES = Path(__file__).with_name("processors")
SETS = {isa.name: isa for isa in ACCELERATED}
X86, ARM = "x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"
BLOCK = 128 << 10  # Bochs loads an image rightly only within one block of its memory.
BOCHS = """
romimage: file=rom.bin
cpu: model=tigerlake, reset_on_triple_fault=0
megs: 32
display_library: term
sound: driver=dummy
port_e9_hack: enabled=1
panic: action=fatal
log: bochs.log
"""


def stand_in(builder, value, name):
    """A global that holds the value. Numbers are loaded as unknown, as they are in a kernel."""
    if isinstance(value, tuple):
        members = value._asdict().items()
        return value._make(stand_in(builder, member, field) for field, member in members)
    array = np.asarray(value, np.float32 if isinstance(value, float) else None)
    kind = ir.ArrayType(ir.IntType(8), array.nbytes)
    memory = ir.GlobalVariable(builder.module, kind, builder.module.get_unique_name(name))
    memory.initializer, memory.align = kind(bytearray(array.tobytes())), 64
    data = builder.bitcast(memory, staging._llvm_type(array.dtype).as_pointer())
    if not array.ndim:
        return staging._Traced(builder.load(data), array.dtype)
    shape = [stand_in(builder, side, f"{name}_side") for side in array.shape]
    return staging._Memory(data, array.dtype, shape)


def compiled(isa, case, triple, cpu):
    """The assembly and the object file of a function `convolve`, whose result is in `target`."""
    source = ir.Module()
    source.triple = triple
    function = ir.Function(source, ir.FunctionType(ir.VoidType(), []), "convolve")
    builder = ir.IRBuilder(function.append_basic_block())
    staging._builders.append(builder)
    try:
        stand_in(builder, case.job.target.nbytes, "target_bytes")
        room, job = stand_in(builder, case.room, "room"), stand_in(builder, case.job, "job")
        convolution.method(isa).convolve(isa, room, job)
    finally:
        staging._builders.pop()
    builder.ret_void()
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target = llvm.Target.from_triple(triple)
    machine = target.create_target_machine(cpu, opt=3, reloc="static", codemodel="small")
    module = llvm.parse_assembly(str(source))
    module.data_layout = str(machine.target_data)
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(3))
    passes.getModulePassManager().run(module, passes)
    return machine.emit_assembly(module.clone()), machine.emit_object(module)


def call(folder, program, *arguments, **options):
    command = [require(shutil.which(program), program), *map(str, arguments)]
    return subprocess.run(command, cwd=folder, capture_output=True, timeout=120, **options)


def link(folder, triple, start, output, *arguments):
    tools = triple.replace("-unknown", "")
    call(folder, f"{tools}-as", SOURCES / f"{start}.s", "-o", f"{start}.o", check=True)
    call(folder, f"{tools}-ld", f"{start}.o", "-o", output, *arguments, check=True)


def under_qemu(folder):
    link(folder, ARM, "arm", "program", "kernel.o")
    return call(folder, "qemu-aarch64", "-cpu", "neoverse-n1", "program", check=True).stdout


def under_bochs(folder):
    """QEMU has no AVX-512."""
    link(folder, X86, "rom", "rom", "-Ttext=0", "-e0")
    link(folder, X86, "x86", "program", "kernel.o", "-Ttext=0x100000")
    for name in ("rom", "program"):
        call(folder, "x86_64-linux-gnu-objcopy", "-Obinary", name, f"{name}.bin", check=True)
    program, settings = (folder / "program.bin").read_bytes(), BOCHS
    for number, start in enumerate(range(0, len(program), BLOCK), 1):
        (folder / f"part{number}").write_bytes(program[start : start + BLOCK])
        settings += f"optramimage{number}: file=part{number}, address={0x100000 + start:#x}\n"
    (folder / "bochsrc").write_text(settings)
    done = call(folder, "bochs", "-q", "-f", "bochsrc", input=b"continue\n", env={"TERM": "dumb"})
    letters = re.search(b"<([a-p]+)>", done.stdout)
    assert letters, done.stderr
    halves = np.frombuffer(letters[1], np.uint8) - ord("a")
    return (halves[::2] << 4 | halves[1::2]).tobytes()


@pytest.mark.parametrize(
    ("name", "triple", "cpu", "instruction"),
    [
        ("AVX-512 VNNI", X86, "icelake-server", r"vpdpbusd\s+%zmm"),
        # Bochs 2.7 knows this instruction only in AVX-512's encoding. The next test has its own.
        ("AVX-VNNI", X86, "icelake-server", r"vpdpbusd\s+%ymm"),
        ("Arm's sdot", ARM, "neoverse-n1", r"sdot\s+v"),
        ("AVX-512", X86, "skylake-avx512", r"vpmaddwd.*%zmm"),
        ("AVX2", X86, "haswell", r"vpmaddwd.*%ymm"),
    ],
)
@pytest.mark.parametrize("shape", SHAPES[:2])
def test_an_emulated_processor_gives_the_sums_of_plain_integers(
    tmp_path, name, triple, cpu, instruction, shape
):
    case = new_case(SETS[name], *shape)
    assembly, code = compiled(SETS[name], case, triple, cpu)
    assert re.search(instruction, assembly)
    (tmp_path / "kernel.o").write_bytes(code)
    target = np.frombuffer((under_qemu if triple == ARM else under_bochs)(tmp_path), np.float32)
    np.testing.assert_array_equal(case.result(target), case.expected)


def test_avx_vnni_compiles_for_a_processor_without_avx_512():
    isa = SETS["AVX-VNNI"]
    assembly, _ = compiled(isa, new_case(isa, *SHAPES[0]), X86, "alderlake")
    assert re.search(r"\{vex\}\s+vpdpbusd", assembly)
    assert "zmm" not in assembly
