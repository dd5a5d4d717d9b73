EXTENSION = kafka_fdw
MODULE_big = kafka_fdw
DATA_built = kafka_fdw--$(EXTVERSION).sql kafka_fdw--1.0.0--$(EXTVERSION).sql

# "make -f /path/to/Makefile" builds in the current folder.
TOP := $(patsubst %/,%,$(dir $(abspath $(firstword $(MAKEFILE_LIST)))))
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" $(TOP)/kafka_fdw.control)
OBJS := $(patsubst $(TOP)/%.c,%.o,$(sort $(wildcard $(addprefix $(TOP)/src/,*.c */*.c */*/*.c))))

PG_CONFIG ?= pg_config

# The prefix of a librdkafka to use in place of the system's.
ifdef RDKAFKA
RDKAFKA_CPPFLAGS = -I$(RDKAFKA)/include
RDKAFKA_RPATH ?= $(RDKAFKA)/lib
RDKAFKA_LDFLAGS = -L$(RDKAFKA)/lib -Wl,-rpath,$(RDKAFKA_RPATH)
endif

# Greenplum's segments answer in libpq's types, whose header is not among the server's.
PG_CPPFLAGS = -I$(TOP)/src $(RDKAFKA_CPPFLAGS) -idirafter $(includedir) -DKAFKA_FDW_VERSION='"$(EXTVERSION)"'
SHLIB_LINK = $(RDKAFKA_LDFLAGS) -lrdkafka -lcurl -lz -lgssapi_krb5 -lkrb5 -pthread \
	-Wl,--version-script=$(TOP)/src/exports.map
EXTRA_CLEAN = $(OBJS:.o=.d)

# These goals install what they need, so they must start without PGXS.
SCRIPT_GOALS = demo test bench chaos soak sanitize fuzz lint
PACKAGE_GOALS = dist deb rpm

ifeq ($(filter $(SCRIPT_GOALS) $(PACKAGE_GOALS),$(MAKECMDGOALS)),)
# The JIT has nothing to inline from a wrapper, and its bitcode would need clang.
override with_llvm = no
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)
override CFLAGS += -std=gnu99 -MMD -MP -fno-semantic-interposition
-include $(OBJS:.o=.d)
include $(TOP)/worker/rules.mk
include $(TOP)/sql/rules.mk

# PGXS's VPATH would also find objects that were built in the tree for another server.
ifneq ($(TOP),$(CURDIR))
VPATH =
vpath %.c $(TOP)
vpath %.control $(TOP)
$(shell mkdir -p $(sort $(dir $(OBJS))))
endif
endif

.PHONY: $(SCRIPT_GOALS) $(PACKAGE_GOALS)
$(SCRIPT_GOALS):
	@$(TOP)/scripts/$@
$(PACKAGE_GOALS):
	@$(TOP)/scripts/package $@
