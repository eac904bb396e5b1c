// The edgeweed valve board. Options are in options.h, pins in shim.h, and wiring in docs/boards.md.
#include "ew_board.h"
#include "shim.h"

// The check is here and not in options.h, because the portable core drives no pin and needs no polarity.
#if !EW_IS_0_OR_1(EW_ACTIVE_LOW)
#error "State ACTIVE_LOW as 1 if a low input opens your valves, as on most relay modules, or as 0 if a high one does. \
The wrong value opens every valve at rest. Run make with OPTIONS=ACTIVE_LOW=1 or OPTIONS=ACTIVE_LOW=0; \
in the Arduino IDE, choose it at the top of options.h."
#endif

#if EW_SHIFT_REGISTERS
#include <SPI.h>
#endif

static const uint8_t LANE_BYTES = (EW_LANES + 7) / 8;
static const uint32_t LOOK_AHEAD_US = 200;  // about an Uno's longest turn, and its poll of 8 lanes
static ew_board board;
static volatile uint32_t encoder_count;

#if EW_SHIFT_REGISTERS
static void write_outputs() {
    for (uint8_t chip = LANE_BYTES; chip--;) SPI.transfer(board.outputs[chip] ^ (EW_ACTIVE_LOW ? 0xFF : 0));
    digitalWrite(LATCH_PIN, HIGH);
    digitalWrite(LATCH_PIN, LOW);
}

// A 74HC595 powers up holding anything, so its outputs are enabled only once it holds "off".
static void start_outputs() {
    digitalWrite(OUTPUT_ENABLE_PIN, HIGH);
    pinMode(OUTPUT_ENABLE_PIN, OUTPUT);
    SPI.begin();
    SPI.beginTransaction(SPISettings(2000000, MSBFIRST, SPI_MODE0));
    pinMode(LATCH_PIN, OUTPUT);
    digitalWrite(LATCH_PIN, LOW);
    write_outputs();
    digitalWrite(OUTPUT_ENABLE_PIN, LOW);
}
#else
static_assert(EW_LANES <= sizeof LANE_PINS, "There are more lanes than pins; set SHIFT_REGISTERS=1");

static void write_outputs() {
    static uint8_t written[LANE_BYTES];
    for (uint8_t group = 0; group < LANE_BYTES; group++) {
        uint8_t wanted = board.outputs[group], changed = wanted ^ written[group];
        written[group] = wanted;
        for (uint8_t lane = 8 * group; changed; lane++, changed >>= 1, wanted >>= 1)
            if (changed & 1) digitalWrite(LANE_PINS[lane], (wanted & 1) != EW_ACTIVE_LOW);
    }
}

// The level is set before the direction, or an active-low valve would open for a moment.
static void start_outputs() {
    for (uint8_t lane = 0; lane < EW_LANES; lane++) {
        digitalWrite(LANE_PINS[lane], EW_ACTIVE_LOW);
        pinMode(LANE_PINS[lane], OUTPUT);
    }
}
#endif

// With two channels, both edges of A count, so that a wheel that trembles on an edge goes nowhere.
static void SHIM_INTERRUPT count_edge() {
    bool forward = EW_ENCODER_CHANNELS == 1 || digitalRead(ENCODER_A_PIN) != digitalRead(ENCODER_B_PIN);
    encoder_count = encoder_count + (forward ? 1 : -1);
}

void setup() {
    shim_start_watchdog();
    start_outputs();
    pinMode(ESTOP_PIN, INPUT_PULLUP);
    pinMode(ENCODER_A_PIN, INPUT_PULLUP);
    pinMode(ENCODER_B_PIN, INPUT_PULLUP);
    attachInterrupt(digitalPinToInterrupt(ENCODER_A_PIN), count_edge, EW_ENCODER_CHANNELS == 1 ? RISING : CHANGE);
    Serial.begin(EW_BAUD);
}

// A turn moves at most one byte each way, so that an edge never waits long.
void loop() {
    ew_inputs inputs;
    inputs.estop = EW_ESTOP && digitalRead(ESTOP_PIN) == HIGH;  // normally closed, so a cut wire stops too
    noInterrupts();
    inputs.encoder_count = encoder_count;
    interrupts();
    // An edge that is near is worked out ahead, so that only the write is left for its moment.
    uint32_t now_us = micros();
    inputs.now_us = ew_edge_within(&board, now_us, LOOK_AHEAD_US);
    bool changed = ew_poll(&board, &inputs);
    while (!ew_reached(now_us, inputs.now_us)) now_us = micros();
    if (changed) {
        write_outputs();
        return;  // the next edge may be close behind
    }
    int byte = Serial.read();
    if (byte >= 0) ew_receive(&board, byte);
    if (Serial.availableForWrite() && (byte = ew_transmit(&board)) != EW_NO_BYTE) Serial.write((uint8_t)byte);
    shim_feed_watchdog();
}
