# shellcheck shell=bash
# Completion for ebpfprof(1). The options come from its --help, so there is no list to keep here.

# Usage: _ebpfprof_offer COMPGEN_OPTION...
_ebpfprof_offer() {
	mapfile -t COMPREPLY < <(compgen "$@" -- "$cur")
}

# For lists with commas: completes the last item.
_ebpfprof_offer_item() {
	local earlier=${cur%"${cur##*,}"}
	local cur=${cur##*,}
	_ebpfprof_offer -P "$earlier" -W "$1"
}

_ebpfprof_offer_process_name() {
	local name
	# Any user can name a process, so the names must not reach compgen, which expands them.
	while IFS= read -r name; do
		[[ $name != "$cur"* ]] || COMPREPLY+=("$(printf %q "$name")")
	done < <(sort -u /proc/[0-9]*/comm 2>/dev/null)
}

_ebpfprof() {
	local cur prev words cword split i
	_init_completion -s || return

	for ((i = 1; i < cword; i++)); do
		if [[ ${words[i]} == -- ]]; then
			for ((i = 1; i < COMP_CWORD; i++)); do
				[[ ${COMP_WORDS[i]} != -- ]] || break
			done
			_command_offset $((i + 1))
			return
		fi
	done

	case $prev in
	-p | --pid) _ebpfprof_offer_item "$(cd /proc && echo [0-9]*)" ;;
	-e | --event) _ebpfprof_offer -W 'cpu offcpu alloc' ;;
	--comm) _ebpfprof_offer_process_name ;;
	--split-by) _ebpfprof_offer_item 'pod container pid thread' ;;
	--log-level) _ebpfprof_offer -W 'error warn info debug' ;;
	--user) _ebpfprof_offer -u ;;
	--cgroup | --debug-dir | --spool-dir) _filedir -d ;;
	-o | --output | --stats | --config | table) _filedir ;;
	--upload)
		_ebpfprof_offer -W 'pyroscope= datadog= otlp='
		compopt -o nospace
		;;
	*)
		if [[ $split == true ]]; then
			return
		elif [[ $cur == -* ]]; then
			_ebpfprof_offer -W "$(_parse_help "$1")"
			[[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace
		elif ((cword == 1)); then
			_ebpfprof_offer -W 'doctor table'
		fi
		;;
	esac
}

complete -F _ebpfprof ebpfprof
