# A program for Bochs that calls `convolve`, and prints `target` as a letter for each four bits.
    .globl _start
_start:
    call convolve
    lea target(%rip), %rsi
    mov target_bytes(%rip), %rcx
    mov $'<', %al
    out %al, $0xE9
next:
    mov (%rsi), %al
    shr $4, %al
    add $'a', %al
    out %al, $0xE9
    lodsb
    and $15, %al
    add $'a', %al
    out %al, $0xE9
    loop next
    mov $'>', %al
    out %al, $0xE9
    lea word(%rip), %rsi
    mov $8, %ecx
    mov $0x8900, %dx
    rep outsb
    hlt

    .globl memset           # LLVM calls it to clear memory.
memset:
    mov %rdi, %r8
    mov %esi, %eax
    mov %rdx, %rcx
    rep stosb
    mov %r8, %rax
    ret

word:
    .ascii "Shutdown"
