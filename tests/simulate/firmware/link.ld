ENTRY(reset)
SECTIONS {
    .text FLASH : { KEEP(*(.vectors)) *(.text* .rodata*) }
    .ARM.exidx : { *(.ARM.exidx*) }
    data_image = ALIGN(4);
    .data 0x20000000 : AT(data_image) { data_start = .; *(.data*) . = ALIGN(4); data_end = .; }
    .bss (NOLOAD) : { *(.bss* COMMON) . = ALIGN(4); bss_end = .; }
    stack_top = 0x2001F000;
}
