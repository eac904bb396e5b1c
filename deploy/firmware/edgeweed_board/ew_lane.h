/* The pulses that one lane holds: in order, and not touching. */
#ifndef EW_LANE_H
#define EW_LANE_H

#include <stdbool.h>
#include <stdint.h>

#include "options.h"

typedef struct {
    uint32_t start_us, end_us;
} ew_pulse;

typedef struct {
    uint8_t count;
    ew_pulse pulses[EW_SLOTS];
} ew_lane;

/* The clock wraps every 71 minutes, so times are compared by their difference. */
static inline bool ew_reached(uint32_t now_us, uint32_t when_us) { return !((now_us - when_us) & 0x80000000ul); }

/* Join a pulse to those that it touches, so that one sent twice changes nothing. False if there is no room. */
bool ew_lane_add(ew_lane *lane, ew_pulse pulse);

/* Forget the first pulse. */
void ew_lane_pop(ew_lane *lane);

#endif
