/* The ATmega2560 at 16 MHz. docs/protocol.md lists the pins. */
#include "../core/board.h"

#include <avr/interrupt.h>
#include <avr/sleep.h>
#include <avr/wdt.h>

#include "../core/protocol.h"

#define BAUD_TOL 3
#include <util/setbaud.h>

_Static_assert(F_CPU / 256 == TICKS_PER_S, "timer 1 counts ticks");

/* Port A is the eight chains' data. Port C: */
enum { SHIFT = _BV(PC0), LATCH = _BV(PC1), DISABLE = _BV(PC2), READY_OUT = _BV(PC3) };
/* Port E: */
enum { ENCODER_A = _BV(PE4), ENCODER_B = _BV(PE5) };
/* Port L's low bits are the inputs, in the protocol's order. Each is on when pulled low, so a cut wire is off. */
enum { INPUT_PINS = PERMIT | MAINTENANCE | AIR | BELT_RUNNING };

/* Rings, whose byte-wide indices wrap by themselves. */
static volatile uint8_t received[256], received_in, received_out;
static volatile uint8_t unsent[256], unsent_in, unsent_out;
/* The interrupts keep the low bits only, and each read extends them. */
static volatile uint8_t encoder_steps;
static uint8_t encoder_phase;
static uint32_t ticks = FIRST_TICK, count = FIRST_COUNT;
static volatile bool woken;

ISR(USART0_RX_vect) {
    uint8_t at = received_in;
    received[at] = UDR0;
    if (++at != received_out) received_in = at;
    woken = true;
}

ISR(USART0_UDRE_vect) {
    uint8_t at = unsent_out;
    if (at != unsent_in) {
        UDR0 = unsent[at];
        unsent_out = at + 1;
    } else {
        UCSR0B &= ~_BV(UDRIE0);
    }
}

/* Both edges of A count, and B gives the direction, so a belt that trembles on an edge goes nowhere. */
ISR(INT4_vect) {
    uint8_t phase = PINE & (ENCODER_A | ENCODER_B);
    if ((phase ^ encoder_phase) & ENCODER_A) encoder_steps += phase == ENCODER_A || phase == ENCODER_B ? 1 : -1;
    encoder_phase = phase;
    woken = true;
}

ISR(TIMER0_COMPA_vect) { woken = true; }

uint32_t board_ticks(void) { return ticks += (uint16_t)(TCNT1 - (uint16_t)(ticks - FIRST_TICK)); }

uint32_t board_count(void) { return count += (int8_t)(encoder_steps - (uint8_t)(count - FIRST_COUNT)); }

uint8_t board_inputs(void) { return ~PINL & INPUT_PINS; }

void board_set_valves(const uint8_t image[CHAIN_LENGTH]) {
    uint8_t low = PORTC, high = low | SHIFT;
    for (const uint8_t *at = image + CHAIN_LENGTH; at != image;) {
        PORTA = *--at;
        PORTC = low;
        PORTC = high;
    }
    PORTC = low | LATCH;
    PORTC = low;
}

void board_set_ready(bool high) {
    if (high) {
        PORTC |= READY_OUT;
    } else {
        PORTC &= ~READY_OUT;
    }
}

uint8_t board_received(const uint8_t **bytes) {
    uint8_t out = received_out, in = received_in;
    *bytes = (const uint8_t *)received + out;
    return (in < out ? 0 : in) - out; /* as far as the ring's end */
}

void board_consume(uint8_t bytes) { received_out += bytes; }

uint8_t board_write_room(void) { return unsent_out - unsent_in - 1; }

__attribute__((always_inline)) inline void board_write(uint8_t byte) {
    uint8_t at = unsent_in;
    unsent[at] = byte;
    unsent_in = at + 1;
}

void board_flush(void) { UCSR0B |= _BV(UDRIE0); }

static void start_outputs(void) {
    static const uint8_t all_shut[CHAIN_LENGTH];
    PORTC = DISABLE;
    DDRC = SHIFT | LATCH | DISABLE | READY_OUT;
    DDRA = 0xFF;
    board_set_valves(all_shut); /* the registers keep their contents through a reset */
    PORTC = 0;
}

static void start_peripherals(void) {
    PORTL = INPUT_PINS;
    PORTE = ENCODER_A | ENCODER_B;
    TCCR1B = _BV(CS12);
    TCCR0A = _BV(WGM01);
    TCCR0B = _BV(CS02);
    OCR0A = NAP_TICKS - 1;
    TIMSK0 = _BV(OCIE0A);
    UCSR0A = USE_2X ? _BV(U2X0) : 0;
    UBRR0 = UBRR_VALUE;
    UCSR0B = _BV(RXEN0) | _BV(TXEN0) | _BV(RXCIE0);
    EICRB = _BV(ISC40);
    EIMSK = _BV(INT4);
}

static void nap(void) {
    cli();
    if (!woken) {
        sleep_enable();
        sei(); /* takes effect after the next instruction, so no interrupt slips in between */
        sleep_cpu();
        sleep_disable();
    }
    sei();
}

int main(void) {
    bool after_hang = MCUSR & _BV(WDRF);
    MCUSR = 0;
    wdt_enable(WDTO_15MS);
    start_outputs();
    start_peripherals();
    controller_start(after_hang);
    encoder_phase = PINE & (ENCODER_A | ENCODER_B);
    sei();
    for (;;) {
        wdt_reset();
        woken = false;
        if (!controller_poll()) nap();
    }
}
