# Builds and installs the connector worker, where its libraries are at hand.

WORKER = kafka-fdw-connect
WORKER_SOURCES := $(sort $(wildcard $(TOP)/worker/*.c))
WORKER_CPPFLAGS = -D_GNU_SOURCE -I$(includedir) -DKAFKA_FDW_VERSION='"$(EXTVERSION)"'
WORKER_LIBS = -L$(libdir) -Wl,-rpath,$(libdir) -lpq -lmicrohttpd -ljansson -pthread
WORKER_IS_POSSIBLE := $(shell $(CC) $(WORKER_CPPFLAGS) -E -include libpq-fe.h \
	-include microhttpd.h -include jansson.h -x c /dev/null >/dev/null 2>&1 && echo yes)

.PHONY: install-worker uninstall-worker clean-worker no-worker

ifeq ($(WORKER_IS_POSSIBLE),yes)
all: $(WORKER)
install: install-worker
else
all: no-worker
endif
uninstall: uninstall-worker
clean: clean-worker

$(WORKER): $(WORKER_SOURCES) $(wildcard $(TOP)/worker/*.h) $(TOP)/src/connector/jdbc_secrets.h
	$(CC) $(filter-out -MMD -MP,$(CFLAGS)) $(WORKER_CPPFLAGS) $(WORKER_SOURCES) $(WORKER_LIBS) -o $@

install-worker: $(WORKER)
	$(MKDIR_P) '$(DESTDIR)$(bindir)' '$(DESTDIR)$(datadir)/kafka_fdw'
	$(INSTALL_PROGRAM) $(WORKER) '$(DESTDIR)$(bindir)/$(WORKER)'
	sed 's|@bindir@|$(bindir)|' $(TOP)/worker/$(WORKER).service.in \
		>'$(DESTDIR)$(datadir)/kafka_fdw/$(WORKER).service'

uninstall-worker:
	rm -f '$(DESTDIR)$(bindir)/$(WORKER)' '$(DESTDIR)$(datadir)/kafka_fdw/$(WORKER).service'

clean-worker:
	rm -f $(WORKER)

no-worker:
	@echo 'Building the extension alone. $(WORKER) needs the development packages of libpq, libmicrohttpd and jansson.' >&2
