// A Linux program that calls `convolve`, and writes `target` to its output.
    .globl _start
_start:
    bl convolve
    mov x0, #1
    ldr x1, =target
    ldr x2, =target_bytes
    ldr x2, [x2]
    mov x8, #64             // write
    svc #0
    mov x0, #0
    mov x8, #93             // exit
    svc #0
