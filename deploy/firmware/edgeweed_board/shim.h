/* All that depends on the chip. To port the sketch, add a branch with your pins and your watchdog. */
#ifndef EW_SHIM_H
#define EW_SHIM_H

#include <Arduino.h>

#if defined(__AVR_ATmega328P__)
#include <avr/wdt.h>

/* Not pin 13, which the bootloader blinks. */
static const uint8_t LANE_PINS[] = {4, 5, 6, 7, 8, 9, 10, 11, 12, A0, A1, A2, A3, A4};
static const uint8_t ENCODER_A_PIN = 2, ENCODER_B_PIN = 3, ESTOP_PIN = A5;
static const uint8_t LATCH_PIN = 10, OUTPUT_ENABLE_PIN = 9; /* for 74HC595s, whose data and clock are SPI's */

#define SHIM_INTERRUPT /* the attribute of an interrupt handler, such as IRAM_ATTR on an ESP32 */

static inline void shim_start_watchdog() { wdt_enable(WDTO_60MS); }
static inline void shim_feed_watchdog() { wdt_reset(); }

#else
#error "This chip has no branch in shim.h yet; docs/boards.md says how to add one"
#endif

#endif
