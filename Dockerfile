# Any Debian 12 image will do; one that has the tools already saves installing them.
ARG BUILD_IMAGE=debian:12-slim

FROM $BUILD_IMAGE AS build
WORKDIR /src
COPY tools/install-dependencies tools/
COPY tools/packages tools/packages
RUN tools/install-dependencies build
COPY . .
RUN make deb

FROM debian:12-slim
COPY --from=build /src/build/ebpfprof_*.deb /tmp/
# Kubernetes gives a container that is not root no ambient capabilities, so the file carries them.
# They are permitted and not effective: the program then starts with whichever the container has.
RUN apt-get update && \
	apt-get install -y --no-install-recommends /tmp/ebpfprof_*.deb \
		ca-certificates libcap2-bin libdebuginfod1 libncursesw6 && \
	rm -rf /var/lib/apt/lists/* /tmp/ebpfprof_*.deb && \
	setcap cap_bpf,cap_perfmon,cap_sys_ptrace,cap_dac_read_search,cap_checkpoint_restore,cap_syslog,cap_sys_resource,cap_sys_admin=p \
		/usr/bin/ebpfprof && \
	install -d -o 65532 -g 65532 /var/lib/ebpfprof
USER 65532:65532
WORKDIR /var/lib/ebpfprof
ENTRYPOINT ["/usr/bin/ebpfprof"]
