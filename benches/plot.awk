# Draws the rows that harness.h wrote as an SVG chart of speed-ups over their baselines.
# Only rows whose target is a speed-up are drawn. `machine` names where they were measured.
BEGIN { FS = "\t"; left = 330; right = 850; top = 84; pitch = 20; lowest = 0.5; highest = 16 }

$6 > 0 && $8 >= 1 {
    count++
    cut = index($1, "/")
    table[count] = substr($1, 1, cut - 1)
    row[count] = substr($1, cut + 1)
    ratio[count] = $6
    limit[count] = $6 * $7
    target[count] = $8
    lines += 1 + (table[count] != table[count - 1]) / 2
    while (highest < $6 || highest < $6 * $7) highest *= 2
    while (lowest > $6) lowest /= 2
}

function x(value) { return left + (right - left) * log(value / lowest) / log(highest / lowest) }

function text(at, y, style, words) {
    gsub(/&/, "\\&amp;", words)
    gsub(/</, "\\&lt;", words)
    printf "<text x='%.1f' y='%.1f' %s>%s</text>\n", at, y + 4, style, words
}

function line(at, y1, y2, colour, width) {
    printf "<line x1='%.1f' x2='%.1f' y1='%.1f' y2='%.1f' stroke='%s' stroke-width='%s'/>\n",
        at, at, y1, y2, colour, width
}

function bar(from, to, y, met) {
    printf "<rect x='%.1f' y='%.1f' width='%.1f' height='12' fill='%s'/>\n",
        (from < to ? from : to), y - 6, (from < to ? to - from : from - to),
        (met ? "#3b7dbf" : "#e69f00")
}

function target_mark(at, y) { line(at, y - 8, y + 8, "black", 2) }

function limit_mark(at, y) {
    printf "<circle cx='%.1f' cy='%.1f' r='4' fill='white' stroke='#444444'/>\n", at, y
}

END {
    bottom = top + lines * pitch + pitch / 2
    printf "<svg xmlns='http://www.w3.org/2000/svg' width='920' height='%d' ", bottom + 34
    print "font-family='sans-serif' font-size='12'>"
    printf "<rect width='920' height='%d' fill='white'/>\n", bottom + 34
    text(16, 22, "font-size='16' font-weight='bold'", "Times faster than the same work by hand")
    text(16, 42, "fill='#555555'", "2 ranks; " machine)
    bar(left, left + 20, 66, 1); text(left + 26, 66, "", "target met")
    bar(left + 110, left + 130, 66, 0); text(left + 136, 66, "", "target missed")
    target_mark(left + 240, 66); text(left + 248, 66, "", "target")
    limit_mark(left + 315, 66); text(left + 325, 66, "", "bare shared-memory loop")
    for (tick = lowest; tick <= highest; tick *= 2) {
        line(x(tick), top, bottom, (tick == 1 ? "#555555" : "#dddddd"), 1)
        text(x(tick), bottom + 14, "text-anchor='middle'", tick "×")
    }
    y = top - pitch / 2
    for (i = 1; i <= count; i++) {
        y += pitch
        if (table[i] != table[i - 1]) text(16, y += pitch / 2, "font-weight='bold'", table[i])
        text(left - 10, y, "text-anchor='end'", row[i])
        bar(x(1), x(ratio[i]), y, ratio[i] >= target[i])
        if (target[i] >= lowest) target_mark(x(target[i]), y)
        if (limit[i] >= lowest) limit_mark(x(limit[i]), y)
        text(905, y, "text-anchor='end'", sprintf("%.2f×", ratio[i]))
    }
    print "</svg>"
}
