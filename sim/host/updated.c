/* Firmware that takes updates in the field, as a host program: an export with its store, on the fake flash.
 *
 * usage: updated STORE_SIZE BLOCK_SIZE UNIT_SIZE HAS_ECC RAM_SIZE IS_SIGNED
 * With a RAM_SIZE, the flash is not mapped. A signature is the model's CRC-32 with every bit inverted.
 * Each line on standard input is an order. It is answered, after any restart, with the store's result, the count of
 * flash operations, the size and CRC-32 of the model in the context, the store's room, and its explanation. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../../firmware/runtime/crc32.h"
#include "../../firmware/runtime/nnm_format.h"
#include "fake_board.h"
#include "model.h"

enum { RESTARTED = -1, MOST_BYTES = 1 << 21 };

jmp_buf fake_restart;
static const uint8_t *flash;
static NNStoreConfig config;
static NNStore store;
static NNContext *context;
static uint8_t file[MOST_BYTES];
static int reads_fail, erases_fail;

void fake_board_lose_power(void) {
    memset(&store, 0x3C, sizeof store);
    if (config.ram) memset(config.ram, 0x3C, config.ram_size);
    longjmp(fake_restart, 1);
}

static int read_flash(void *user, uint32_t offset, void *data, uint32_t size) {
    if (user != &config || reads_fail || !board_can_read(flash + offset, size)) return -1;
    memcpy(data, flash + offset, size);
    return 0;
}

static int program_flash(void *user, uint32_t offset, const void *data, uint32_t size) {
    return user != &config || !board_program(flash + offset, data, size);
}

static int erase_flash(void *user, uint32_t offset) {
    return user != &config || erases_fail || !board_erase(flash + offset);
}

static int verify(void *user, const void *model, size_t size, const void *signature, size_t signature_size) {
    uint32_t wanted = ~nn_crc32(0, model, size);
    return user != &config || signature_size != sizeof wanted || memcmp(signature, &wanted, sizeof wanted);
}

static size_t read_file(const char *path) {
    FILE *stream = fopen(path, "rb");
    size_t size = fread(file, 1, sizeof file, stream);
    fclose(stream);
    return size;
}

static int write_in_pieces(size_t size, size_t piece) {
    int error = 0;
    for (size_t at = 0; !error && at < size; at += piece)
        error = nn_store_write(&store, file + at, size - at < piece ? size - at : piece);
    return error;
}

static int update(size_t size, size_t piece) {
    int error = nn_store_begin(&store, size);
    if (!error) error = write_in_pieces(size, piece);
    return error ? error : (int)nn_store_commit(&store);
}

static void put_image(size_t size) {
    for (uint32_t at = 0; at < size; at += config.block_size) board_erase(flash + at);
    board_program(flash, file, (uint32_t)size);
}

static void take_image(const char *path) {
    FILE *stream = fopen(path, "wb");
    fwrite(flash, 1, config.size, stream);
    fclose(stream);
}

static int obey(const char *order, int first, int second, const char *path) {
    if (!strcmp(order, "update")) return update(read_file(path), (size_t)first);
    if (!strcmp(order, "begin")) return nn_store_begin(&store, (size_t)first);
    if (!strcmp(order, "write")) return write_in_pieces(read_file(path), (size_t)first);
    if (!strcmp(order, "commit")) return nn_store_commit(&store);
    if (!strcmp(order, "revert")) return nn_store_revert(&store);
    if (!strcmp(order, "clear")) return nn_store_clear(&store);
    if (!strcmp(order, "boot")) return nn_store_mount(&store, &config, context = model_init());
    if (!strcmp(order, "mount")) return nn_store_mount(&store, &config, context);
    if (!strcmp(order, "put") || !strcmp(order, "restore")) nn_context_model_unload(context);
    if (!strcmp(order, "put")) put_image(read_file(path));
    if (!strcmp(order, "take")) take_image(path);
    if (!strcmp(order, "cut")) fake_flash_cut_after(first, (uint32_t)second);
    if (!strcmp(order, "wear")) fake_flash_wear_out(first);
    if (!strcmp(order, "fail")) reads_fail = first, erases_fail = second;
    if (!strcmp(order, "age")) fake_flash_age();
    if (!strcmp(order, "save")) fake_flash_save();
    if (!strcmp(order, "restore")) fake_flash_restore();
    return 0;
}

/* The model runs too, so that the sanitizers see whether its memory is still its own. */
static void answer(int result) {
    char text[NN_EXPLANATION_SIZE];
    const NnmHeader *model = nn_context_model(context);
    if (model) {
        NNTensor *input = nn_context_tensor_index(context, nn_model_inputs(model, NULL)[0]);
        memset(nn_tensor_mapwo(input), 0, (size_t)nn_tensor_size(input));
        nn_tensor_unmap(input);
        if (nn_context_run(context)) abort();
    }
    printf("%d %u %u %u %zu %s\n", result, fake_flash_operations(), model ? model->size : 0,
           model ? nn_crc32(0, model, model->size) : 0, nn_store_room(&store),
           nn_store_explain(&store, text, sizeof text));
    fflush(stdout);
}

int main(int count, char **arguments) {
    if (count != 7) return 2;
    FakeGeometry shape = {atoi(arguments[1]), atoi(arguments[2]), atoi(arguments[3]), atoi(arguments[4])};
    flash = fake_flash_create(&shape);
    uint32_t ram_size = atoi(arguments[5]);
    config = (NNStoreConfig){.user = &config,
                             .read = read_flash,
                             .program = program_flash,
                             .erase = erase_flash,
                             .verify = atoi(arguments[6]) ? verify : nn_store_accept_unsigned,
                             .size = shape.store_size,
                             .block_size = shape.block_size,
                             .unit_size = shape.unit_size,
                             .address = ram_size ? NULL : flash,
                             .ram = ram_size ? malloc(ram_size) : NULL,
                             .ram_size = ram_size};
    setjmp(fake_restart);
    obey("boot", 0, 0, "");
    answer(RESTARTED);
    for (char line[1200]; fgets(line, sizeof line, stdin);) {
        char order[16] = "", path[1100] = "";
        int first = 0, second = 0;
        sscanf(line, "%15s %d %d %1099[^\n]", order, &first, &second, path);
        answer(obey(order, first, second, path));
    }
    return 0;
}
