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

.PHONY: firmware demo
firmware:
	$(NNRIG) export $(HERE)keywords.toml --cpu $(CPU) -o $(OUTPUT)/model
	$(NNRIG) flash --board $(BOARD) --export $(OUTPUT)/model --images $(OUTPUT) \
	    $(addprefix --application ,$(SOURCES)) $(addprefix --include ,$(INCLUDES))

demo: $(if $(wildcard $(HERE)boards/$(BOARD).c),firmware)
ifneq ($(wildcard $(HERE)boards/$(BOARD).c),)
	$(NNRIG) simulate $(OUTPUT)/$(BOARD).elf --platform $(BOARD) --model $(HERE)keywords.toml \
	    --feed microphone=$(HERE)yes.wav --for 3 --html $(OUTPUT)/timeline.html
else
	@echo "The keyword spotter has no driver for $(BOARD). Write one like those in $(HERE)boards."
endif
