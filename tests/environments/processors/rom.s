# In place of a BIOS: enters 64-bit mode, turns on AVX-512, and jumps to the program at 1 MiB.
    .set BASE, 0xF0000
    .code16
start:
    xor %ax, %ax
    mov %ax, %ds
    movl $0x2003, 0x1000    # Three page tables map the first 32 MiB to themselves.
    movl $0x3003, 0x2000
    .set page, 0
    .rept 16
    movl $(page << 21 | 0x83), 0x3000 + 8 * page
    .set page, page + 1
    .endr
    mov $0x1000, %eax
    mov %eax, %cr3
    mov $0x40620, %eax      # PAE, and the system's support for SSE and XSAVE
    mov %eax, %cr4
    mov $0xC0000080, %ecx   # EFER
    rdmsr
    or $0x100, %eax
    wrmsr
    lgdtl %cs:pointer - start
    mov $0x80000003, %eax   # paging and protection
    mov %eax, %cr0
    ljmpl $8, $BASE + wide - start

    .code64
wide:
    xor %ecx, %ecx
    xor %edx, %edx
    mov $0xE7, %eax         # all vector registers
    xsetbv
    mov $0x90000, %esp
    mov $0x100000, %eax
    jmp *%rax

    .balign 8
segments:
    .quad 0, 0x00209B0000000000
pointer:
    .word 15
    .long BASE + segments - start

    .code16
    .org 0xFFF0             # where a processor starts
    ljmp $BASE >> 4, $0
    .org 0x10000
