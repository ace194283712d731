OTHER_ARCH := $(filter-out $(HOST_ARCH),amd64 arm64)
KERNELS ?= 5.10 6.1 6.12 5.10-arm64 6.1-arm64 6.12-arm64-16k 6.12-arm64-64k
STRESS_SECONDS ?= 60

other-architecture:
	+@$(MAKE) --no-print-directory ARCH=$(OTHER_ARCH) BUILD=$(BUILD)/$(OTHER_ARCH)

test-kernels: ## Run the kernel matrix at length, in qemu; takes KERNELS and STRESS_SECONDS (with sudo)
	@tools/install-dependencies test
	+@$(MAKE_FOR_OWNER) all other-architecture
	@tools/for-owner $(BUILD) env KERNELS='$(KERNELS)' STRESS_SECONDS=$(STRESS_SECONDS) \
		$(PYTEST) -q tests/kernels

.PHONY: other-architecture test-kernels
