/* The board's side of the edgeweed protocol (docs/protocol.md). It allocates nothing and touches no hardware.
 *
 * An ew_board of all zeros is a board that has just booted. Call these from one loop, never from an interrupt. */
#ifndef EW_BOARD_H
#define EW_BOARD_H

#include "ew_frame.h"
#include "ew_lane.h"

#ifdef __cplusplus
extern "C" {
#endif

#define EW_HEARTBEAT_US 200000ul
#define EW_OUTPUT_BYTES 8
#define EW_EDGES 32 /* reports that can wait for the wire; both are powers of two */
#define EW_ACKS 16

typedef struct {
    uint32_t now_us;
    uint32_t encoder_count;
    bool estop;
} ew_inputs;

typedef struct {
    uint8_t lane_and_state;
    uint32_t at_us;
} ew_edge;

typedef struct {
    uint16_t sequence;
    uint8_t result;
} ew_ack;

typedef struct {
    uint8_t outputs[EW_OUTPUT_BYTES]; /* lane n is open while bit n % 8 of byte n / 8 is set */
    uint8_t state, fault, arming, batch;
    uint16_t sequence;
    uint32_t session, beat_us;
    bool stale, waiting; /* the outputs must be worked out again: now, and at next_us */
    uint32_t next_us;
    ew_inputs inputs;

    bool owes_info, owes_status;
    uint16_t hello_sequence, ping_sequence;
    uint32_t hello_session, ping_us, ping_count;
    uint8_t acks_made, acks_sent;
    uint16_t edges_made, edges_sent;

    ew_reader reader;
    ew_writer writer;
    ew_ack acks[EW_ACKS];
    ew_edge edges[EW_EDGES];
    ew_lane lanes[EW_LANES];
} ew_board;

/* Call first in each turn of the loop. True if `outputs` has changed. */
bool ew_poll(ew_board *board, const ew_inputs *inputs);

/* The time of a lane's next edge, if that is still to come and within `us` of `now_us`; else `now_us`. */
static inline uint32_t ew_edge_within(const ew_board *board, uint32_t now_us, uint32_t us) {
    return board->waiting && board->next_us - now_us <= us ? board->next_us : now_us;
}

/* One byte from the host. */
void ew_receive(ew_board *board, uint8_t byte);

/* One byte for the host, or EW_NO_BYTE. Call only when the port has room. */
int ew_transmit(ew_board *board);

enum { EW_NO_SESSION, EW_DISARMED, EW_ARMED };

#ifdef __cplusplus
}
#endif

#endif
