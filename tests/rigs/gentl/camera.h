/* A camera that plays frames from files in real time. It has no thread: it catches up whenever it is asked something.
 * Its registers are a shared file, so another process can read what the driver set and switch faults. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MOST_CAMERAS = 4, MOST_REGIONS = 8, MOST_BUFFERS = 8192 };
enum { SCENE, IDLE, DARK, WHITE, REELS };
enum { FRAME_START, LINE_START };

/* The wrapper reads this definition, so it holds only plain fields, one to a line. Capitals are GenICam features. */
typedef struct {
    int64_t Width;
    int64_t Height;
    int64_t OffsetY;
    int64_t PixelFormat;
    int64_t PayloadSize;
    int64_t BinningHorizontal;
    int64_t BinningVertical;
    int64_t AcquisitionMode;
    int64_t AcquisitionStart;
    int64_t AcquisitionStop;
    double AcquisitionFrameRate;
    double AcquisitionLineRate;
    int64_t EnAcquisitionFrameRate;
    double ExposureTime;
    int64_t ExposureAuto;
    double DeviceLinkThroughputLimit;
    double Gain;
    double DeviceTemperature;
    int64_t TriggerSelector;
    int64_t TriggerMode[2];
    int64_t TriggerSource[2];
    int64_t TriggerActivation[2];
    int64_t Counter1_Value;
    int64_t GevTimestampTickFrequency;
    int64_t TimestampLatch;
    int64_t TimestampLatchValue;
    int64_t ChunkModeActive;
    int64_t ChunkSelector;
    int64_t ChunkEnable;
    int64_t EnStatusLine;
    int64_t MROI_Enable;
    int64_t MROI_Index;
    int64_t MROI_Y[8];
    int64_t MROI_H[8];
    int64_t MotorShutter_PulseFwd;
    int64_t MotorShutter_PulseRev;

    int64_t sensor_width;
    int64_t sensor_height;
    int64_t stored_rows;
    int64_t stored_row_bytes;
    int64_t line_scan;
    int64_t loop;
    double origin_s;      /* CLOCK_MONOTONIC at the middle of frame 0's first exposure */
    double rate_hz;       /* true to the host's clock, whatever the driver sets */
    double fastest_hz;
    double delivery_s;
    double jitter_s;
    double clock_ppm;
    double clock_offset_s;
    double latch_offset_s;
    int64_t ticks_wrap;
    int64_t first_id;
    int64_t ids_wrap;     /* from 65535 to 1 */
    int64_t refused_questions; /* a bit for each BUFFER_INFO_CMD */
    int64_t no_tick_frequency;
    int64_t padding_bytes;
    int64_t extra_bytes;  /* after the image */
    int64_t reel;         /* shown in place of the scene, unless 0 */
    int64_t shutter_closed;
    int64_t unplugged;
    int64_t unplug_count;
    int64_t locks_on_close;
    int64_t unreadable_address;
    int64_t new_width;
    int64_t new_height;
    int64_t new_format;   /* unless 0, frames come in the new size and format until the camera is opened again */
    int64_t streaming;
    int64_t buffers;
    int64_t first_frame;  /* of this acquisition */
    int64_t overruns;

    /* For how many more frames each fault lasts. */
    int64_t drop;
    int64_t incomplete;
    int64_t truncated;
    int64_t blank;
    int64_t black;
    int64_t frozen;
    int64_t scrambled;
} Registers;

typedef struct {
    uint8_t *memory;
    size_t size, filled, width, height, padding;
    void *owner;
    int64_t picture, format;
    uint64_t id, ticks;
    int reel;
    bool incomplete, blank, black, scrambled;
} Buffer;

typedef struct {
    Buffer *slots[MOST_BUFFERS];
    size_t taken, put;
} Queue;

typedef struct {
    const uint8_t *bytes;
    size_t size;
} Mapping;

typedef struct {
    volatile Registers *registers;
    Mapping reels[REELS], schedule, name;
    int lock_file;
    int64_t unplug_count, next, picture;
    bool streaming;
    Queue empty, filled;
} Camera;

double monotonic_s(void);
bool camera_load(Camera *camera, const char *folder, int index);
bool camera_open(Camera *camera);
void camera_close(Camera *camera);
bool camera_lost(const Camera *camera);
void camera_before_read(Camera *camera);
void camera_after_write(Camera *camera, size_t address);
void camera_catch_up(Camera *camera);
Buffer *camera_wait(Camera *camera, double timeout_s);

static inline size_t queue_length(const Queue *queue) { return queue->put - queue->taken; }
static inline void queue_put(Queue *queue, Buffer *buffer) { queue->slots[queue->put++ % MOST_BUFFERS] = buffer; }
static inline Buffer *queue_take(Queue *queue) { return queue->slots[queue->taken++ % MOST_BUFFERS]; }
