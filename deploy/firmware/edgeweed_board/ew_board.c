#include "ew_board.h"

#include <string.h>

#define VERSION 1
#define LONGEST_ON_US (EW_LONGEST_ON_MS * 1000ul)
#define EDGES_A_FRAME 4

enum { HELLO = 0x01, PING, PULSE, INFO = 0x81, STATUS, ACK, EDGES };
enum { HEADER = 3, HELLO_BYTES = 8, PING_BYTES = 22, PULSE_BYTES = 13, INFO_BYTES = 12, STATUS_BYTES = 22 };
enum { NO_FAULT, FAULT_HEARTBEAT, FAULT_ESTOP };
enum { TAKEN, NOT_ARMED, EXPIRED, FULL, INVALID };

static void drop_pulses(ew_board *board) {
    for (uint8_t lane = 0; lane < EW_LANES; lane++) board->lanes[lane].count = 0;
    board->stale = true;
}

static void disarm(ew_board *board, uint8_t fault) {
    if (board->fault == NO_FAULT) board->fault = fault;
    if (board->state != EW_ARMED) return;
    board->state = EW_DISARMED;
    drop_pulses(board);
}

static void wake_at(ew_board *board, uint32_t at_us) {
    if (!board->waiting || ew_reached(board->next_us, at_us)) board->next_us = at_us;
    board->waiting = true;
}

static bool is_past(uint32_t until_us) { return until_us == 0 || until_us >= 0x80000000ul; }

/* Bring one lane up to `now_us`. Returns whether it is open, and lowers `wait_us` to its next edge. */
static bool advance(ew_lane *lane, uint32_t now_us, uint32_t *wait_us) {
    for (; lane->count; ew_lane_pop(lane)) {
        uint32_t until_us = lane->pulses[0].start_us - now_us;
        bool started = is_past(until_us);
        if (started && is_past(until_us = lane->pulses[0].end_us - now_us)) continue;
        if (until_us < *wait_us) *wait_us = until_us;
        return started;
    }
    return false;
}

/* Every edge waits for this loop, so it works on locals, which an 8-bit chip keeps in registers. */
static bool switch_lanes(ew_board *board) {
    uint32_t now_us = board->inputs.now_us, wait_us = UINT32_MAX;
    uint8_t *output = board->outputs, bit = 1, made = (uint8_t)board->edges_made;
    ew_lane *lane = board->lanes;
    for (uint8_t index = 0; index < EW_LANES; index++, lane++) {
        bool on = advance(lane, now_us, &wait_us);
        if (on != ((*output & bit) != 0)) {
            ew_edge *edge = &board->edges[made++ % EW_EDGES];
            edge->lane_and_state = on ? index | 0x80 : index;
            edge->at_us = now_us;
            *output ^= bit;
        }
        if ((bit = (uint8_t)(bit << 1)) == 0) {
            bit = 1;
            output++;
        }
    }
    uint8_t edges = (uint8_t)(made - board->edges_made);
    board->edges_made = (uint16_t)(board->edges_made + edges);
    board->stale = false;
    board->waiting = wait_us != UINT32_MAX;
    board->next_us = now_us + wait_us;
    return edges != 0;
}

bool ew_poll(ew_board *board, const ew_inputs *inputs) {
    board->inputs = *inputs;
    if (inputs->estop) disarm(board, FAULT_ESTOP);
    if (board->state == EW_ARMED && ew_reached(inputs->now_us, board->beat_us + EW_HEARTBEAT_US))
        disarm(board, FAULT_HEARTBEAT);
    bool due = board->stale || (board->waiting && ew_reached(inputs->now_us, board->next_us));
    return due && switch_lanes(board);
}

static void on_hello(ew_board *board, uint16_t sequence, const uint8_t *body) {
    board->owes_info = true;
    board->hello_sequence = sequence;
    board->hello_session = ew_get32(body + 1);
    bool known = body[0] == VERSION;
    if (known && board->state != EW_NO_SESSION && board->hello_session == board->session) return;
    disarm(board, NO_FAULT);
    board->state = known ? EW_DISARMED : EW_NO_SESSION;
    board->session = board->hello_session;
    board->sequence = sequence;
    board->arming = 0;
}

static void follow_batch(ew_board *board, uint8_t batch) {
    if (batch != board->batch) drop_pulses(board);
    board->batch = batch;
}

static void on_ping(ew_board *board, uint16_t sequence, const uint8_t *body) {
    uint8_t arming = body[0], alive = body[2];
    board->owes_status = true;
    board->ping_sequence = sequence;
    board->ping_us = board->inputs.now_us;
    board->ping_count = board->inputs.encoder_count;
    if (board->state == EW_NO_SESSION) return;
    follow_batch(board, body[1]);
    if (alive) board->beat_us = board->inputs.now_us;
    if (arming == board->arming) return;
    /* The number is used up even if arming fails, so that releasing the emergency stop starts nothing. */
    board->arming = arming;
    disarm(board, NO_FAULT);
    if (arming == 0 || board->inputs.estop) return;
    board->state = EW_ARMED;
    board->fault = NO_FAULT;
    board->beat_us = board->inputs.now_us;
}

static uint8_t take_pulse(ew_board *board, const uint8_t *body) {
    uint32_t now_us = board->inputs.now_us;
    ew_pulse pulse = {ew_get32(body + 2), ew_get32(body + 6)};
    uint32_t length_us = pulse.end_us - pulse.start_us;
    if (board->state != EW_ARMED) return NOT_ARMED;
    follow_batch(board, body[0]);
    if (body[1] >= EW_LANES || length_us == 0 || length_us > LONGEST_ON_US) return INVALID;
    if (ew_reached(now_us, pulse.end_us)) return EXPIRED;
    if (pulse.end_us - now_us > LONGEST_ON_US) return INVALID;
    if (!ew_lane_add(&board->lanes[body[1]], pulse)) return FULL;
    wake_at(board, pulse.start_us);
    return TAKEN;
}

static void on_pulse(ew_board *board, uint16_t sequence, const uint8_t *body) {
    ew_ack ack = {sequence, take_pulse(board, body)};
    /* With no room for the answer, the host sends the pulse again. */
    if ((uint8_t)(board->acks_made - board->acks_sent) < EW_ACKS) board->acks[board->acks_made++ % EW_ACKS] = ack;
}

void ew_receive(ew_board *board, uint8_t byte) {
    uint8_t length = ew_read(&board->reader, byte);
    if (length < HEADER) return;
    const uint8_t *message = board->reader.bytes;
    uint16_t sequence = ew_get16(message + 1);
    if (message[0] == HELLO && length == HELLO_BYTES) on_hello(board, sequence, message + HEADER);
    bool ping = message[0] == PING && length == PING_BYTES, pulse = message[0] == PULSE && length == PULSE_BYTES;
    uint16_t ahead = (uint16_t)(sequence - board->sequence);
    bool fresh = board->state == EW_NO_SESSION || (ahead != 0 && ahead < 0x8000);
    if (!(fresh && (ping || pulse))) return;
    board->sequence = sequence;
    (ping ? on_ping : on_pulse)(board, sequence, message + HEADER);
}

static uint8_t *begin(ew_board *board, uint8_t type, uint16_t sequence, uint8_t length) {
    uint8_t *message = ew_writer_message(&board->writer);
    message[0] = type;
    ew_put16(message + 1, sequence);
    ew_writer_start(&board->writer, length);
    return message + HEADER;
}

static void send_info(ew_board *board) {
    uint8_t *body = begin(board, INFO, board->hello_sequence, INFO_BYTES);
    body[0] = VERSION;
    ew_put32(body + 1, board->hello_session);
    body[5] = EW_LANES;
    body[6] = EW_SLOTS;
    ew_put16(body + 7, EW_LONGEST_ON_MS);
    board->owes_info = false;
}

static void send_status(ew_board *board) {
    uint8_t *body = begin(board, STATUS, board->ping_sequence, STATUS_BYTES);
    ew_put32(body, board->ping_us);
    ew_put32(body + 4, board->ping_count);
    body[8] = board->state;
    body[9] = board->arming;
    body[10] = board->fault;
    memcpy(body + 11, board->outputs, EW_OUTPUT_BYTES);
    board->owes_status = false;
}

static void send_edges(ew_board *board) {
    uint16_t waiting = (uint16_t)(board->edges_made - board->edges_sent);
    if (waiting > EW_EDGES) board->edges_sent = (uint16_t)(board->edges_made - EW_EDGES); /* the host sees the gap */
    uint8_t count = waiting < EDGES_A_FRAME ? (uint8_t)waiting : EDGES_A_FRAME;
    uint8_t *body = begin(board, EDGES, board->edges_sent, (uint8_t)(HEADER + 5 * count));
    for (; count; count--, body += 5) {
        const ew_edge *edge = &board->edges[board->edges_sent++ % EW_EDGES];
        body[0] = edge->lane_and_state;
        ew_put32(body + 1, edge->at_us);
    }
}

int ew_transmit(ew_board *board) {
    if (!ew_writer_idle(&board->writer)) return ew_write(&board->writer);
    if (board->stale) return EW_NO_BYTE; /* a reply must not tell of outputs that the next poll changes */
    if (board->owes_info) {
        send_info(board);
    } else if (board->owes_status) {
        send_status(board);
    } else if (board->acks_made != board->acks_sent) {
        ew_ack ack = board->acks[board->acks_sent++ % EW_ACKS];
        begin(board, ACK, ack.sequence, HEADER + 1)[0] = ack.result;
    } else if (board->edges_made != board->edges_sent) {
        send_edges(board);
    }
    return EW_NO_BYTE;
}
