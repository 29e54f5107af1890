/* The GenTL interface to the cameras whose files lie beside this library. It opens no socket. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "camera.h"

typedef int32_t Status;
enum { OK = 0, NOT_IMPLEMENTED = -1003, IN_USE = -1004, ACCESS_DENIED = -1005, INVALID_ID = -1007, IO = -1010,
       TIMEOUT = -1011, NOT_AVAILABLE = -1014, INVALID_ADDRESS = -1015, TOO_SMALL = -1016 };
enum { TYPE_STRING = 1, TYPE_INT32 = 5, TYPE_UINT32 = 6, TYPE_UINT64 = 8, TYPE_POINTER = 10, TYPE_BOOL = 11, TYPE_SIZE = 12 };
enum { EVENT_NEW_BUFFER = 1, DISCARD_ALL = 4, TIMESTAMP_CHUNK = 0x7157 };

/* Every handle points to one of these. Only a remote port has registers. */
typedef struct {
    Camera *camera;
    bool remote;
} Module;

static Camera cameras[MOST_CAMERAS];
static Module shared_module, local_modules[MOST_CAMERAS], remote_ports[MOST_CAMERAS];
static Camera *attached[MOST_CAMERAS];
static uint32_t attached_count;
static char folder[4096];
static bool initialised;

#define QUESTION int32_t question, int32_t *type, void *answer, size_t *size
#define VALUE(code, kind, value) reply(type, answer, size, code, &(kind){value}, sizeof(kind))
#define TEXT(value) reply(type, answer, size, TYPE_STRING, value, strlen(value) + 1)
#define SIZE(value) VALUE(TYPE_SIZE, size_t, value)
#define UINT64(value) VALUE(TYPE_UINT64, uint64_t, value)
#define FLAG(value) VALUE(TYPE_BOOL, uint8_t, value)

static Status reply(int32_t *type, void *answer, size_t *size, int32_t code, const void *value, size_t bytes) {
    if (type) *type = code;
    if (answer && *size < bytes) return TOO_SMALL;
    if (answer) memcpy(answer, value, bytes);
    *size = bytes;
    return OK;
}

static Status name(const char *text, char *answer, size_t *size) { return reply(NULL, answer, size, 0, text, strlen(text) + 1); }
static Status one(uint32_t *count) { return *count = 1, OK; }
static Status give(Module **handle, Module *module) { return *handle = module, OK; }
static const char *serial_of(const Camera *camera) { return (const char *)camera->name.bytes; }

static Camera *camera_named(const char *id) {
    for (uint32_t index = 0; index < attached_count; index++)
        if (!strcmp(serial_of(attached[index]), id)) return attached[index];
    return NULL;
}

static void lock_up_if_told(const Camera *camera) {
    while (camera->registers->locks_on_close) sleep(1);
}

/* The library, its one system and its one interface */

Status GCInitLib(void) {
    Dl_info library;
    char path[sizeof folder];
    if (initialised) return IN_USE;
    dladdr(&initialised, &library);
    snprintf(path, sizeof path, "%s", library.dli_fname);
    snprintf(folder, sizeof folder, "%s", dirname(path));
    initialised = true;
    return OK;
}

Status GCCloseLib(void) { return initialised = false, OK; }
Status GCGetLastError(Status *status, char *answer, size_t *size) { return *status = OK, name("test producer", answer, size); }

Status GCGetInfo(QUESTION) {
    enum { TRANSPORT = 4, ENCODING = 8, MAJOR_VERSION, MINOR_VERSION };
    switch (question) {
    case TRANSPORT: return TEXT("Custom");
    case ENCODING: return VALUE(TYPE_INT32, int32_t, 0);
    case MAJOR_VERSION: return VALUE(TYPE_UINT32, uint32_t, 1);
    case MINOR_VERSION: return VALUE(TYPE_UINT32, uint32_t, 5);
    default: return TEXT("Playback");
    }
}

Status TLOpen(Module **system) { return give(system, &shared_module); }
Status TLClose(Module *system) { return OK; }
Status TLGetInfo(Module *system, QUESTION) { return GCGetInfo(question, type, answer, size); }
Status TLUpdateInterfaceList(Module *system, uint8_t *changed, uint64_t timeout_ms) { return changed ? (*changed = 1, OK) : OK; }
Status TLGetNumInterfaces(Module *system, uint32_t *count) { return one(count); }
Status TLGetInterfaceID(Module *system, uint32_t index, char *answer, size_t *size) { return name("Custom", answer, size); }
Status TLGetInterfaceInfo(Module *system, const char *id, QUESTION) { return TEXT("Custom"); }
Status TLOpenInterface(Module *system, const char *id, Module **interface) { return give(interface, &shared_module); }
Status IFClose(Module *interface) { return OK; }
Status IFGetInfo(Module *interface, QUESTION) { return TEXT("Custom"); }

Status IFUpdateDeviceList(Module *interface, uint8_t *changed, uint64_t timeout_ms) {
    attached_count = 0;
    for (int index = 0; index < MOST_CAMERAS; index++)
        if (camera_load(&cameras[index], folder, index) && !cameras[index].registers->unplugged)
            attached[attached_count++] = &cameras[index];
    if (changed) *changed = 1;
    return OK;
}

/* Devices */

static Status describe(const Camera *camera, QUESTION) {
    enum { VENDOR = 1, MODEL, TRANSPORT, ACCESS = 5, VERSION = 8, TICK_FREQUENCY };
    if (!camera) return INVALID_ID;
    switch (question) {
    case VENDOR: return TEXT("inline");
    case MODEL: return TEXT("Playback");
    case TRANSPORT: return TEXT("Custom");
    case ACCESS: return VALUE(TYPE_INT32, int32_t, 1);
    case VERSION: return TEXT("1");
    case TICK_FREQUENCY:
        return camera->registers->no_tick_frequency ? NOT_AVAILABLE : UINT64(camera->registers->GevTimestampTickFrequency);
    default: return TEXT(serial_of(camera));
    }
}

Status IFGetNumDevices(Module *interface, uint32_t *count) { return *count = attached_count, OK; }
Status IFGetDeviceID(Module *interface, uint32_t index, char *answer, size_t *size) { return name(serial_of(attached[index]), answer, size); }
Status IFGetDeviceInfo(Module *interface, const char *id, QUESTION) { return describe(camera_named(id), question, type, answer, size); }

Status IFOpenDevice(Module *interface, const char *id, int32_t access, Module **device) {
    Camera *camera = camera_named(id);
    if (!camera) return INVALID_ID;
    if (!camera_open(camera)) return ACCESS_DENIED;
    local_modules[camera - cameras] = (Module){camera, false};
    remote_ports[camera - cameras] = (Module){camera, true};
    return give(device, &local_modules[camera - cameras]);
}

Status DevClose(Module *device) { return lock_up_if_told(device->camera), camera_close(device->camera), OK; }
Status DevGetInfo(Module *device, QUESTION) { return describe(device->camera, question, type, answer, size); }
Status DevGetPort(Module *device, Module **port) { return give(port, &remote_ports[device->camera - cameras]); }
Status DevGetNumDataStreams(Module *device, uint32_t *count) { return one(count); }
Status DevGetDataStreamID(Module *device, uint32_t index, char *answer, size_t *size) { return name("stream", answer, size); }
Status DevOpenDataStream(Module *device, const char *id, Module **stream) { return give(stream, device); }

/* Ports */

Status GCGetPortInfo(Module *port, QUESTION) {
    enum { LITTLE_ENDIAN_PORT = 5, BIG_ENDIAN_PORT, READABLE, WRITABLE, UNAVAILABLE, UNIMPLEMENTED };
    if (question < LITTLE_ENDIAN_PORT || question > UNIMPLEMENTED) return TEXT("Device");
    return FLAG(question == LITTLE_ENDIAN_PORT || question == READABLE || question == WRITABLE);
}

Status GCGetNumPortURLs(Module *port, uint32_t *count) { return one(count); }

Status GCGetPortURLInfo(Module *port, uint32_t index, QUESTION) {
    char url[sizeof folder + 32];
    if (port->remote)
        snprintf(url, sizeof url, "file://%s/camera%d.xml", folder, (int)(port->camera - cameras));
    else
        snprintf(url, sizeof url, "file://%s/module.xml", folder);
    return question == 0 ? TEXT(url) : NOT_IMPLEMENTED;
}

static Status reachable(const Module *port, uint64_t address, size_t size) {
    if (!port->remote || address + size > sizeof(Registers)) return INVALID_ADDRESS;
    return camera_lost(port->camera) ? IO : OK;
}

Status GCReadPort(Module *port, uint64_t address, void *bytes, size_t *size) {
    Status status = reachable(port, address, *size);
    if (status) return status;
    if ((int64_t)address == port->camera->registers->unreadable_address) return ACCESS_DENIED;
    camera_before_read(port->camera);
    memcpy(bytes, (uint8_t *)port->camera->registers + address, *size);
    return OK;
}

Status GCWritePort(Module *port, uint64_t address, const void *bytes, size_t *size) {
    Status status = reachable(port, address, *size);
    if (status) return status;
    memcpy((uint8_t *)port->camera->registers + address, bytes, *size);
    camera_after_write(port->camera, address);
    return OK;
}

/* Events */

Status GCRegisterEvent(Module *stream, int32_t id, Module **event) { return id == EVENT_NEW_BUFFER ? give(event, stream) : NOT_IMPLEMENTED; }
Status GCUnregisterEvent(Module *stream, int32_t id) { return OK; }
Status EventFlush(Module *event) { return event->camera->filled.taken = event->camera->filled.put, OK; }

Status EventGetInfo(Module *event, QUESTION) {
    enum { KIND, WAITING, FIRED };
    switch (question) {
    case KIND: return VALUE(TYPE_INT32, int32_t, EVENT_NEW_BUFFER);
    case WAITING: return SIZE(queue_length(&event->camera->filled));
    case FIRED: return UINT64(event->camera->filled.put);
    default: return SIZE(2 * sizeof(void *));
    }
}

Status EventGetData(Module *event, void *answer, size_t *size, uint64_t timeout_ms) {
    Buffer *buffer = camera_wait(event->camera, timeout_ms / 1e3);
    return buffer ? reply(NULL, answer, size, 0, (void *[]){buffer, buffer->owner}, 2 * sizeof(void *)) : TIMEOUT;
}

/* Streams and buffers */

Status DSClose(Module *stream) { return OK; }
Status DSStartAcquisition(Module *stream, int32_t flags, uint64_t frames) { return OK; }
Status DSStopAcquisition(Module *stream, int32_t flags) { return lock_up_if_told(stream->camera), stream->camera->streaming = false, OK; }

Status DSGetInfo(Module *stream, QUESTION) {
    enum { ID, UNDERRUNS = 2, QUEUED = 4, WAITING, GRABBING = 8, DEFINES_PAYLOAD_SIZE, TRANSPORT, FEWEST_BUFFERS = 12, ALIGNMENT };
    Camera *camera = stream->camera;
    camera_catch_up(camera);
    switch (question) {
    case ID: return TEXT("stream");
    case UNDERRUNS: return UINT64(camera->registers->overruns);
    case QUEUED: return SIZE(queue_length(&camera->empty));
    case WAITING: return SIZE(queue_length(&camera->filled));
    case GRABBING: return FLAG(camera->streaming);
    case DEFINES_PAYLOAD_SIZE: return FLAG(false);
    case TRANSPORT: return TEXT("Custom");
    case FEWEST_BUFFERS: case ALIGNMENT: return SIZE(1);
    default: return NOT_IMPLEMENTED;
    }
}

Status DSAnnounceBuffer(Module *stream, void *memory, size_t size, void *owner, Buffer **buffer) {
    *buffer = malloc(sizeof(Buffer));
    **buffer = (Buffer){.memory = memory, .size = size, .owner = owner};
    stream->camera->registers->buffers++;
    return OK;
}

Status DSRevokeBuffer(Module *stream, Buffer *buffer, void **memory, void **owner) {
    if (memory) *memory = buffer->memory;
    if (owner) *owner = buffer->owner;
    free(buffer);
    stream->camera->registers->buffers--;
    return OK;
}

/* A buffer that is given back is spoilt at once, as the next frame would spoil it. */
Status DSQueueBuffer(Module *stream, Buffer *buffer) {
    camera_catch_up(stream->camera);
    memset(buffer->memory, 0xDD, buffer->size < 64 ? buffer->size : 64);
    buffer->id = buffer->ticks = 0;
    queue_put(&stream->camera->empty, buffer);
    return OK;
}

Status DSFlushQueue(Module *stream, int32_t operation) {
    if (operation == DISCARD_ALL) stream->camera->empty.taken = stream->camera->empty.put;
    return EventFlush(stream);
}

Status DSGetBufferInfo(Module *stream, Buffer *buffer, QUESTION) {
    enum { BASE, BYTES, OWNER, TIMESTAMP, INCOMPLETE = 7, TRANSPORT, FILLED, WIDTH, HEIGHT, X_OFFSET, Y_OFFSET, X_PADDING,
           Y_PADDING, FRAME_ID, IMAGE_OFFSET = 18, PAYLOAD_TYPE, FORMAT, FORMAT_NAMESPACE, DELIVERED_HEIGHT,
           TIMESTAMP_NS = 28, HAS_CHUNKS = 30 };
    volatile Registers *registers = stream->camera->registers;
    if (question < 63 && registers->refused_questions >> question & 1) return NOT_AVAILABLE;
    switch (question) {
    case BASE: return VALUE(TYPE_POINTER, void *, buffer->memory);
    case BYTES: return SIZE(buffer->size);
    case OWNER: return VALUE(TYPE_POINTER, void *, buffer->owner);
    case TIMESTAMP: return UINT64(buffer->ticks);
    case TIMESTAMP_NS: return UINT64(buffer->ticks ? (__int128)buffer->ticks * 1000000000 / registers->GevTimestampTickFrequency : 0);
    case INCOMPLETE: return FLAG(buffer->incomplete);
    case TRANSPORT: return TEXT("Custom");
    case FILLED: return SIZE(buffer->filled);
    case WIDTH: return SIZE(buffer->width);
    case HEIGHT: case DELIVERED_HEIGHT: return SIZE(buffer->height);
    case X_PADDING: return SIZE(buffer->padding);
    case X_OFFSET: case Y_OFFSET: case Y_PADDING: case IMAGE_OFFSET: return SIZE(0);
    case FRAME_ID: return UINT64(buffer->id);
    case PAYLOAD_TYPE: return SIZE(1);
    case FORMAT: return UINT64(buffer->format);
    case FORMAT_NAMESPACE: return UINT64(4);
    case HAS_CHUNKS: return FLAG(registers->ChunkModeActive && registers->ChunkEnable);
    default: return NOT_AVAILABLE;
    }
}

Status DSGetBufferChunkData(Module *stream, Buffer *buffer, uint64_t *id_offset_length, size_t *count) {
    if (id_offset_length) memcpy(id_offset_length, (uint64_t[]){TIMESTAMP_CHUNK, buffer->filled, 8}, 24);
    return *count = 1, OK;
}

#define UNUSED(function) Status function(void) { return NOT_IMPLEMENTED; }
UNUSED(GCGetPortURL) UNUSED(GCReadPortStacked) UNUSED(GCWritePortStacked) UNUSED(EventGetDataInfo) UNUSED(EventKill)
UNUSED(IFGetParentTL) UNUSED(DevGetParentIF) UNUSED(DSGetParentDev) UNUSED(DSAllocAndAnnounceBuffer)
UNUSED(DSGetBufferID) UNUSED(DSGetNumBufferParts) UNUSED(DSGetBufferPartInfo) UNUSED(DSAnnounceCompositeBuffer)
UNUSED(DSGetNumFlows) UNUSED(DSGetFlowInfo) UNUSED(DSGetNumBufferSegments) UNUSED(DSGetBufferSegmentInfo)
