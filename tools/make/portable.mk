portable: ## Build build/portable/ebpfprof, which needs only glibc 2.31; takes ARCH
	+@$(MAKE_FOR_OWNER) build-portable

# -B and -L come first, or a native compiler would take the host's libc.
build-portable:
	+@root=$$(tools/sysroot $(ARCH) portable) && libraries=$$root/usr/lib/$(TRIPLET) && \
	$(MAKE) --no-print-directory BUILD=$(BUILD)/portable SYSROOT=$$root \
		CC="$(TRIPLET)-gcc --sysroot=$$root -B$$libraries" \
		LDFLAGS="$(LDFLAGS) -L$$libraries -Wl,-rpath-link,$$root/lib/$(TRIPLET)" \
		LDLIBS='$(LDLIBS) -lbz2 -ldl -lrt'

test-portable: ## Run the portable build in a Debian 11 system (with sudo)
	@tools/install-dependencies test
	+@$(MAKE_FOR_OWNER) build-portable $(BUILD)/intake
	@tools/for-owner $(BUILD) env $(PYTEST) -q tests/portable

.PHONY: portable build-portable test-portable
