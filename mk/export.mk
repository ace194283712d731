# The compiler's dependency lists do not see what .incbin embeds.
$(foreach variant,objects sanitized fuzzed,$(BUILD)/$(variant)/user/export/html.o \
	$(BUILD)/$(variant)/user/export/svg.o): $(wildcard user/export/page/*)
