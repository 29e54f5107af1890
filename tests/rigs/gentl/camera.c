#include "camera.h"

#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define ADDRESS(field) offsetof(Registers, field)
#define MOST_GAIN 10.0

double monotonic_s(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

static int open_part(const char *folder, int index, const char *part) {
    char path[4200];
    snprintf(path, sizeof path, "%s/camera%d.%s", folder, index, part);
    return open(path, O_RDWR | O_CLOEXEC);
}

static Mapping map_part(const char *folder, int index, const char *part) {
    Mapping mapping = {0};
    struct stat status;
    int file = open_part(folder, index, part);
    if (file < 0) return mapping;
    if (fstat(file, &status) == 0 && status.st_size)
        mapping = (Mapping){mmap(0, status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0), status.st_size};
    close(file);
    return mapping;
}

bool camera_load(Camera *camera, const char *folder, int index) {
    static const char *reels[REELS] = {"scene", "idle", "dark", "white"};
    if (camera->registers) return true;
    camera->registers = (Registers *)map_part(folder, index, "registers").bytes;
    if (!camera->registers) return false;
    for (int reel = 0; reel < REELS; reel++) camera->reels[reel] = map_part(folder, index, reels[reel]);
    camera->schedule = map_part(folder, index, "schedule");
    camera->name = map_part(folder, index, "serial");
    camera->lock_file = open_part(folder, index, "serial");
    return true;
}

bool camera_open(Camera *camera) {
    if (flock(camera->lock_file, LOCK_EX | LOCK_NB)) return false;
    camera->unplug_count = camera->registers->unplug_count;
    camera->registers->new_format = camera->registers->streaming = camera->streaming = 0;
    return true;
}

void camera_close(Camera *camera) { flock(camera->lock_file, LOCK_UN); }

/* Plugging it in again does not mend a connection. */
bool camera_lost(const Camera *camera) { return camera->unplug_count != camera->registers->unplug_count; }

static bool spend(volatile int64_t *frames) {
    int64_t left = *frames;
    if (left > 0) __sync_bool_compare_and_swap(frames, left, left - 1);
    return left > 0;
}

static int64_t floor_mod(int64_t value, int64_t modulus) { return (value % modulus + modulus) % modulus; }

static int64_t lines_per_frame(const Camera *camera) {
    return camera->registers->line_scan ? camera->registers->Height : 1;
}

static bool follows_schedule(const Camera *camera) {
    volatile Registers *registers = camera->registers;
    return registers->TriggerMode[registers->line_scan ? LINE_START : FRAME_START] && camera->schedule.size;
}

/* The middle of a line's exposure, or of an area frame's. */
static double exposed_s(const Camera *camera, int64_t line) {
    volatile Registers *registers = camera->registers;
    if (registers->line_scan && registers->TriggerMode[FRAME_START]) return INFINITY;
    if (!follows_schedule(camera)) return registers->origin_s + line / registers->rate_hz;
    if ((size_t)line >= camera->schedule.size / sizeof(double)) return INFINITY;
    return registers->origin_s + ((const double *)camera->schedule.bytes)[line];
}

static double arrival_s(const Camera *camera, int64_t frame) {
    volatile Registers *registers = camera->registers;
    double chance = (((uint64_t)frame * 0x9E3779B97F4A7C15u) >> 40) / (double)(1 << 24);
    return exposed_s(camera, (frame + 1) * lines_per_frame(camera) - 1) + registers->ExposureTime / 2e6 +
           registers->delivery_s + registers->jitter_s * chance * chance;
}

static uint64_t ticks_at(const Camera *camera, double time_s) {
    volatile Registers *registers = camera->registers;
    double device_s = time_s * (1 + registers->clock_ppm * 1e-6) + registers->clock_offset_s;
    uint64_t ticks = (uint64_t)(device_s * registers->GevTimestampTickFrequency);
    return registers->ticks_wrap ? ticks % registers->ticks_wrap : ticks;
}

static size_t rows_sent(const Camera *camera) {
    volatile Registers *registers = camera->registers;
    if (!registers->MROI_Enable) return registers->Height;
    size_t rows = 0;
    for (int region = 0; region < MOST_REGIONS && registers->MROI_H[region]; region++) rows += registers->MROI_H[region];
    return rows;
}

static size_t stored_row(const Camera *camera, size_t row) {
    volatile Registers *registers = camera->registers;
    for (int region = 0; registers->MROI_Enable && region < MOST_REGIONS; region++) {
        if (row < (size_t)registers->MROI_H[region]) return registers->MROI_Y[region] - registers->OffsetY + row;
        row -= registers->MROI_H[region];
    }
    return row;
}

static size_t planes_of(int64_t format) { return (format & 0xFFFF) >= 0x21 && (format & 0xFFFF) <= 0x24 ? 3 : 1; }

static size_t row_bytes_of(size_t width, int64_t format) { return width * (format >> 16 & 255) / 8 / planes_of(format); }

void camera_before_read(Camera *camera) {
    volatile Registers *registers = camera->registers;
    size_t stride = row_bytes_of(registers->Width, registers->PixelFormat) + registers->padding_bytes;
    registers->PayloadSize = stride * rows_sent(camera) * planes_of(registers->PixelFormat) + registers->extra_bytes +
                             sizeof(uint64_t);
}

static void start_streaming(Camera *camera) {
    volatile Registers *registers = camera->registers;
    double now_s = monotonic_s();
    int64_t lines = lines_per_frame(camera);
    camera->next = follows_schedule(camera) ? 0 : floor((now_s - registers->origin_s) * registers->rate_hz / lines);
    while (exposed_s(camera, camera->next * lines) - registers->ExposureTime / 2e6 < now_s) camera->next++;
    registers->first_frame = camera->next;
    registers->overruns = 0;
    registers->streaming = camera->streaming = true;
}

void camera_after_write(Camera *camera, size_t address) {
    volatile Registers *registers = camera->registers;
    switch (address) {
    case ADDRESS(AcquisitionStart): start_streaming(camera); break;
    case ADDRESS(AcquisitionStop): registers->streaming = camera->streaming = false; break;
    case ADDRESS(BinningHorizontal): registers->Width = registers->sensor_width / registers->BinningHorizontal; break;
    case ADDRESS(BinningVertical): registers->Height = registers->sensor_height / registers->BinningVertical; break;
    case ADDRESS(DeviceLinkThroughputLimit):
        registers->fastest_hz = registers->DeviceLinkThroughputLimit / (registers->stored_rows * registers->stored_row_bytes);
        break;
    case ADDRESS(Gain): registers->Gain = fmin(registers->Gain, MOST_GAIN); break;
    case ADDRESS(MotorShutter_PulseFwd): registers->shutter_closed = true; break;
    case ADDRESS(MotorShutter_PulseRev): registers->shutter_closed = false; break;
    case ADDRESS(TimestampLatch):
        registers->TimestampLatchValue = ticks_at(camera, monotonic_s() + registers->latch_offset_s);
        break;
    }
}

static size_t pictures_on(const Camera *camera, int reel) {
    return camera->reels[reel].size / (camera->registers->stored_rows * camera->registers->stored_row_bytes);
}

static int reel_for(const Camera *camera, int64_t frame) {
    volatile Registers *registers = camera->registers;
    bool in_scene = registers->loop || (frame >= 0 && (size_t)frame < pictures_on(camera, SCENE));
    int reel = registers->shutter_closed ? DARK : registers->reel ? registers->reel : in_scene ? SCENE : IDLE;
    return pictures_on(camera, reel) ? reel : SCENE;
}

static void expose(Camera *camera, Buffer *buffer, int64_t frame) {
    volatile Registers *registers = camera->registers;
    uint64_t id = registers->first_id + frame - registers->first_frame;
    bool reformatted = registers->new_format;
    buffer->id = registers->ids_wrap ? (id - 1) % 65535 + 1 : id;
    buffer->ticks = ticks_at(camera, exposed_s(camera, frame * lines_per_frame(camera)) - registers->ExposureTime / 2e6);
    buffer->width = reformatted ? registers->new_width : registers->Width;
    buffer->height = reformatted ? (size_t)registers->new_height : rows_sent(camera);
    buffer->format = reformatted ? registers->new_format : registers->PixelFormat;
    buffer->padding = registers->padding_bytes;
    size_t image = (row_bytes_of(buffer->width, buffer->format) + buffer->padding) * buffer->height * planes_of(buffer->format);
    buffer->filled = spend(&registers->truncated) ? image / 2 : image + registers->extra_bytes;
    buffer->incomplete = spend(&registers->incomplete) || buffer->filled + sizeof(uint64_t) > buffer->size;
    buffer->blank = spend(&registers->blank);
    buffer->black = spend(&registers->black);
    buffer->scrambled = spend(&registers->scrambled);
    if (!spend(&registers->frozen)) camera->picture = frame;
    buffer->picture = camera->picture;
    buffer->reel = reel_for(camera, camera->picture);
}

void camera_catch_up(Camera *camera) {
    if (camera_lost(camera)) camera->streaming = false;
    for (double now_s = monotonic_s(); camera->streaming && arrival_s(camera, camera->next) <= now_s; camera->next++) {
        if (spend(&camera->registers->drop)) continue;
        if (!queue_length(&camera->empty)) {
            camera->registers->overruns++;
            continue;
        }
        Buffer *buffer = queue_take(&camera->empty);
        expose(camera, buffer, camera->next);
        queue_put(&camera->filled, buffer);
    }
}

static void scramble(uint8_t *bytes, size_t count, uint64_t state) {
    for (size_t index = 0; index < count; index++) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        bytes[index] ^= state >> 56;
    }
}

static void paint(const Camera *camera, Buffer *buffer) {
    volatile Registers *registers = camera->registers;
    size_t stored_rows = registers->stored_rows, stored_bytes = registers->stored_row_bytes;
    size_t rows = buffer->height * planes_of(buffer->format), row_bytes = row_bytes_of(buffer->width, buffer->format);
    size_t stride = row_bytes + buffer->padding, copied = row_bytes < stored_bytes ? row_bytes : stored_bytes;
    size_t index = floor_mod(buffer->picture, pictures_on(camera, buffer->reel));
    const uint8_t *picture = camera->reels[buffer->reel].bytes + index * stored_rows * stored_bytes;
    for (size_t row = 0; row < rows && row * stride + stride <= buffer->filled; row++) {
        uint8_t *target = buffer->memory + row * stride;
        memcpy(target, picture + stored_row(camera, row) % stored_rows * stored_bytes, copied);
        memset(target + row_bytes, 0xEE, buffer->padding);
        if (buffer->black || (buffer->blank && row >= rows * 3 / 4)) memset(target, 0, row_bytes);
        if (registers->EnStatusLine && row == rows - 1) memset(target, 1, row_bytes);
    }
    if (buffer->scrambled) scramble(buffer->memory, buffer->filled, buffer->ticks);
    memcpy(buffer->memory + buffer->filled, &buffer->ticks, sizeof buffer->ticks); /* the timestamp's chunk */
}

Buffer *camera_wait(Camera *camera, double timeout_s) {
    double end_s = monotonic_s() + timeout_s;
    for (camera_catch_up(camera); !queue_length(&camera->filled); camera_catch_up(camera)) {
        if (monotonic_s() >= end_s) return NULL;
        double wake_s = camera->streaming ? fmin(end_s, arrival_s(camera, camera->next)) : end_s;
        struct timespec wake = {(time_t)wake_s, (long)(fmod(wake_s, 1) * 1e9)};
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &wake, NULL);
    }
    Buffer *buffer = queue_take(&camera->filled);
    if (!buffer->incomplete) paint(camera, buffer);
    return buffer;
}
