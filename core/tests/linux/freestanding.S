# Prints the first two bytes of argv[1] through a fresh mapping, and exits with argc.
#ifdef __riscv_32e
#define NUMBER t0
#else
#define NUMBER a7
#endif
#if __riscv_xlen == 64
#define LOAD(register, index) ld register, 8 * index(sp)
#else
#define LOAD(register, index) lw register, 4 * index(sp)
#endif

        .globl _start
_start: li a0, 0
        li a1, 4096
        li a2, 3                # PROT_READ | PROT_WRITE
        li a3, 0x22             # MAP_PRIVATE | MAP_ANONYMOUS
        li NUMBER, 222          # mmap
        ecall
        LOAD(a1, 2)
        lh a1, (a1)
        sh a1, (a0)
        mv a1, a0
        li a0, 1
        li a2, 2
        li NUMBER, 64           # write
        ecall
        LOAD(a0, 0)
        li NUMBER, 93           # exit
        ecall
