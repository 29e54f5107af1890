# Needs avr-gcc and avr-libc, and avrdude to flash.
BAUD ?= 500000
BUILD ?= build
PROGRAMMER ?= usbasp

SOURCES = $(wildcard core/*.c) avr/board.c
CFLAGS = -mmcu=atmega2560 -DF_CPU=16000000UL -DBAUD=$(BAUD)UL -std=gnu11 -O2 -flto -Wall -Wextra -Werror

# Always built afresh: it takes a second, and BAUD may have changed.
.PHONY: firmware flash
firmware:
	mkdir -p $(BUILD)
	avr-gcc $(CFLAGS) -o $(BUILD)/valves.elf $(SOURCES)
	avr-objcopy -O ihex -R .eeprom $(BUILD)/valves.elf $(BUILD)/valves.hex
	avr-size $(BUILD)/valves.elf

# Fuses: 16 MHz crystal, no boot loader, watchdog always on, brown-out at 4.3 V.
flash: firmware
	avrdude -p m2560 -c $(PROGRAMMER) -U flash:w:$(BUILD)/valves.hex -U lfuse:w:0xff:m -U hfuse:w:0xc9:m -U efuse:w:0xfc:m
