# Prints the rows that harness.h wrote as Markdown tables, one for each "TABLE/" in their names
# and each setting. Its columns: row, baseline, microseconds of the baseline, of Postillion and of the
# limit, ratio, Postillion over the limit, target, verdict, setting, ranks.
BEGIN { FS = "\t"; layout = "| %-34s | %-22s | %10s | %8s | %6s | %-14s | %8s |\n" }

function figure(value) {
    return value == 0 ? "" : sprintf(value < 10 ? "%.3f" : value < 1000 ? "%.1f" : "%.0f", value)
}

function times(value) { return value == 0 ? "" : sprintf("%.2f", value) }

{
    cut = index($1, "/")
    table = substr($1, 1, cut - 1) " (" $10 ")"
    if (NR == 1 || table != last_table) {
        printf "\n" layout, table, "baseline", "Postillion", "limit", "ratio", "target", "/ limit"
        rule = sprintf(layout, "", "", "", "", "", "", "")
        gsub(/ /, "-", rule)
        printf "%s", rule
    }
    last_table = table
    target = $8 == 0 ? "" : ($8 > 0 ? $8 : "< " (0 - $8) " us") " " $9
    printf layout, substr($1, cut + 1), figure($3) " " $2, figure($4), figure($5), times($6), target,
        times($7)
    judged += $9 != ""
    met += $9 == "met"
}

END { printf "\n%d of %d targets met.\n", met, judged }
