#include "say.h"

#include <string.h>

#include "platform.h"

enum { DECIMALS = 3, MOST_DIGITS = 39 + DECIMALS };

typedef struct {
    uint8_t digits[MOST_DIGITS]; /* the least significant first */
    int count;
} Decimal;

static Decimal decimal(uint64_t number, int least_digits) {
    Decimal result = {0};
    for (; number || result.count < least_digits; number /= 10) result.digits[result.count++] = number % 10;
    return result;
}

static void double_it(Decimal *number) {
    int carry = 0;
    for (int i = 0; i < number->count; i++) {
        int sum = 2 * number->digits[i] + carry;
        number->digits[i] = sum % 10;
        carry = sum / 10;
    }
    if (carry) number->digits[number->count++] = 1;
}

static void say_decimal(const Decimal *number, int decimals) {
    for (int left = number->count; left; left--) {
        if (left == decimals) platform_send('.');
        platform_send((char)('0' + number->digits[left - 1]));
    }
}

/* Ties go to the even neighbour. */
static uint64_t shifted_right(uint64_t number, int bits) {
    if (bits > 63) return 0;
    return (number + (UINT64_C(1) << (bits - 1)) - 1 + (number >> bits & 1)) >> bits;
}

void say(const char *text) {
    while (*text) platform_send(*text++);
}

void say_unsigned(uint64_t number) {
    Decimal digits = decimal(number, 1);
    say_decimal(&digits, 0);
}

void say_hex(uint32_t number, int digits) {
    while (digits--) platform_send("0123456789abcdef"[number >> 4 * digits & 15]);
}

/* A float is an integer times a power of two, so integers give its digits exactly. */
void say_float(float number) {
    uint32_t bits;
    memcpy(&bits, &number, sizeof bits);
    uint32_t exponent = bits >> 23 & 0xFF, fraction = bits & 0x7FFFFF;
    if (exponent == 0xFF) {
        say(fraction ? "nan" : bits >> 31 ? "-inf" : "inf");
        return;
    }
    /* A subnormal number comes out as 0 all the same. */
    uint64_t thousandths = (fraction | 1u << 23) * UINT64_C(1000);
    int power = (int)exponent - 127 - 23;
    Decimal digits = decimal(power < 0 ? shifted_right(thousandths, -power) : thousandths, DECIMALS + 1);
    for (; power > 0; power--) double_it(&digits);
    if (bits >> 31) platform_send('-');
    say_decimal(&digits, DECIMALS);
}
