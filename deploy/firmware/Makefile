# `make OPTIONS=...` builds the Uno/Nano image, and `make flash OPTIONS=... PORT=...` builds and writes it.
# OPTIONS must state ACTIVE_LOW, unless options.h does. docs/boards.md explains them all.
OPTIONS ?=
BUILD ?= build
ARDUINO ?= /usr/share/arduino/hardware/arduino/avr
PORT ?= /dev/ttyACM0
FLASH_BAUD ?= 115200

SKETCH := edgeweed_board
CORE := $(wildcard $(SKETCH)/*.c)
DEFINES := $(addprefix -DEW_,$(OPTIONS))
KNOWN := LANES BAUD ACTIVE_LOW SHIFT_REGISTERS ESTOP ENCODER_CHANNELS LONGEST_ON_MS
$(foreach option,$(filter-out $(addsuffix =%,$(KNOWN)),$(OPTIONS)),\
	$(error $(option) is not an option; write NAME=VALUE with one of $(KNOWN)))
$(foreach name,$(KNOWN),$(if $(filter command,$(origin $(name))),\
	$(error $(name) has no effect outside OPTIONS; write OPTIONS="$(strip $(OPTIONS) $(name)=$($(name)))")))

WARNINGS := -Wall -Wextra -Werror -Wfatal-errors
AVR := -mmcu=atmega328p -DF_CPU=16000000L -DARDUINO=10807 -O2 -flto -ffunction-sections -fdata-sections \
	-I$(ARDUINO)/cores/arduino -I$(ARDUINO)/variants/standard -I$(ARDUINO)/libraries/SPI/src
AVR_CXX := avr-g++ $(AVR) -std=gnu++11 -fno-exceptions -fno-threadsafe-statics
# Only the parts of the Arduino core that the sketch uses.
ARDUINO_PARTS := wiring.c wiring_digital.c WInterrupts.c hooks.c main.cpp abi.cpp Print.cpp \
	HardwareSerial.cpp HardwareSerial0.cpp SPI.cpp
OUR_OBJECTS := $(patsubst %,$(BUILD)/%.o,$(notdir $(CORE)) $(SKETCH).ino)
OBJECTS := $(OUR_OBJECTS) $(patsubst %,$(BUILD)/%.o,$(ARDUINO_PARTS))
OURS := $(wildcard $(SKETCH)/*.h) $(BUILD)/options
vpath %.c $(SKETCH) $(ARDUINO)/cores/arduino
vpath %.cpp $(ARDUINO)/cores/arduino $(ARDUINO)/libraries/SPI/src

.PHONY: image flash clean always

# The image is always built afresh. File times cannot show that it is stale on a robot whose clock starts in 1970,
# and a build that fails must not leave an older image to be flashed.
image:
	@rm -f $(OUR_OBJECTS) $(BUILD)/$(SKETCH).elf $(BUILD)/$(SKETCH).hex
	@$(MAKE) --no-print-directory $(BUILD)/$(SKETCH).hex

flash: image
	avrdude -p atmega328p -c arduino -P $(PORT) -b $(FLASH_BAUD) -U flash:w:$(BUILD)/$(SKETCH).hex:i

clean:
	rm -rf $(BUILD)

# Rewritten only when the options change, so that an image never keeps old ones.
$(BUILD)/options: always
	@mkdir -p $(BUILD)
	@echo '$(OPTIONS)' | cmp -s - $@ || echo '$(OPTIONS)' > $@

$(BUILD)/%.c.o: %.c $(OURS)
	@avr-gcc $(AVR) -std=gnu11 $(DEFINES) $(if $(filter $(SKETCH)/%,$<),$(WARNINGS)) -c $< -o $@

$(BUILD)/%.cpp.o: %.cpp $(BUILD)/options
	@$(AVR_CXX) -c $< -o $@

$(BUILD)/%.ino.o: $(SKETCH)/%.ino $(OURS)
	@$(AVR_CXX) $(DEFINES) $(WARNINGS) -x c++ -c $< -o $@

$(BUILD)/$(SKETCH).elf: $(OBJECTS)
	@avr-gcc $(AVR) -Wl,--gc-sections $^ -o $@
	@avr-size $@

$(BUILD)/$(SKETCH).hex: $(BUILD)/$(SKETCH).elf
	avr-objcopy -O ihex -R .eeprom $< $@

# For the tests: the core on this computer, and an Uno simulated by simavr.
$(BUILD)/host_core: test/host_core.c $(CORE) $(OURS)
	$(CC) -std=c99 -pedantic -Wconversion $(WARNINGS) -g -O1 -fsanitize=address,undefined -fno-sanitize-recover=all \
		$(DEFINES) -I$(SKETCH) $< $(CORE) -o $@

$(BUILD)/simulated_uno: test/simulated_uno.c $(BUILD)/options
	$(CC) $(WARNINGS) -O2 $< -lsimavr -lelf -o $@
