/* The session with the host, the interlocks and the ready output. */
#include "frames.h"
#include "queue.h"
#include "valves.h"

enum { LONGEST_SILENCE_MS = 1000, SPEED_SWEEPS = 4, SPEED_TICKS = SPEED_SWEEPS * SWEEP_TICKS, PULSES_A_POLL = 3 };

static uint32_t session, first_session, silence_ticks;
static bool hung, has_encoder, description_due, report_due, half_pace;
static uint8_t mode, inputs = PERMIT, trip;
static bool latched, ready, ready_wanted, inspected, host_alive;
static uint32_t ticks, position, inspected_until, command_ticks, step_ticks;
static uint16_t command_number, next_pulse, lead_ticks;
static uint32_t lead_counts, past_counts[SPEED_SWEEPS];
static uint8_t sweeps, lapses, outcomes_sent;

/* A command's pulses are queued a few a poll, straight from the frame. */
static const Command *const command = (const Command *)frames_in;
static const Pulse *pulse_at, *pulses_end;

static bool in_counts(void) { return has_encoder && mode == LIVE; }

static bool may_fire(void) { return !latched && (mode == LIVE || (mode == TEST && inputs & MAINTENANCE)); }

static void trip_latch(void) {
    latched = true;
    trip = trip == UINT8_MAX ? 1 : trip + 1;
}

static void show_ready(void) {
    ready = ready_wanted && inspected && mode == LIVE && !latched && inputs & AIR;
    board_set_ready(ready);
}

static void change_mode(uint8_t next, uint8_t outcome) {
    mode = next;
    inspected = false;
    show_ready();
    queue_clear(outcome);
}

static void hear_hello(const Hello *hello, uint8_t length) {
    description_due = true;
    if (length != sizeof *hello || hello->version != VERSION) return;
    change_mode(OFF, LOST);
    session = hello->session;
    if (!first_session) first_session = session;
    has_encoder = hello->flags & HAS_ENCODER;
    if (hello->flags & KEEP_LATCHED) trip_latch();
    valves_limit(hello->longest_on_ms, hello->duty);
    uint16_t silence_ms = hello->silence_ms < LONGEST_SILENCE_MS ? hello->silence_ms : LONGEST_SILENCE_MS;
    silence_ticks = silence_ms * TICKS_PER_S / 1000;
    host_alive = half_pace = false;
    command_number = next_pulse = lead_ticks = 0;
    lapses = outcomes_sent = queue_next_outcome = frames_bad = 0;
}

static void hear_command(uint8_t length) {
    uint8_t flags = command->flags, wanted_mode = (flags & MODE_BITS) > TEST ? OFF : flags & MODE_BITS;
    command_number = command->number;
    command_ticks = board_ticks();
    host_alive = true;
    if (wanted_mode != mode) change_mode(wanted_mode, CLEARED);
    if (command->trip_acknowledged == trip && inputs & PERMIT) latched = false;
    if (flags & REPEAT_OUTCOMES) outcomes_sent = command->next_outcome;
    ready_wanted = flags & READY_WANTED;
    half_pace = flags & HALF_PACE;
    lead_ticks = command->lead_ticks;
    show_ready();
    if (command->first_pulse == next_pulse) {
        pulse_at = command->pulses;
        pulses_end = (const Pulse *)(frames_in + length);
    }
}

/* The belt counts as inspected only once the pulses that came with the claim are in the queue. */
static void continue_command(void) {
    for (uint8_t left = PULSES_A_POLL; pulse_at < pulses_end; left--) {
        if (!left) return;
        queue_add(pulse_at++, command->base, position, may_fire());
        next_pulse++;
    }
    pulse_at = 0;
    inspected_until = command->inspected_until;
    inspected = ready_wanted && !REACHED(position, inspected_until);
    show_ready();
}

static bool holds_whole_pulses(uint8_t length) {
    return length >= sizeof(Command) && (uint8_t)(length - sizeof(Command)) % (uint8_t)sizeof(Pulse) == 0;
}

static bool listen(void) {
    int16_t received = frames_receive();
    if (received <= 0) return received == MORE_WAITING;
    uint8_t length = received, kind = frames_in[0];
    if (kind == HELLO_KIND) {
        hear_hello((const Hello *)frames_in, length);
    } else if (kind != COMMAND_KIND || !holds_whole_pulses(length)) {
        frames_bad++;
    } else if (session) {
        hear_command(length);
    }
    return true;
}

static void send_description(void) {
    *(Description *)frames_out =
        (Description){DESCRIPTION_KIND, VERSION, session, first_session, TICKS_PER_S, VALVES, SLOTS, hung};
    frames_send(sizeof(Description));
    description_due = false;
}

static void send_report(void) {
    Report *report = (Report *)frames_out;
    report->kind = REPORT_KIND;
    report->flags = inputs | (ready ? READY : 0) | (latched ? LATCHED : 0) | (session ? GREETED : 0);
    report->command = command_number;
    report->next_pulse = next_pulse;
    report->first_outcome = outcomes_sent;
    report->trip = trip;
    report->lapses = lapses;
    report->bad_frames = frames_bad;
    uint8_t outcomes = 0;
    while (outcomes_sent != queue_next_outcome && outcomes < MOST_OUTCOMES)
        report->outcomes[outcomes++] = queue_outcomes[outcomes_sent++];
    report->count = board_count();
    report->ticks = board_ticks();
    report->command_age = host_alive ? report->ticks - command_ticks : OLDEST_AGE;
    frames_send(sizeof(Report) + outcomes * sizeof(Outcome));
    report_due = false;
}

/* The lead in counts is the belt's travel over the last SPEED_TICKS, scaled to the lead in ticks. */
static void measure_speed(uint32_t count) {
    uint32_t *oldest = past_counts + sweeps % SPEED_SWEEPS;
    int16_t travel = count - *oldest;
    *oldest = count;
    uint32_t scaled = travel > 0 ? (uint16_t)travel * ((uint32_t)lead_ticks + LATENCY_TICKS) : 0;
    lead_counts = (scaled + SPEED_TICKS / 2) / SPEED_TICKS;
}

static void step(void) {
    step_ticks += SWEEP_STEP_TICKS;
    uint8_t before = inputs;
    inputs = board_inputs();
    if (inputs != before) {
        if (before & ~inputs & PERMIT) trip_latch();
        show_ready();
        if (!may_fire()) queue_clear(CLEARED);
    }
    if (host_alive && REACHED(ticks, command_ticks + silence_ticks)) {
        host_alive = false;
        change_mode(OFF, LOST);
    }
    uint32_t count = board_count();
    if (valves_sweep()) {
        measure_speed(count);
        if (++sweeps % 2 || !half_pace) report_due = true;
    }
    valves_show();
}

void controller_start(bool after_hang) {
    hung = after_hang;
    frames_start();
    queue_start();
    for (uint8_t sweep = 0; sweep < SPEED_SWEEPS; sweep++) past_counts[sweep] = board_count();
    step_ticks = board_ticks();
}

bool controller_poll(void) {
    ticks = board_ticks();
    position = in_counts() ? board_count() + lead_counts : ticks + LATENCY_TICKS;
    queue_run(position);
    valves_show();
    if (inspected && REACHED(position, inspected_until)) {
        inspected = false;
        lapses += ready;
        show_ready();
    }

    /* Then one short job, so that the next edge is never far from a look at the clock. */
    if (REACHED(ticks, step_ticks)) {
        step();
    } else if (pulse_at) {
        continue_command();
    } else if (description_due && !frames_sending()) {
        send_description();
    } else if (report_due && !frames_sending()) {
        send_report();
    } else if (!frames_transmit() && !listen()) {
        return !in_counts() && queue_edge_near(position);
    }
    return true;
}
