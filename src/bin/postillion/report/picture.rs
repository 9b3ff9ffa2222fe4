//! A trace as an SVG picture: some steps of the ranks' timelines, each rank's time, and the traffic.

use std::ops::Range;

use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;

use super::blame::Blame;
use super::findings::{Findings, Shares};
use super::read::{Doing, RankStep, Trace};
use super::text::{duration, size};
use crate::Outcome;
use crate::plot::{Area, DEEP_BLUE, FONT, GRID, ORANGE, SKY_BLUE, VERMILION};

/// More ranks than this share rows and columns.
const ROWS: usize = 64;
const STEPS_SHOWN: usize = 12;
const GREEN: RGBColor = RGBColor(0, 158, 115);
const KEY: [(&str, RGBColor); 4] =
    [("computing", SKY_BLUE), ("waiting", ORANGE), ("moving data", DEEP_BLUE), ("handlers", GREEN)];

type RankChart<'a, 'b> =
    ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;

/// The ranks in rows of equal size. Each row shows its busiest rank, which is the one that counts.
struct Rows {
    ranks: usize,
    each: usize,
    /// Places in the trace's totals.
    shown: Vec<usize>,
    blamed: Option<usize>,
}

impl Rows {
    fn of(trace: &Trace, blamed: Option<usize>) -> Self {
        let each = trace.ranks.div_ceil(ROWS);
        let rows = trace.totals.chunk_by(|one, other| one.rank / each == other.rank / each);
        let busiest = rows.filter_map(|row| {
            row.iter().max_by_key(|it| (Some(it.rank) == blamed, it.time.busy().to_bits()))
        });
        let shown = busiest.map(|totals| trace.place_of(totals.rank)).collect();
        Self { ranks: trace.ranks, each, shown, blamed }
    }

    /// Where the row or column of `rank` lies on an axis of ranks, less a `gap` of its width.
    fn band(&self, rank: usize, gap: f64) -> (f64, f64) {
        let first = rank / self.each * self.each;
        let (from, to) = (first as f64 - 0.5, (first + self.each).min(self.ranks) as f64 - 0.5);
        (from + gap * (to - from) / 2.0, to - gap * (to - from) / 2.0)
    }

    fn bar(&self, rank: usize, span: Range<f64>, colour: RGBColor) -> Rectangle<(f64, f64)> {
        let (top, bottom) = self.band(rank, 0.2);
        Rectangle::new([(span.start, -top), (span.end, -bottom)], colour.filled())
    }

    /// Axes with rank 0 at the top.
    fn chart<'a, 'b>(
        &self,
        area: &'a Area<'b>,
        [caption, x_title, y_title]: [&str; 3],
        x: Range<f64>,
        x_label: &dyn Fn(&f64) -> String,
    ) -> Outcome<RankChart<'a, 'b>> {
        let mut chart = ChartBuilder::on(area)
            .caption(caption, (FONT, 19))
            .margin(14)
            .margin_right(32)
            .x_label_area_size(44)
            .y_label_area_size(62)
            .build_cartesian_2d(x, 0.5 - self.ranks as f64..0.5)?;
        chart
            .configure_mesh()
            .disable_mesh()
            .label_style((FONT, 15))
            .x_desc(x_title)
            .x_labels(8)
            .x_label_formatter(x_label)
            .y_desc(y_title)
            .y_labels(self.ranks.clamp(2, 10))
            .y_label_formatter(&|y| rank_label(&-y))
            .draw()?;
        Ok(chart)
    }

    fn mark_blamed(&self, chart: &mut RankChart<'_, '_>) -> Outcome<()> {
        let arrow = self.blamed.map(|rank| self.band(rank, 1.0).0).map(|middle| {
            EmptyElement::at((chart.x_range().end, -middle))
                + Polygon::new([(3, 0), (19, -8), (19, 8)], VERMILION.filled())
        });
        Ok(chart.draw_series(arrow).map(drop)?)
    }
}

fn rank_label(at: &f64) -> String {
    if (at - at.round()).abs() < 1e-6 { format!("{:.0}", at.abs()) } else { String::new() }
}

pub fn render(trace: &Trace, blame: &Blame, findings: &Findings) -> Outcome<String> {
    let rows = Rows::of(trace, findings.slowest_rank);
    let height = (130 + 30 * trace.ranks.min(ROWS) as u32).min(450);
    let mut svg = String::new();
    {
        let page = SVGBackend::with_string(&mut svg, (1000, height + 560)).into_drawing_area();
        page.fill(&WHITE)?;
        let (head, body) = page.split_vertically(100);
        draw_head(&head, findings, &rows)?;
        let (top, bottom) = body.split_vertically(height);
        let (left, right) = bottom.split_horizontally(450);
        draw_timelines(&top, trace, &rows, findings.failure.is_some())?;
        draw_shares(&left, trace, blame, &rows)?;
        draw_traffic(&right, trace, &rows)?;
        page.present()?;
    }
    Ok(svg)
}

fn draw_head(area: &Area<'_>, findings: &Findings, rows: &Rows) -> Outcome<()> {
    area.draw(&Text::new(findings.headline(), (24, 14), (FONT, 24)))?;
    let colour = if findings.slowest_rank.is_some() { VERMILION } else { BLACK };
    let verdict = format!("Waited for: {}", findings.verdict());
    area.draw(&Text::new(verdict, (24, 46), (FONT, 17).into_font().color(&colour)))?;
    for (x, (name, colour)) in (24..).step_by(130).zip(KEY) {
        area.draw(&Rectangle::new([(x, 78), (x + 18, 90)], colour.filled()))?;
        area.draw(&Text::new(name, (x + 24, 78), (FONT, 16)))?;
    }
    if rows.each > 1 {
        let note = format!("A row of bars shows the busiest of {} ranks.", rows.each);
        area.draw(&Text::new(note, (570, 78), (FONT, 16)))?;
    }
    Ok(())
}

/// The middle of the longest unbroken series of steps, or in a job that failed the last ones.
fn window(trace: &Trace, failed: bool) -> Option<(String, Range<f64>)> {
    let is_shown = |step: &&[RankStep]| failed || step.len() == trace.totals.len();
    let steps: Vec<_> = trace.by_step().filter(is_shown).collect();
    let series: Vec<_> = steps.chunk_by(|one, next| one[0].number == next[0].number - 1).collect();
    let fitness = |&index: &usize| match failed {
        true => (0, index),
        false => (series[index].len().min(STEPS_SHOWN), !index.abs_diff(series.len() / 2)),
    };
    let series = series[(0..series.len()).max_by_key(fitness)?];
    let spare = series.len().saturating_sub(STEPS_SHOWN);
    let shown = &series[if failed { spare } else { spare.div_ceil(2) }..][..series.len() - spare];
    let (first, last) = (shown.first()?, shown.last()?);
    let start = first.iter().map(|it| it.start).fold(f64::MAX, f64::min);
    let end = last.iter().map(|it| it.end).fold(0.0, f64::max);
    Some((format!("Steps {} to {}", first[0].number, last[0].number), start..end))
}

fn draw_timelines(area: &Area<'_>, trace: &Trace, rows: &Rows, failed: bool) -> Outcome<()> {
    let whole = || ("The calls that the trace has kept".into(), 0.0..trace.run_time());
    let (caption, Range { start, end }) = window(trace, failed).unwrap_or_else(whole);
    let length = (end - start).max(1e-3);
    let x_title = format!("time from {} into the run", duration(start / 1e6));
    let label = |x: &f64| if *x > 0.0 { duration(x / 1e6) } else { "0".into() };
    let mut chart = rows.chart(area, [&caption, &x_title, "rank"], 0.0..length, &label)?;
    for totals in rows.shown.iter().map(|&place| &trace.totals[place]) {
        let from = trace.slices.partition_point(|slice| slice.rank < totals.rank);
        let slices = trace.slices[from..].iter().take_while(|slice| slice.rank == totals.rank);
        // Anything under a third of a pixel would be drawn too wide.
        let bars = slices.filter_map(|slice| {
            let span = (slice.start - start).max(0.0)..(slice.end - start).min(length);
            let colour = match slice.doing {
                Doing::Computing => SKY_BLUE,
                Doing::Waiting => ORANGE,
                Doing::Sending => DEEP_BLUE,
                Doing::Handling => GREEN,
            };
            (span.end - span.start > length / 3000.0).then(|| rows.bar(totals.rank, span, colour))
        });
        chart.draw_series([rows.bar(totals.rank, 0.0..length, GRID)].into_iter().chain(bars))?;
    }
    rows.mark_blamed(&mut chart)
}

fn draw_shares(area: &Area<'_>, trace: &Trace, blame: &Blame, rows: &Rows) -> Outcome<()> {
    let titles = ["The whole run", "share of the rank's time", "rank"];
    let mut chart = rows.chart(area, titles, 0.0..100.0, &|x| format!("{x:.0}%"))?;
    for &place in &rows.shown {
        let totals = &trace.totals[place];
        let it = Shares::of([(totals, &blame.waited_for_late[place])].into_iter());
        let parts = [
            (it.computing, SKY_BLUE),
            (it.handlers, GREEN),
            (it.moving_data, DEEP_BLUE),
            (it.waiting_for_late_rank, ORANGE),
            (it.idle, GRID),
        ];
        let mut end = 0.0;
        chart.draw_series(parts.into_iter().filter(|part| part.0 > 1e-3).map(
            |(share, colour)| {
                end += 100.0 * share;
                rows.bar(totals.rank, end - 100.0 * share..end, colour)
            },
        ))?;
    }
    rows.mark_blamed(&mut chart)
}

fn draw_traffic(area: &Area<'_>, trace: &Trace, rows: &Rows) -> Outcome<()> {
    /// Each shade stands for up to a quarter of the one before.
    const SHADES: i32 = 6;
    let mut cells = vec![None; ROWS * ROWS];
    for pair in trace.pairs() {
        let cell = &mut cells[pair.from / rows.each * ROWS + pair.to / rows.each];
        *cell.get_or_insert(0.0) += pair.bytes as f64;
    }
    let most = cells.iter().flatten().copied().fold(1.0, f64::max);
    let shade = |level: i32| DEEP_BLUE.mix(1.0 - 0.17 * f64::from(level)).filled();

    let (matrix, scale) = area.split_horizontally(430);
    let caption = match rows.each {
        1 => "Bytes between ranks".into(),
        each => format!("Bytes between groups of {each} ranks"),
    };
    let axis = -0.5..trace.ranks as f64 - 0.5;
    let mut chart = rows.chart(&matrix, [&caption, "to rank", "from rank"], axis, &rank_label)?;
    chart.draw_series(cells.iter().enumerate().filter_map(|(index, bytes)| {
        let [from, to] = [index / ROWS, index % ROWS].map(|row| rows.band(row * rows.each, 0.0));
        let level = ((most / (*bytes)?).log(4.0) as i32).min(SHADES - 1);
        Some(Rectangle::new([(to.0, -from.0), (to.1, -from.1)], shade(level)))
    }))?;
    for level in 0..SHADES {
        let (y, label) = (60 + 24 * level, format!("≤ {}", size(most / 4_f64.powi(level))));
        scale.draw(&Rectangle::new([(0, y), (18, y + 16)], shade(level)))?;
        scale.draw(&Text::new(label, (24, y + 2), (FONT, 15)))?;
    }
    Ok(())
}
