# Writes each C and C++ block of one Markdown page to a file PREFIX.LINE.{program,fragment}.{c,cpp}.
#
# A block with a main function is a program, and is copied as it is. Any other block is a fragment,
# and becomes the body of a function that returns int. Of a fragment:
#   - #include and #define lines, and definitions that start in column 0 with static or typedef,
#     go before that function;
#   - `context`, `postmaster` and the common headers are declared;
#   - so is whatever the page's latest <!-- given: DECLARATIONS --> declares.

function place(line) { return "#line " line " \"" FILENAME "\"\n" }

function count(text, pattern) { return gsub(pattern, "", text) }

function preamble() {
    common = "#include <omp.h>\n#include <stdint.h>\n#include <stdio.h>\n#include <stdlib.h>\n" \
             "#include <string.h>\n"
    if (language == "c")
        return common "#include <postillion.h>\npst_context *context;\npst_postmaster *postmaster;\n"
    return common "#include <postillion.hpp>\n" \
           "extern pst::Context context;\nextern pst::Postmaster postmaster;\n"
}

function write_block(    file) {
    is_program = whole ~ /int main *\(/
    file = prefix "." start "." (is_program ? "program" : "fragment") "." language
    if (is_program) printf "%s%s", place(start + 1), whole > file
    else printf "%s%s%s%sint fragment(void) {\n%s\nreturn 0;\n}\n", preamble(), includes, given, outer, body > file
    close(file)
}

!start && /^ *<!-- given:/ { given = place(FNR); in_given = 1; sub(/<!-- given:/, "") }

in_given {
    in_given = !sub(/-->.*/, "")
    given = given $0 "\n"
    next
}

/^ *```/ {
    if (start) {
        if (language ~ /^(c|cpp)$/) write_block()
        start = 0
        next
    }
    start = FNR
    indent = index($0, "`")
    language = substr($0, indent + 3)
    if (language == "c++") language = "cpp"
    whole = includes = outer = body = ""
    in_definition = depth = 0
    next
}

start {
    $0 = substr($0, indent)
    whole = whole $0 "\n"
    if (/^(static|typedef) /) in_definition = 1
    if (in_definition) {
        outer = outer place(FNR) $0 "\n"
        depth += count($0, "[{]") - count($0, "[}]")
        if (depth == 0 && /[;}] *(\/[\/*].*)?$/) in_definition = 0
    } else if (/^#(include|define)/) includes = includes place(FNR) $0 "\n"
    else body = body place(FNR) $0 "\n"
}

END {
    if (start || in_given) {
        print FILENAME ": a code block or a given is never closed" > "/dev/stderr"
        exit 1
    }
}
