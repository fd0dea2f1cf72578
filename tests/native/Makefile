# `make -C tests/native` builds the C tests under ASan and UBSan and runs them.
# `make -C tests/native arm64` needs gcc-aarch64-linux-gnu and qemu-user.
ROOT := ../..
BUILD := $(ROOT)/build/native-tests/$(notdir $(CC))
SANITIZE ?= -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
FLAGS := -std=c11 -O1 -g -Wall -Wextra -Wshadow -Werror -ffp-contract=off -I$(ROOT)/native $(SANITIZE)
HEADERS := $(wildcard *.h $(ROOT)/native/*.h $(ROOT)/native/*/*.h)
OBJECTS := $(patsubst $(ROOT)/native/%.c,$(BUILD)/%.o,$(wildcard $(ROOT)/native/*/*.c))
TESTS := $(basename $(wildcard test_*.c))

.PHONY: all arm64 neon $(TESTS:%=run-%)
all: $(TESTS:%=run-%)

arm64:
	$(MAKE) all neon CC=aarch64-linux-gnu-gcc AR=aarch64-linux-gnu-ar SANITIZE="-static -O3" RUN=qemu-aarch64

# Fails unless nine tenths of the floating-point arithmetic in a rollout's step is on four lanes.
neon: $(BUILD)/mission/kernels_base.o
	$(CC:gcc=objdump) --disassemble=step $< | awk '/\tf(add|sub|mul|div|min|max|sqrt)/ { all++; neon += /\.4s/ } \
	END { print "NEON:", neon, "of", all, "arithmetic instructions"; exit !(neon > 0.9 * all && all > 100) }'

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
