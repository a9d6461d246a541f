"""docs/field-updates.md, followed from top to bottom: its commands run, and its code is built with Mbed TLS."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from manual import blocks, commands
from nnrig.toolchain.build import host_compiler
from support.generated.builder import Builder
from support.generated.tflite_micro_answer import tflite_micro_outputs

PAGE = "field-updates.md"
PRODUCT_H = """
#include <stdint.h>
extern uint8_t model_flash[];
extern const char public_pem[];
int flash_program(uint8_t *address, const void *data, uint32_t size);
int flash_erase(uint8_t *address);
size_t receive_packet(void *packet, size_t capacity);
void log_error(const char *text);
NNContext *start_model(void);
bool receive_model(size_t size);
"""
PRODUCT_C = r"""
/* usage: product [UPDATE SIZE]. Keeps its flash in a file, and runs the model on standard input. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include "model.h"
#include "product.h"
_Alignas(8) uint8_t model_flash[64 * 4096];
const char public_pem[] = PEM;
static FILE *update;
int flash_program(uint8_t *address, const void *data, uint32_t size) { return !memcpy(address, data, size); }
int flash_erase(uint8_t *address) { return !memset(address, 0xFF, 4096); }
size_t receive_packet(void *packet, size_t capacity) { return fread(packet, 1, capacity, update); }
void log_error(const char *text) { fputs(text, stderr); }
int main(int count, char **arguments) {
    FILE *flash = fopen("flash.bin", "r+b");
    if (!fread(model_flash, sizeof model_flash, 1, flash)) return 1;
    NNContext *context = start_model();
    if (count == 3 && (update = fopen(arguments[1], "rb"))) receive_model(atoi(arguments[2]));
    rewind(flash);
    fwrite(model_flash, sizeof model_flash, 1, flash);
    NNTensor *input = nn_context_tensor_index(context, *nn_model_inputs(nn_context_model(context), NULL));
    NNTensor *output = nn_context_tensor_index(context, *nn_model_outputs(nn_context_model(context), NULL));
    if (!fread(nn_tensor_mapwo(input), nn_tensor_size(input), 1, stdin)) return 1;
    nn_tensor_unmap(input);
    return nn_context_run(context) || !fwrite(nn_tensor_mapro(output), nn_tensor_size(output), 1, stdout);
}
"""


def classifier(channels):
    builder = Builder(channels)
    features = builder.conv(builder.input(1, 12, 12, 2), channels, (3, 3))
    builder.dense(builder.reshape(features, 1, 144 * channels), 6)
    return builder


@pytest.mark.slow
def test_a_signed_model_replaces_the_exported_one_and_a_forged_one_does_not(tmp_path):
    def run(*command, **more):
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, check=True, **more)

    def product(*update):
        sizes = [str((tmp_path / name).stat().st_size) for name in update]
        result = run("./product", *update, *sizes, input=sample[0].tobytes())
        return result.stdout, result.stderr.decode()

    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    first, later = classifier(4), classifier(24)
    sample = first.sample()
    old, new = (tflite_micro_outputs(each.tflite(), sample)[0].tobytes() for each in (first, later))
    (tmp_path / "model.tflite").write_bytes(first.tflite())
    (tmp_path / "retrained.tflite").write_bytes(later.tflite())
    for line in commands(PAGE):
        run("bash", "-c", line)
    [code] = blocks(PAGE, "c")
    for name, text in {"page.c": code, "product.h": PRODUCT_H, "product.c": PRODUCT_C}.items():
        (tmp_path / name).write_text(text.replace("PEM", json.dumps((tmp_path / "public.pem").read_text())))
    flags = ["-std=c11", "-Wall", "-Werror", "-Ifirmware/models/include", "-lmbedcrypto", "-lm"]
    run(host_compiler(), *tmp_path.rglob("*.[cS]"), *flags, "-o", "product")
    (tmp_path / "flash.bin").write_bytes(bytes(64 * 4096))
    forged = bytearray((tmp_path / "update.bin").read_bytes())
    forged[1000] ^= 1
    (tmp_path / "forged.bin").write_bytes(forged)

    assert old != new and product() == (old, "")
    for refused in ("forged.bin", "update.nnm"):
        output, complaint = product(refused)
        assert output == old and "signature" in complaint
    assert product("update.bin") == product() == (new, "")
