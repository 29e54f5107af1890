/* The valve controller's board around simavr's ATmega2560: shift registers, inputs, an encoder and a serial line.
 * It knows only the pins. Time is in the chip's cycles, and passes only in board_run. */
#include <math.h>
#include <simavr/avr_extint.h>
#include <simavr/avr_uart.h>
#include <simavr/sim_avr.h>
#include <stdlib.h>
#include <string.h>

enum { PORTA = 0x22, DDRA = 0x21, DDRC = 0x27, PORTC = 0x28, PINE = 0x2C, PINL = 0x109 };
enum { UCSR0A = 0xC0, UBRR0L = 0xC4, U2X0 = 0x02, RAM_START = 0x200 };
enum { SHIFT = 1, LATCH = 2, DISABLE = 4, READY = 8, ENCODER_A = 0x10, ENCODER_B = 0x20 };
enum { CHAINS = 8, UNUSED_RAM = 0xA5, INPUT_ROOM = 1 << 16, EVENT_ROOM = 1 << 14 };
enum { VALVE_EVENT, READY_EVENT, BYTE_EVENT };

typedef struct {
    uint64_t cycle;
    uint16_t kind, value, level, unused;
} Event;

typedef struct {
    avr_t *avr;
    avr_uart_t *uart;
    void (*reset_core)(avr_t *);
    int was_reset;
    uint32_t shifted[CHAINS], latched[CHAINS], shown[CHAINS];
    uint8_t control, ready, input_levels;
    /* The encoder moves evenly, in quarters of its signals' period, from one run's start to its end. */
    int64_t quarter;
    double from_quarter, to_quarter;
    uint64_t from_cycle, to_cycle, line_free_cycle;
    uint8_t input[INPUT_ROOM];
    uint16_t input_in, input_out;
    int event_count;
    Event events[EVENT_ROOM];
} Board;

static void note(Board *board, int kind, int value, int level) {
    if (board->event_count == EVENT_ROOM) abort();
    board->events[board->event_count++] = (Event){board->avr->cycle, kind, value, level, 0};
}

/* An undriven DISABLE is pulled up, and the other pins down. */
static void update_outputs(Board *board) {
    const uint8_t *data = board->avr->data;
    uint8_t control = (data[PORTC] & data[DDRC]) | (DISABLE & ~data[DDRC]), rising = control & ~board->control;
    uint8_t changed = control ^ board->control;
    board->control = control;
    if (rising & LATCH) memcpy(board->latched, board->shifted, sizeof board->latched);
    if (rising & SHIFT)
        for (int chain = 0; chain < CHAINS; chain++)
            board->shifted[chain] = board->shifted[chain] << 1 | ((data[PORTA] & data[DDRA]) >> chain & 1);
    if (changed & READY) note(board, READY_EVENT, 0, !!(control & READY));
    if (!(changed & (LATCH | DISABLE))) return;
    for (int chain = 0; chain < CHAINS; chain++) {
        uint32_t outputs = control & DISABLE ? 0 : board->latched[chain];
        for (uint32_t edges = outputs ^ board->shown[chain]; edges; edges &= edges - 1) {
            int place = __builtin_ctz(edges);
            note(board, VALVE_EVENT, 32 * chain + place, outputs >> place & 1);
        }
        board->shown[chain] = outputs;
    }
}

static void write_port(avr_t *avr, avr_io_addr_t address, uint8_t value, void *board) {
    avr->data[address] = value;
    if (address != PORTA) update_outputs(board);
}

static uint8_t encoder_levels(const Board *board) {
    return (const uint8_t[]){ENCODER_A, ENCODER_A | ENCODER_B, ENCODER_B, 0}[board->quarter & 3];
}

static uint8_t read_pins(avr_t *avr, avr_io_addr_t address, void *board) {
    return address == PINE ? encoder_levels(board) : ((Board *)board)->input_levels;
}

static void show_encoder(Board *board) {
    avr_irq_t *pin = avr_io_getirq(board->avr, AVR_IOCTL_EXTINT_GETIRQ(), 4);
    uint32_t level = !!(encoder_levels(board) & ENCODER_A);
    if (pin->value != level) avr_raise_irq(pin, level);
}

static avr_cycle_count_t next_quarter_cycle(const Board *board) {
    int64_t last = floor(board->to_quarter);
    if (last == board->quarter) return 0;
    double boundary = board->quarter + (last > board->quarter);
    double share = (boundary - board->from_quarter) / (board->to_quarter - board->from_quarter);
    double cycle = board->from_cycle + fmin(fmax(share, 0), 1) * (board->to_cycle - board->from_cycle);
    return fmax(cycle, board->avr->cycle + 1);
}

static avr_cycle_count_t turn_encoder(avr_t *avr, avr_cycle_count_t when, void *context) {
    Board *board = context;
    board->quarter += board->to_quarter >= board->quarter ? 1 : -1;
    show_encoder(board);
    return next_quarter_cycle(board);
}

/* simavr counts a parity bit that is not there, so the rig sets the time of a byte itself. */
static uint64_t byte_cycles(const Board *board) {
    const uint8_t *data = board->avr->data;
    return 10 * (data[UBRR0L] + 1) * (data[UCSR0A] & U2X0 ? 8 : 16);
}

static avr_cycle_count_t start_byte(avr_t *avr, avr_cycle_count_t when, void *context) {
    Board *board = context;
    avr_raise_irq(board->uart->io.irq + UART_IRQ_INPUT, board->input[board->input_out++]);
    board->line_free_cycle = when + byte_cycles(board);
    return board->input_out == board->input_in ? 0 : board->line_free_cycle;
}

static void byte_sent(avr_irq_t *irq, uint32_t byte, void *board) { note(board, BYTE_EVENT, byte, 0); }

/* Keeps a sleeping chip from skipping past the end of a run. */
static avr_cycle_count_t wake(avr_t *avr, avr_cycle_count_t when, void *board) { return avr->cycle + 1; }

static void skip_sleep(avr_t *avr, avr_cycle_count_t cycles) {}

static void on_reset(avr_t *avr) {
    Board *board = avr->custom.data;
    if (board->reset_core) board->reset_core(avr);
    board->was_reset = 1;
    update_outputs(board);
}

static void set_timer(Board *board, avr_cycle_timer_t timer, uint64_t cycle) {
    avr_t *avr = board->avr;
    avr_cycle_timer_cancel(avr, timer, board);
    if (cycle) avr_cycle_timer_register(avr, cycle > avr->cycle ? cycle - avr->cycle : 1, timer, board);
}

Board *board_new(uint8_t *program, uint32_t size, double count) {
    Board *board = calloc(1, sizeof *board);
    avr_t *avr = board->avr = avr_make_mcu_by_name("atmega2560");
    avr_init(avr);
    avr->frequency = 16000000;
    avr->log = LOG_NONE;
    avr_loadcode(avr, program, size, 0);
    memset(avr->data + RAM_START, UNUSED_RAM, avr->ramend + 1 - RAM_START);
    memset(board->shifted, 0xFF, sizeof board->shifted); /* real ones wake up with anything in them */
    memset(board->latched, 0xFF, sizeof board->latched);
    board->control = DISABLE;
    board->quarter = floor(board->to_quarter = 2 * count);
    avr->custom.data = board;
    avr->sleep = skip_sleep;
    board->reset_core = avr->reset;
    avr->reset = on_reset;
    for (const int *port = (const int[]){PORTA, PORTC, DDRC, 0}; *port; port++) {
        avr->io[AVR_DATA_TO_IO(*port)].w.c = write_port;
        avr->io[AVR_DATA_TO_IO(*port)].w.param = board;
    }
    for (const int *pins = (const int[]){PINE, PINL, 0}; *pins; pins++) {
        avr->io[AVR_DATA_TO_IO(*pins)].r.c = read_pins;
        avr->io[AVR_DATA_TO_IO(*pins)].r.param = board;
    }
    for (avr_io_t *io = avr->io_port; io; io = io->next)
        if (!strcmp(io->kind, "uart") && ((avr_uart_t *)io)->name == '0') board->uart = (avr_uart_t *)io;
    board->uart->flags = 0;
    avr_irq_register_notify(board->uart->io.irq + UART_IRQ_OUTPUT, byte_sent, board);
    return board;
}

void board_free(Board *board) {
    avr_terminate(board->avr);
    free(board);
}

void board_receive(Board *board, const uint8_t *bytes, int count) {
    while (count--) board->input[board->input_in++] = *bytes++;
}

/* Returns how many events there are in board_events, or -1 if the program has crashed. */
int board_run(Board *board, uint64_t until_cycle, double count, uint8_t input_levels) {
    avr_t *avr = board->avr;
    board->input_levels = input_levels;
    board->from_cycle = board->to_cycle, board->to_cycle = until_cycle;
    board->from_quarter = board->to_quarter, board->to_quarter = 2 * count;
    while (avr->cycle < until_cycle) {
        board->was_reset = 0; /* a reset cancels all timers */
        board->uart->cycles_per_byte = byte_cycles(board);
        show_encoder(board);
        set_timer(board, wake, until_cycle);
        set_timer(board, turn_encoder, next_quarter_cycle(board));
        set_timer(board, start_byte, board->input_in == board->input_out ? 0 : board->line_free_cycle + 1);
        while (avr->cycle < until_cycle && !board->was_reset) {
            avr->run(avr);
            if (avr->state == cpu_Crashed || avr->state == cpu_Done) return -1;
        }
    }
    int events = board->event_count;
    board->event_count = 0;
    return events;
}

const Event *board_events(const Board *board) { return board->events; }

void board_reset(Board *board) { avr_reset(board->avr); }

/* Sends the program into an endless loop, as a fault might. */
void board_hang(Board *board) {
    avr_t *avr = board->avr;
    avr->pc = 0x10000;
    memcpy(avr->flash + avr->pc, "\xff\xcf", 2); /* rjmp to itself */
    avr->state = cpu_Running;
}

/* All of the RAM but the stretch between the variables and the stack that nothing has written. */
int board_peak_ram(const Board *board) {
    int longest = 0, run = 0;
    for (int at = RAM_START; at <= board->avr->ramend; at++) {
        run = board->avr->data[at] == UNUSED_RAM ? run + 1 : 0;
        if (run > longest) longest = run;
    }
    return board->avr->ramend + 1 - RAM_START - longest;
}
