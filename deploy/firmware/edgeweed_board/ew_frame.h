/* Frames: COBS around a message and its CRC-32. Each call does little work, so that no edge waits for a frame. */
#ifndef EW_FRAME_H
#define EW_FRAME_H

#include <stdbool.h>
#include <stdint.h>

#define EW_MAX_MESSAGE 28
#define EW_CRC_BYTES 4
#define EW_NO_BYTE (-1)

/* Both start as all zeros. */
typedef struct {
    uint8_t bytes[EW_MAX_MESSAGE + EW_CRC_BYTES];
    uint8_t length, block_left;
    bool started, overflowed;
    uint32_t crc;
} ew_reader;

typedef struct {
    uint8_t bytes[1 + EW_MAX_MESSAGE + EW_CRC_BYTES + 1];
    uint8_t message_length, summed, frame_length, sent;
    uint32_t crc;
} ew_writer;

/* The length of the message that this byte completes, which is then in `bytes`; else 0. */
uint8_t ew_read(ew_reader *reader, uint8_t byte);

/* While the writer is idle, fill its message and then start it. */
static inline bool ew_writer_idle(const ew_writer *writer) { return writer->message_length == 0; }
static inline uint8_t *ew_writer_message(ew_writer *writer) { return writer->bytes + 1; }
void ew_writer_start(ew_writer *writer, uint8_t message_length);

/* The next byte for the wire, or EW_NO_BYTE while the frame is being made. */
int ew_write(ew_writer *writer);

static inline uint16_t ew_get16(const uint8_t *at) { return (uint16_t)(at[0] | (uint16_t)at[1] << 8); }
static inline uint32_t ew_get32(const uint8_t *at) { return ew_get16(at) | (uint32_t)ew_get16(at + 2) << 16; }

static inline void ew_put16(uint8_t *at, uint16_t value) {
    at[0] = (uint8_t)value;
    at[1] = (uint8_t)(value >> 8);
}

static inline void ew_put32(uint8_t *at, uint32_t value) {
    ew_put16(at, (uint16_t)value);
    ew_put16(at + 2, (uint16_t)(value >> 16));
}

#endif
