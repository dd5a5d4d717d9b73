# Builds the libFuzzer targets into $(BUILD). scripts/fuzz runs them.
TOP := $(abspath ../..)
BUILD ?= $(TOP)/build/fuzz

TARGETS := $(notdir $(wildcard seeds/*))
SHARED := $(patsubst $(TOP)/%.c,$(BUILD)/%.o,$(wildcard $(TOP)/src/format/*.c $(TOP)/src/format/*/*.c) \
	$(TOP)/tests/unit/support.c $(TOP)/tests/fuzz/fuzz.c)
SANITIZE = -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
FLAGS = -std=gnu99 -O1 -g $(SANITIZE) -Wall -Werror -I$(TOP)/src -D_GNU_SOURCE -DARENA_BLOCK_SIZE=0 -MMD -MP

.PHONY: all
.SECONDARY:
all: $(TARGETS:%=$(BUILD)/bin/%)

$(BUILD)/bin/%: $(BUILD)/tests/fuzz/%.o $(SHARED)
	@mkdir -p $(@D)
	clang $(SANITIZE) $^ -lm -lz -o $@

$(BUILD)/%.o: $(TOP)/%.c
	@mkdir -p $(@D)
	clang $(FLAGS) -c $< -o $@

-include $(SHARED:.o=.d) $(TARGETS:%=$(BUILD)/tests/fuzz/%.d)
