# Runs the unit tests of src/format and of ranges under AddressSanitizer and UBSan: first as
# built for a processor with no vector instructions, then as built for this one.
TOP := $(abspath ../..)
BUILD ?= $(or $(TMPDIR),/tmp)/kafka_fdw-unit-$(shell id -u)-$(firstword $(shell echo $(TOP) | cksum))

SOURCES := $(patsubst $(TOP)/%,%,$(wildcard $(TOP)/src/format/*.c $(TOP)/src/format/*/*.c \
	$(TOP)/src/position/range.c $(TOP)/tests/unit/*.c))
SANITIZE = -fsanitize=address,undefined -fno-sanitize-recover=all
FLAGS = -std=gnu99 -O1 -g $(SANITIZE) -Wall -Wextra -Werror -I$(TOP)/src -MMD -MP

.PHONY: test clean
test: $(BUILD)/portable/unit $(BUILD)/native/unit
	@$(BUILD)/portable/unit
	@$(BUILD)/native/unit

define flavour
$(BUILD)/$(1)/unit: $(SOURCES:%.c=$(BUILD)/$(1)/%.o)
	@$$(CC) $(SANITIZE) $$^ -lm -lz -o $$@

$(BUILD)/$(1)/%.o: $(TOP)/%.c
	@mkdir -p $$(@D)
	@$$(CC) $(FLAGS) $(2) -c $$< -o $$@

-include $(SOURCES:%.c=$(BUILD)/$(1)/%.d)
endef
$(eval $(call flavour,portable,-DNO_SIMD))
$(eval $(call flavour,native,))

clean:
	rm -rf $(BUILD)

MAKEFLAGS += -j2
