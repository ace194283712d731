# Rewrites the BPF source, with its includes expanded, for the baseline: see walker_maps.h.
#
#	VERIFIED_ONCE int f(struct walker *walker, struct frame_run *run, __u64 key)
#
# becomes three functions, all on the first line so that line numbers stay true:
#
#	f		inline; turns the pointers into addresses and calls f_
#	f_		global; turns them back and calls f_body
#	f_body		inline; has the original body

function rewrite(signature,    head, name, type, list, count, parameters, i, parameter, variable,
		 numbers, addresses, pointers, home, comma) {
	head = substr(signature, 1, index(signature, "(") - 1)
	list = substr(signature, length(head) + 2)
	sub(/\)$/, "", list)
	name = type = head
	sub(/.* /, "", name)
	sub(/^VERIFIED_ONCE /, "", type)
	sub(/ [^ ]*$/, "", type)
	count = split(list, parameters, /,[ \t]*/)
	for (i = 1; i <= count; i++) {
		variable = parameter = parameters[i]
		sub(/.*[ *]/, "", variable)
		if (parameter !~ /\*/) {
			numbers = numbers comma parameter
			addresses = addresses comma variable
			pointers = pointers comma variable
		} else {
			numbers = numbers comma "__u64 " variable
			addresses = addresses comma "argument__address(" variable ")"
			if (!home)
				home = variable
			if (parameter ~ /struct walker \*/)
				pointers = pointers comma "home"
			else
				pointers = pointers comma "walker__part(home, " variable ", sizeof(" \
					substr(parameter, 1, index(parameter, "*") - 1) "))"
		}
		comma = ", "
	}
	if (!home)
		return signature
	return "INLINE " type " " name "_body(" list "); " \
	       "VERIFIED_ONCE " type " " name "_(" numbers ") { " \
	       "struct walker *home = walker__around(" home "); " \
	       "return " name "_body(" pointers "); } " \
	       "INLINE " type " " name "(" list ") { return " name "_(" addresses "); } " \
	       "INLINE " type " " name "_body(" list ")"
}

/^VERIFIED_ONCE / {
	signature = $0
	ends = "\n"
	while (signature !~ /\);?$/ && (getline) > 0) {
		signature = signature " " $0
		ends = ends "\n"
	}
	# A declaration.
	if (signature ~ /;$/)
		sub(/^VERIFIED_ONCE/, "INLINE", signature)
	else
		signature = rewrite(signature)
	printf "%s%s", signature, ends
	next
}

{ print }
