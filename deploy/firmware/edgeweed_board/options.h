/* Set these here, or with `make OPTIONS="LANES=16 ACTIVE_LOW=1"`. */
#ifndef EW_OPTIONS_H
#define EW_OPTIONS_H

/* CHOOSE: take the // off one of these lines. There is no default, because the wrong value opens every valve at rest. */
#ifndef EW_ACTIVE_LOW
// #define EW_ACTIVE_LOW 1 /* a low input opens the valve, as on most relay modules */
// #define EW_ACTIVE_LOW 0 /* a high input opens the valve, as on most MOSFET drivers */
#endif

#ifndef EW_LANES
#define EW_LANES 8
#endif

#ifndef EW_BAUD
#define EW_BAUD 115200
#endif

/* 1 to drive a chain of 74HC595s in place of one pin a lane. */
#ifndef EW_SHIFT_REGISTERS
#define EW_SHIFT_REGISTERS 0
#endif

/* 0 where no emergency stop is wired to the board. */
#ifndef EW_ESTOP
#define EW_ESTOP 1
#endif

/* 2 for a quadrature encoder, which has a direction; 1 for a radar or a single switch. */
#ifndef EW_ENCODER_CHANNELS
#define EW_ENCODER_CHANNELS 2
#endif

/* No lane stays open for longer than this after the last fresh pulse for it. */
#ifndef EW_LONGEST_ON_MS
#define EW_LONGEST_ON_MS 500
#endif

/* Separate pulses that one lane can hold. These fit in an Uno's 2 kB. */
#define EW_SLOTS (EW_LANES <= 16 ? 6 : EW_LANES <= 32 ? 4 : 2)

/* This compares the value as text, because #if would take "yes" or Arduino's LOW for 0. */
#define EW_IS_0_OR_1(option) EW_JOIN(EW_DIGIT_, option)
#define EW_JOIN(first, second) first##second
#define EW_DIGIT_0 1
#define EW_DIGIT_1 1

#if !EW_IS_0_OR_1(EW_SHIFT_REGISTERS)
#error "SHIFT_REGISTERS must be 0 or 1"
#endif
#if !EW_IS_0_OR_1(EW_ESTOP)
#error "ESTOP must be 0 or 1"
#endif
#if EW_ENCODER_CHANNELS != 1 && EW_ENCODER_CHANNELS != 2
#error "ENCODER_CHANNELS must be 1 or 2"
#endif
#if EW_LANES < 1 || EW_LANES > 64
#error "LANES must be from 1 to 64"
#endif
#if EW_LONGEST_ON_MS < 200 || EW_LONGEST_ON_MS > 10000
#error "LONGEST_ON_MS must be from 200 to 10000"
#endif

#endif
