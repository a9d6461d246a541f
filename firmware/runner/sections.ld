/* The runner in one piece of RAM, from RUNNER_START on. The debugger writes all of it, with zeros where the file has
 * nothing, so there is no start-up code. */
ENTRY(runner_enter)

/* A model may need none of the assembly files, which define this. See runtime/kernels/arch/dsp/slow_build.h. */
PROVIDE(nn_build_the_S_files_with_the_C_flags_or_define_NN_PORTABLE = 0);

SECTIONS {
    /* First, so that an overflow runs away from the code, and often off the start of RAM. */
    .stack RUNNER_START (NOLOAD) : {
        stack_bottom = .;
        . += STACK_SIZE;
        . = ALIGN(512);
        stack_top = .;
    }
    .text : {
        KEEP(*(.vectors))
        KEEP(*(.parked))
        *(.text .text.* .rodata .rodata.*)
    }
    .ARM.exidx : { *(.ARM.exidx*) }
    .note.gnu.build-id : { KEEP(*(.note.gnu.build-id)) }
    .data : {
        . = ALIGN(32);
        *(.mailbox)
        . = ALIGN(32);
        *(.data .data.*)
    }
    .bss (NOLOAD) : {
        *(.bss .bss.* COMMON)
        . = ALIGN(32) + 256;
        fault_stack_top = .;
    }
    runner_end = .;
}
