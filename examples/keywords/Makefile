# Builds the keyword spotter for BOARD: on bare metal, or with FREERTOS=FOLDER under that kernel.
# Run it as `make -f examples/keywords/Makefile`, from anywhere.
HERE := $(dir $(lastword $(MAKEFILE_LIST)))
BOARD ?= nrf52840-dk
OUTPUT ?= build/keywords
NNRIG ?= nnrig
CPU := $(if $(filter nucleo-h743zi,$(BOARD)),cortex-m7,cortex-m4)
SOURCES := $(HERE)listener.c $(HERE)boards/$(BOARD).c

ifdef FREERTOS
PORT := $(FREERTOS)/portable/GCC/$(if $(filter cortex-m7,$(CPU)),ARM_CM7/r0p1,ARM_CM4F)
SOURCES += $(HERE)freertos/main.c $(FREERTOS)/tasks.c $(FREERTOS)/list.c $(PORT)/port.c
INCLUDES := $(HERE) $(HERE)freertos $(FREERTOS)/include $(PORT)
else
SOURCES += $(HERE)main.c
endif

.PHONY: firmware
firmware:
	$(NNRIG) export $(HERE)keywords.toml --cpu $(CPU) -o $(OUTPUT)/model
	$(NNRIG) flash --board $(BOARD) --export $(OUTPUT)/model --images $(OUTPUT) \
	    $(addprefix --application ,$(SOURCES)) $(addprefix --include ,$(INCLUDES))
