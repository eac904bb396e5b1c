/* The core on a fake timer. A line in: `now_us estop count xHEX`. A line out: `xHEX due_us OUTPUTS`. */
#include <stdio.h>

#include "ew_board.h"

static ew_board board;
static char hex[1 << 16];

static long long due_us(void) {
    uint32_t cut_off_us = board.beat_us + (uint32_t)EW_HEARTBEAT_US;
    if (board.state != EW_ARMED) return -1;
    return board.waiting && ew_reached(cut_off_us, board.next_us) ? board.next_us : cut_off_us;
}

static void print_replies(void) {
    for (;;) {
        bool was_idle = ew_writer_idle(&board.writer);
        int byte = ew_transmit(&board);
        if (byte != EW_NO_BYTE) printf("%02x", (unsigned)byte);
        if (was_idle && ew_writer_idle(&board.writer)) return;
    }
}

static int nibble(char digit) { return digit <= '9' ? digit - '0' : digit - 'a' + 10; }

int main(void) {
    unsigned now_us, estop, count;
    while (scanf("%u %u %u %65535s", &now_us, &estop, &count, hex) == 4) {
        ew_inputs inputs = {now_us, count, estop != 0};
        putchar('x');
        ew_poll(&board, &inputs);
        print_replies();
        for (const char *at = hex + 1; at[0] && at[1]; at += 2) {
            ew_receive(&board, (uint8_t)(nibble(at[0]) << 4 | nibble(at[1])));
            ew_poll(&board, &inputs);
            print_replies();
        }
        printf(" %lld ", due_us());
        for (int index = EW_OUTPUT_BYTES; index--;) printf("%02x", board.outputs[index]);
        putchar('\n');
        fflush(stdout);
    }
    return 0;
}
