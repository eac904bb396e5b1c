#include "ew_frame.h"

#define CRC_START 0xFFFFFFFFul
#define CRC_RESIDUE 0xDEBB20E3ul /* what a message followed by its own CRC leaves */
#define SUMMED_A_CALL 3

static uint32_t crc_add(uint32_t crc, uint8_t byte) {
    /* The usual table of 256 would take half an Uno's memory. The sum is linear, so two of 16 give the same. */
    static const uint32_t low[16] = {
        0x00000000, 0x77073096, 0xEE0E612C, 0x990951BA, 0x076DC419, 0x706AF48F, 0xE963A535, 0x9E6495A3,
        0x0EDB8832, 0x79DCB8A4, 0xE0D5E91E, 0x97D2D988, 0x09B64C2B, 0x7EB17CBD, 0xE7B82D07, 0x90BF1D91,
    };
    static const uint32_t high[16] = {
        0x00000000, 0x1DB71064, 0x3B6E20C8, 0x26D930AC, 0x76DC4190, 0x6B6B51F4, 0x4DB26158, 0x5005713C,
        0xEDB88320, 0xF00F9344, 0xD6D6A3E8, 0xCB61B38C, 0x9B64C2B0, 0x86D3D2D4, 0xA00AE278, 0xBDBDF21C,
    };
    uint8_t index = (uint8_t)(crc ^ byte);
    return crc >> 8 ^ low[index & 15] ^ high[index >> 4];
}

static void keep(ew_reader *reader, uint8_t byte) {
    if (reader->length == sizeof reader->bytes) {
        reader->overflowed = true;
        return;
    }
    reader->bytes[reader->length++] = byte;
    reader->crc = crc_add(reader->crc, byte);
}

uint8_t ew_read(ew_reader *reader, uint8_t byte) {
    if (byte == 0) {
        bool whole = reader->started && !reader->overflowed && reader->block_left == 0;
        bool sound = whole && reader->length > EW_CRC_BYTES && reader->crc == CRC_RESIDUE;
        reader->started = false;
        return sound ? (uint8_t)(reader->length - EW_CRC_BYTES) : 0;
    }
    if (!reader->started) {
        reader->started = true;
        reader->overflowed = false;
        reader->length = 0;
        reader->crc = CRC_START;
        reader->block_left = (uint8_t)(byte - 1);
    } else if (reader->block_left == 0) {
        keep(reader, 0); /* no frame is long enough to have a block of 254, which stands for no zero */
        reader->block_left = (uint8_t)(byte - 1);
    } else {
        keep(reader, byte);
        reader->block_left--;
    }
    return 0;
}

void ew_writer_start(ew_writer *writer, uint8_t message_length) {
    writer->message_length = message_length;
    writer->summed = writer->frame_length = writer->sent = 0;
    writer->crc = CRC_START;
}

/* COBS in place: each zero, and the spare byte in front, becomes the distance to the next zero. */
static void stuff(ew_writer *writer) {
    uint8_t end = (uint8_t)(1 + writer->message_length + EW_CRC_BYTES), last_zero = 0;
    ew_put32(ew_writer_message(writer) + writer->message_length, ~writer->crc);
    writer->bytes[end] = 0;
    for (uint8_t at = 1; at <= end; at++) {
        if (writer->bytes[at] == 0) {
            writer->bytes[last_zero] = (uint8_t)(at - last_zero);
            last_zero = at;
        }
    }
    writer->frame_length = (uint8_t)(end + 1);
}

int ew_write(ew_writer *writer) {
    if (writer->summed < writer->message_length) {
        for (uint8_t n = 0; n < SUMMED_A_CALL && writer->summed < writer->message_length; n++)
            writer->crc = crc_add(writer->crc, ew_writer_message(writer)[writer->summed++]);
        return EW_NO_BYTE;
    }
    if (writer->frame_length == 0) {
        stuff(writer);
        return EW_NO_BYTE;
    }
    if (writer->sent + 1 == writer->frame_length) writer->message_length = 0;
    return writer->bytes[writer->sent++];
}
