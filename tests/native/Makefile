# `make -C tests/native` builds the C tests under ASan and UBSan and runs them.
# For arm64: make -C tests/native CC=aarch64-linux-gnu-gcc SANITIZE=-static RUN=qemu-aarch64
ROOT := ../..
BUILD := $(ROOT)/build/native-tests/$(notdir $(CC))
SANITIZE ?= -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
FLAGS := -std=c11 -O1 -g -Wall -Wextra -Wshadow -Werror -ffp-contract=off -I$(ROOT)/native $(SANITIZE)
HEADERS := check.h $(wildcard $(ROOT)/native/*.h $(ROOT)/native/*/*.h)
OBJECTS := $(patsubst $(ROOT)/native/%.c,$(BUILD)/%.o,$(wildcard $(ROOT)/native/*/*.c))
TESTS := $(basename $(wildcard test_*.c))

.PHONY: all $(TESTS:%=run-%)
all: $(TESTS:%=run-%)

$(TESTS:%=run-%): run-%: $(BUILD)/%
	$(RUN) $<

$(BUILD)/%.o: $(ROOT)/native/%.c $(HEADERS)
	@mkdir -p $(@D)
	$(CC) $(FLAGS) -c $< -o $@

$(BUILD)/libnative.a: $(OBJECTS)
	$(RM) $@
	$(AR) rcs $@ $^

$(BUILD)/test_%: test_%.c $(BUILD)/libnative.a $(HEADERS)
	$(CC) $(FLAGS) $< $(BUILD)/libnative.a -lm -o $@
