/* Follows a board's memory.ld, which names four regions: CODE, STORE, RAM and SECOND_RAM. */
ENTRY(on_reset)

STACK_SIZE = DEFINED(STACK_SIZE) ? STACK_SIZE : 4K;

SECTIONS {
    .text : {
        code_start = .;
        KEEP(*(.vectors))
        *(.text .text.*)
        code_end = .;
        *(.rodata .rodata.*)
    } > CODE
    .ARM.exidx : { *(.ARM.exidx*) } > CODE
    .note.gnu.build-id : ALIGN(4) {
        build_id = . + 16; /* past the note's header */
        KEEP(*(.note.gnu.build-id))
    } > CODE

    /* First, so that an overflow runs off the start of RAM and into the MPU's guard. */
    .stack (NOLOAD) : {
        stack_bottom = .;
        . += STACK_SIZE;
        stack_top = .;
        . += 512;
        fault_stack_top = .;
    } > RAM
    .noinit (NOLOAD) : { *(.noinit) } > RAM
    .data : ALIGN(4) {
        data_start = .;
        *(.data .data.*)
        . = ALIGN(4);
        data_end = .;
    } > RAM AT > CODE
    data_image = LOADADDR(.data);
    .bss (NOLOAD) : ALIGN(4) {
        bss_start = .;
        *(.bss .bss.* COMMON)
        . = ALIGN(32);
        bss_end = .;
    } > RAM AT > RAM
    /* For buffers that DMA must reach: in the second RAM, if there is one. It is not cleared. */
    .dma (LENGTH(SECOND_RAM) ? ORIGIN(SECOND_RAM) : bss_end) (NOLOAD) : {
        dma_start = .;
        *(.dma)
        . = ALIGN(32);
        dma_end = .;
    }
}

spare_ram_start = LENGTH(SECOND_RAM) ? bss_end : dma_end;
spare_ram_end = ORIGIN(RAM) + LENGTH(RAM);
second_ram_start = LENGTH(SECOND_RAM) ? dma_end : ORIGIN(SECOND_RAM);
second_ram_end = ORIGIN(SECOND_RAM) + LENGTH(SECOND_RAM);
store_start_address = ORIGIN(STORE);
store_end_address = ORIGIN(STORE) + LENGTH(STORE);

/* An ST-LINK's drive may refuse an image whose first word is not in the main SRAM, as that of a stack in CCM is not.
 * Nothing is pushed there: on_reset sets the stack pointer itself. */
stack_in_vectors = ORIGIN(RAM) < 0x20000000 && ORIGIN(SECOND_RAM) == 0x20000000 ? second_ram_end : stack_top;

ASSERT(spare_ram_start <= spare_ram_end && second_ram_start <= second_ram_end, "The section .dma does not fit its RAM")
ASSERT(stack_bottom % 4K == 0, "RAM must start at a multiple of 4K, for the stack's guard")
