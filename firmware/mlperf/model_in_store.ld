/* Comes before sections.ld, for a model that is too large to lie beside the code. */
SECTIONS {
    .model : { *(.rodata.model) } > STORE
}

ASSERT(ORIGIN(STORE) > ORIGIN(CODE) && ORIGIN(STORE) < ORIGIN(CODE) + 16M,
       "The model does not fit in CODE, and STORE does not follow it in the same flash")
