#include "ew_lane.h"

#include <string.h>

bool ew_lane_add(ew_lane *lane, ew_pulse pulse) {
    ew_pulse *held = lane->pulses;
    uint8_t first = 0;
    while (first < lane->count && !ew_reached(held[first].end_us, pulse.start_us)) first++;
    uint8_t after = first;
    for (; after < lane->count && ew_reached(pulse.end_us, held[after].start_us); after++) {
        if (ew_reached(pulse.start_us, held[after].start_us)) pulse.start_us = held[after].start_us;
        if (ew_reached(held[after].end_us, pulse.end_us)) pulse.end_us = held[after].end_us;
    }
    if (after == first && lane->count == EW_SLOTS) return false;
    memmove(held + first + 1, held + after, (size_t)(lane->count - after) * sizeof pulse);
    held[first] = pulse;
    lane->count = (uint8_t)(lane->count + 1 - (after - first));
    return true;
}

void ew_lane_pop(ew_lane *lane) {
    for (uint8_t at = 1; at < lane->count; at++) lane->pulses[at - 1] = lane->pulses[at];
    lane->count--;
}
