PG_CONFIG ?= pg_config

# These goals prepare their own build, so they must work before pg_config exists.
TASKS = demo test stress bench test-citus test-orms test-portable test-upgrade lint dist deb portable

ifneq ($(filter-out $(TASKS),$(or $(MAKECMDGOALS),all)),)

top := $(dir $(firstword $(MAKEFILE_LIST)))
stems = $(sort $(basename $(notdir $(wildcard $(top)$(1)))))

EXTENSION = article_upsert
MODULE_big = $(EXTENSION)
FILE_OBJS := $(patsubst $(top)%.cpp,%.o,$(sort $(wildcard $(top)src/*/*.cpp)))
FOLDER_OBJS := $(patsubst %/,%.o,$(sort $(dir $(FILE_OBJS))))
# With UNITY_BUILD=1 each folder is compiled as one file, which takes a third of the time.
OBJS := $(if $(UNITY_BUILD),$(FOLDER_OBJS),$(FILE_OBJS))
DATA := $(patsubst $(top)%,%,$(wildcard $(top)sql/$(EXTENSION)--*.sql))
EXTRA_CLEAN = $(OBJS:.o=.d) precompiled.d precompiled.h precompiled.h.gch

PG_CPPFLAGS = -I$(top)src -isystem $(includedir_server)
PG_CXXFLAGS = -std=c++20 -fno-exceptions -fno-rtti

REGRESS = $(filter-out $(EXTENSION)--%,$(call stems,sql/*.sql))
REGRESS_OPTS = --load-extension=$(EXTENSION)
REGRESS_PREP = $(patsubst $(top)%,%,$(wildcard $(top)sql/*.psql))
ISOLATION = $(call stems,test/isolation/specs/*.spec)
ISOLATION_OPTS = --load-extension=$(EXTENSION) --inputdir=$(top)test/isolation

# The bitcode step ignores PG_CXXFLAGS, and JIT has nothing to inline here.
override with_llvm = no

PGXS := $(shell $(PG_CONFIG) --pgxs)
ifeq ($(PGXS),)
$(error $(PG_CONFIG) not found: install PostgreSQL's development files, or set PG_CONFIG)
endif
include $(PGXS)

# PGXS would link with the C compiler and its flags.
COMPILER = $(CXX) $(CXXFLAGS)
# Some servers were built with this flag, which g++ before 13 refuses.
override CXXFLAGS := $(filter-out -fexcess-precision=standard,$(CXXFLAGS))
# Before 18, PGXS passes COPT to the C compiler only.
override CXXFLAGS += $(COPT)

# Only the entry points are exported, so the compiler may inline any other function.
ifeq ($(PORTNAME),darwin)
SHLIB_LINK += -Wl,-unexported_symbol,'__Z*'
else
SHLIB_LINK += -Wl,--version-script=$(top)src/exports.map
override CXXFLAGS += -fno-semantic-interposition -fvisibility-inlines-hidden
endif
$(shlib): $(top)src/exports.map

# A build in another directory must not pick up objects left in this one.
VPATH =
vpath %.cpp $(top)
vpath %.control $(top)

# psql looks for the files that tests include below the current directory.
sql/%.psql:
	mkdir -p $(@D) && ln -s $(abspath $(top)$@) $@

# Reading the server's headers once halves the time of a build.
precompiled.h.gch: $(top)Makefile
	echo '#include "pg/server.h"' >precompiled.h
	$(CXX) $(CXXFLAGS) $(CPPFLAGS) -MMD -MP -MF precompiled.d -x c++-header -o $@ precompiled.h

compile = $(CXX) $(CXXFLAGS) $(CPPFLAGS) -MMD -MP -include precompiled.h -c -o $@

$(FILE_OBJS): %.o: %.cpp precompiled.h.gch
	@mkdir -p $(@D)
	$(compile) $<

$(FOLDER_OBJS): %.o: $(top)% precompiled.h.gch
	@mkdir -p $(@D)
	printf '#include "%s"\n' $</*.cpp | $(compile) -x c++ -

-include precompiled.d $(OBJS:.o=.d)

endif

.PHONY: $(TASKS)
export PG_CONFIG
PYTHON = /usr/bin/python3

# The plain-SQL edition needs no compiler and no server.
portable:
	@cat $(sort $(wildcard $(dir $(firstword $(MAKEFILE_LIST)))portable/*.sql)) >article_upsert-portable.sql

demo:
	@scripts/install-packages demo
	@scripts/with-server scripts/demo

test: portable
	@scripts/install-packages test
	@scripts/with-server $(PYTHON) -m support.runner $(ARGS)

# The models, histories and racing loads that `make test` runs on the extension, at a smaller size.
PORTABLE_SUITES = test_model.ModelTest.test_calls_of_upsert_do_what_the_model_does \
	test_model.ModelTest.test_batches_of_upsert_equal_single_calls test_streams \
	test_sync.SyncModelTest.test_syncs_do_what_the_model_does test_sync.SyncLoadTest \
	test_sync.StandbyTest test_related.FamilyTest \
	test_related.WholeOrderTest.test_racing_saves_all_succeed_and_leave_no_mixture \
	test_history test_batch_load.BatchLoadTest

test-portable: portable
	@scripts/install-packages python
	@ARTICLE_UPSERT_EDITION=portable STRESS_SCALE=$${STRESS_SCALE:-0.04} \
		scripts/with-server --install true $(PYTHON) -m support.runner $(or $(ARGS),$(PORTABLE_SUITES))

stress: portable
	@scripts/install-packages python
	@scripts/with-server $(PYTHON) test/stress/run.py $(ARGS)

bench: portable
	@scripts/install-packages bench
	@scripts/with-server -c fsync=on $(PYTHON) test/bench/run.py $(ARGS)

test-citus test-orms test-upgrade: test-%:
	@scripts/install-packages $(if $(filter orms,$*),orms,python)
	@scripts/with-server $(PYTHON) -m unittest discover -v -s test/$* $(ARGS)

lint:
	@scripts/install-packages lint
	@scripts/lint

dist deb:
	@scripts/make-$@
