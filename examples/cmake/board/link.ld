/* QEMU's mps2-an385. */
MEMORY
{
    FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 4M
    RAM (rw) : ORIGIN = 0x20000000, LENGTH = 4M
}

ENTRY(handle_reset)

SECTIONS
{
    .text : {
        LONG(ORIGIN(RAM) + LENGTH(RAM)) /* The initial stack pointer. */
        KEEP(*(.vectors))
        *(.text .text.* .rodata .rodata.*)
    } > FLASH

    .data : { data_start = .; *(.data .data.*) data_end = .; } > RAM AT > FLASH
    data_source = LOADADDR(.data);

    .bss : { bss_start = .; *(.bss .bss.* COMMON) bss_end = .; } > RAM

    /* Nothing unwinds. */
    /DISCARD/ : { *(.ARM.exidx .ARM.exidx.* .ARM.extab .ARM.extab.*) }
}
