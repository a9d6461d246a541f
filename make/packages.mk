.PHONY: cores exported-packages try-zephyr try-arduino try-platformio try-pack

NNRIG ?= $(BIN)/nnrig
PACKAGES := $(abspath build/packages)
ZEPHYR_BOARD ?= mps2/an386
QEMU_MACHINE ?= mps2-an386
PIO ?= pio
PIO_OPTIONS ?= --board nucleo_f429zi
PACKCHK ?= packchk

cores: test-tools ## Run random layers on the Cortex-M55, M85, M3 and M0+ under QEMU
	NNRIG_CAMPAIGN=1 $(BIN)/pytest -q -n auto --timeout 0 tests/kernels/test_further_cores.py

# The targets below use tools that you have installed. Each package has two models, with their self-tests.
$(PACKAGES)/%/Models: exported-packages
	rm -rf $(@D)
	$(NNRIG) export examples/shapes.tflite -o $@ --package $* --self-test --name fast
	$(NNRIG) export examples/shapes.tflite -o $@ --self-test --name small --optimize flash

try-zephyr: $(PACKAGES)/zephyr/Models ## Build the module's example, and run it in QEMU (ZEPHYR_BASE=..., ZEPHYR_OPTIONS=...)
	cmake -G Ninja -S $</example -B $(<D)/build -DBOARD=$(ZEPHYR_BOARD) $(ZEPHYR_OPTIONS)
	cmake --build $(<D)/build
	timeout 10 qemu-system-arm -machine $(QEMU_MACHINE) -display none -monitor none -nic none \
	    -serial file:$(<D)/console -kernel $(<D)/build/zephyr/zephyr.elf; cat $(<D)/console
	test $$(grep -c 'the self-test passed' $(<D)/console) = 2

try-arduino: $(PACKAGES)/arduino/Models ## Build the library's example with arduino-builder (ARDUINO_OPTIONS='-hardware ... -fqbn ...')
	mkdir $(<D)/build
	arduino-builder -compile $(ARDUINO_OPTIONS) -libraries $(<D) -build-path $(<D)/build $</examples/RunModels/RunModels.ino

try-platformio: $(PACKAGES)/arduino/Models ## Check the library's manifest, and build a program with PlatformIO (PIO=..., PIO_OPTIONS=...)
	$(PIO) pkg pack $< --output $(<D)
	$(PIO) ci $(or $(PIO_PROGRAM),$</examples/RunModels) --lib $< $(PIO_OPTIONS)

try-pack: $(PACKAGES)/cmsis-pack/Models ## Check the pack against its schema, and with packchk (PACK_XSD=..., PACKCHK=...)
	$(PYTHON) -m zipfile -e $</*.pack $(<D)/unpacked
	xmllint --noout --schema $(PACK_XSD) $(<D)/unpacked/*.pdsc
	$(PACKCHK) --xsd $(PACK_XSD) $(<D)/unpacked/*.pdsc
