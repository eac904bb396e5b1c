/* An Uno under simavr, run in step with the program on the other end of the pipes.
 *
 * Commands, one a line:  send HEX | pin NUMBER LEVEL | reset | hang | run UNTIL_US
 * `run` answers with a line of events, each KIND:VALUE:MICROSECONDS:
 *   t a byte sent, s a byte on SPI, p the pins driven high (bit n is Arduino pin n) and above them, from bit 24,
 *   those driven low, z the moment that micros() starts to count. */
#include <simavr/avr_ioport.h>
#include <simavr/avr_spi.h>
#include <simavr/avr_uart.h>
#include <simavr/sim_avr.h>
#include <simavr/sim_elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MHZ = 16, DDRB = 0x24, PORTB, DDRC = 0x27, PORTC, DDRD = 0x2A, PORTD, TCCR0B = 0x45, PINS = 20 };

static avr_t *avr;
static FILE *answers;
static uint8_t unsent[1 << 16], hidden[2];
static uint16_t queued, fed;
static int uart_full, counting;
static uint32_t inputs, levels, hung_at;

static void event(char kind, unsigned long long value) {
    fprintf(answers, "%c:%llu:%.2f ", kind, value, (double)avr->cycle / MHZ);
}

static void on_byte(avr_irq_t *irq, uint32_t value, void *kind) {
    (void)irq;
    event(*(const char *)kind, value & 0xFF);
}

static void on_flow(avr_irq_t *irq, uint32_t value, void *full) {
    (void)irq;
    if (value) uart_full = full != NULL;
}

static avr_irq_t *uart(int which) { return avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), which); }

static uint32_t by_pin(int d, int b, int c) {
    return avr->data[d] | (avr->data[b] & 63u) << 8 | (avr->data[c] & 63u) << 14;
}

/* What is wired to an input outweighs its pull-up, which simavr must be told. */
static void drive_inputs(void) {
    static const struct { char name; int first, count; } ports[] = {{'D', 0, 8}, {'B', 8, 6}, {'C', 14, 6}};
    for (int n = 0; n < 3; n++) {
        uint32_t mask = inputs >> ports[n].first & ((1u << ports[n].count) - 1), value = levels >> ports[n].first;
        avr_ioport_external_t wired = {.name = ports[n].name, .mask = mask, .value = value & mask};
        avr_ioctl(avr, AVR_IOCTL_IOPORT_SET_EXTERNAL(ports[n].name), &wired);
        for (int bit = 0; bit < ports[n].count; bit++)
            if (mask >> bit & 1)
                avr_raise_irq(avr_io_getirq(avr, AVR_IOCTL_IOPORT_GETIRQ(ports[n].name), bit), value >> bit & 1);
    }
}

static void after_reset(void) {
    uint32_t no_console_and_no_sleep = 0;
    avr_ioctl(avr, AVR_IOCTL_UART_SET_FLAGS('0'), &no_console_and_no_sleep);
    if (hung_at) memcpy(avr->flash + hung_at, hidden, 2);
    hung_at = uart_full = 0;
    drive_inputs();
}

/* Put a jump to itself at the next instruction of the main loop, until the next reset. */
static void hang(void) {
    while (!avr->sreg[S_I]) avr_run(avr);
    memcpy(hidden, avr->flash + (hung_at = avr->pc), 2);
    memcpy(avr->flash + hung_at, "\xFF\xCF", 2);
}

static void run(double until_us) {
    static unsigned long long shown;
    while (avr->cycle < until_us * MHZ) {
        if (fed != queued && !uart_full) avr_raise_irq(uart(UART_IRQ_INPUT), unsent[fed++]);
        int state = avr_run(avr);
        if (state == cpu_Done || state == cpu_Crashed) exit(1);
        if (counting != (avr->data[TCCR0B] != 0)) {
            if ((counting = !counting)) event('z', 0);
            else after_reset();
        }
        unsigned long long driven = by_pin(DDRD, DDRB, DDRC), high = by_pin(PORTD, PORTB, PORTC);
        unsigned long long pins = (driven & high) | (driven & ~high) << 24;
        if (pins != shown) event('p', shown = pins);
    }
    fputc('\n', answers);
    fflush(answers);
}

int main(int argc, char **argv) {
    static elf_firmware_t image;
    static char line[1 << 14];
    answers = fdopen(dup(STDOUT_FILENO), "w");
    if (!freopen("/dev/null", "w", stdout)) return 1; /* simavr chatters there */
    if (argc != 2 || elf_read_firmware(argv[1], &image) || !(avr = avr_make_mcu_by_name("atmega328p"))) return 1;
    avr_init(avr);
    image.frequency = MHZ * 1000000;
    avr_load_firmware(avr, &image);
    after_reset();
    avr_irq_register_notify(uart(UART_IRQ_OUTPUT), on_byte, "t");
    avr_irq_register_notify(uart(UART_IRQ_OUT_XOFF), on_flow, "full");
    avr_irq_register_notify(uart(UART_IRQ_OUT_XON), on_flow, NULL);
    avr_irq_register_notify(avr_io_getirq(avr, AVR_IOCTL_SPI_GETIRQ(0), SPI_IRQ_OUTPUT), on_byte, "s");
    while (fgets(line, sizeof line, stdin)) {
        unsigned pin, level;
        double until_us;
        if (sscanf(line, "run %lf", &until_us) == 1) {
            run(until_us);
        } else if (sscanf(line, "pin %u %u", &pin, &level) == 2 && pin < PINS) {
            inputs |= 1u << pin;
            levels = (levels & ~(1u << pin)) | (level != 0) << pin;
            drive_inputs();
        } else if (strncmp(line, "send ", 5) == 0) {
            for (const char *at = line + 5; sscanf(at, "%2hhx", &unsent[queued]) == 1; at += 2) queued++;
        } else if (strcmp(line, "hang\n") == 0) {
            hang();
        } else if (strcmp(line, "reset\n") == 0) {
            avr_reset(avr);
        } else {
            return 2;
        }
    }
    return 0;
}
