# Turns the lines of `ebpfprof __options` into the manual's entries.
BEGIN { FS = "\t" }
{ gsub(/-/, "\\-") }
$1 != heading { print ".SS " (heading = $1) }
{
	print ".TP"
	printf "%s", $3 == "" ? "" : "\\fB\\-" $3 "\\fR, "
	print "\\fB\\-\\-" $2 "\\fR" ($4 == "" ? "" : " \\fI" $4 "\\fR")
	print "\\&" $8
}
