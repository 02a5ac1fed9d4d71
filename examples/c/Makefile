# For Arm: make TARGET=aarch64 CC=aarch64-linux-gnu-gcc
TARGET ?= native
ALIQUOT ?= aliquot
BUILD ?= build
CFLAGS ?= -std=c99 -O2 -Wall -Wextra -Werror

$(BUILD)/prepare: main.c $(BUILD)/preprocess.o
	$(CC) $(CFLAGS) -I$(BUILD) $^ -o $@ -pthread -lm

$(BUILD)/preprocess.o: preprocessor_config.json
	$(ALIQUOT) export $< $(BUILD)/preprocess --target $(TARGET)
