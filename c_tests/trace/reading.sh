#!/usr/bin/env bash
# `postillion report` on files that it has not just seen written. version-1.json must never change.
# shellcheck source=c_tests/trace/common.bash
source "$SOURCE_DIR/c_tests/trace/common.bash"
stored=$SOURCE_DIR/c_tests/trace/version-1.json

explain "$stored"
holds '.ranks == 3 and .steps == 6 and .slowest_rank == 1 and .slowest_host == "host2"'
holds '.exchange == "direct" and .failure == null and (.time | add | . > 0.999 and . < 1.001)'
holds '.heaviest_pairs[0] | .from == 0 and .to == 1 and .bytes == 624'
mv out expected

same() { explain copy && { cmp -s out expected || fail "$1 gives another report"; }; }
jq --sort-keys --tab '.traceEvents |= reverse' "$stored" >copy && same "another order"
{ printf '\xef\xbb\xbf' && sed 's/$/\r/' "$stored"; } >copy && same "a byte order mark and CRLF"
iconv -t UTF-16 "$stored" >copy && same UTF-16
sed -E 's/"(pid|version|ranks)":([0-9]+)/"\1":\2.0/g' "$stored" >copy && same "floats"
jq '.traceEvents += [{name: "note", pid: "mine", args: []}]' "$stored" >copy && same "a new event"

# unreadable REGEX: the file `copy` is refused with this cause.
unreadable() {
  local status=0
  "$postillion" report copy >out 2>err || status=$?
  ((status == 1)) || fail "it exited with $status"
  count 1 "^postillion: cannot read copy: .*$1" err
  count 0 . out
}
: >copy && unreadable empty
head -c 5000 "$stored" >copy && unreadable 'cut short'
echo 'rank 0 ready' >copy && unreadable 'not JSON'
echo '{"traceEvents": []}' >copy && unreadable 'not a trace that Postillion wrote'
gzip <"$stored" >copy && unreadable compressed
jq '.otherData.version = 2 | .traceEvents = 0' "$stored" >copy && unreadable 'version 2 .* newer'
jq '.otherData.ranks = 2' "$stored" >copy && unreadable 'has no rank 2'
jq '.traceEvents = []' "$stored" >copy && unreadable "no rank's totals"
jq '(.traceEvents[] | select(.name == "step").dur) = -1' "$stored" >copy && unreadable 'no count or time'
rm copy && unreadable 'No such file'

# A host's name stays text.
sed 's|host2|</text><script>\&\\"\\u001b|g' "$stored" >copy
"$postillion" report copy --plot run.svg >out 2>err || fail "no picture"
count 1 '^Waited for: rank 1 on </text><script>&".*always the same' out
python3 -c 'import sys, xml.etree.ElementTree as xml
sys.exit("</text><script>&" not in "".join(xml.parse("run.svg").getroot().itertext()))'

# Advice follows the figures.
advised() { jq "(.traceEvents[] | select(.name == \"postillion_totals\").args) |= (.crowded = false | $1)" "$stored" >copy && explain copy; }
advised . && holds '.advice | length == 1 and (.[0] | test("rank 1"))'
advised '.time.send = 1e6' && holds 'any(.advice[]; test("postillion ring"))'
advised '.between_nodes.pieces = 1e6' && holds 'any(.advice[]; test("join=on"))'
advised '.between_nodes.pieces = 1e6 | .join = true' && holds 'all(.advice[]; test("join") | not)'
