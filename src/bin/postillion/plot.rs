//! A ring's report as an SVG picture: circuit time by size, and each hop's time.

use plotters::coord::Shift;
use plotters::prelude::*;
use postillion::tool::{Circuit, HOP_SIZES, Hop, Reach, Report, show_size};

use crate::Outcome;

pub type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

// From Okabe and Ito's palette, which colour-blind readers can tell apart.
pub const DEEP_BLUE: RGBColor = RGBColor(0, 114, 178);
pub const SKY_BLUE: RGBColor = RGBColor(86, 180, 233);
pub const ORANGE: RGBColor = RGBColor(230, 159, 0);
pub const VERMILION: RGBColor = RGBColor(213, 94, 0);
pub const GRID: RGBColor = RGBColor(225, 225, 225);
pub const FONT: &str = "sans-serif";

pub fn render(report: &Report) -> Outcome<String> {
    let mut svg = String::new();
    {
        let page = SVGBackend::with_string(&mut svg, (900, 800)).into_drawing_area();
        page.fill(&WHITE)?;
        let title = format!("{} ({})", report.title(), report.mpi);
        let (top, bottom) =
            page.margin(12, 0, 0, 0).titled(&title, (FONT, 24))?.split_vertically(400);
        draw_circuits(&top, report)?;
        draw_hops(&bottom, report)?;
        page.present()?;
    }
    Ok(svg)
}

/// The sizes stand at equal distances, in rising order: a logarithmic axis has no place for 0, and
/// this one is linear for a range with a step and logarithmic for one with a factor.
fn draw_circuits(area: &Area<'_>, report: &Report) -> Outcome<()> {
    let mut circuits = report.circuits.clone();
    circuits.sort_by_key(|circuit| circuit.bytes);
    let times = circuits.iter().flat_map(|circuit| [circuit.min, circuit.p99]);
    let labels: Vec<_> = circuits.iter().map(|circuit| show_size(circuit.bytes)).collect();
    let mut chart = frame(area, "Time for one circuit", "message size (bytes)", &labels, times)?;

    type Figure = fn(&Circuit) -> f64;
    let series: [(_, _, Figure); 3] = [
        ("99th percentile", ORANGE, |circuit| circuit.p99),
        ("minimum", SKY_BLUE, |circuit| circuit.min),
        ("median", DEEP_BLUE, |circuit| circuit.median),
    ];
    for (name, colour, figure) in series {
        let points = circuits.iter().enumerate().map(|(x, each)| (x as f64, height(figure(each))));
        let line = LineSeries::new(points, colour.filled().stroke_width(2)).point_size(3);
        let key = move |(x, y)| PathElement::new([(x, y), (x + 18, y)], colour.stroke_width(2));
        chart.draw_series(line)?.label(name).legend(key);
    }
    legend(&mut chart)
}

fn draw_hops(area: &Area<'_>, report: &Report) -> Outcome<()> {
    const LARGEST: usize = HOP_SIZES.len() - 1;
    let mut caption = format!("Time for {} over each hop", show_size(HOP_SIZES[LARGEST]));
    if let hosts @ [_, ..] = report.slow_hosts().as_slice() {
        caption += &format!(" (slow host: {})", hosts.join(", "));
    }
    let labels: Vec<_> = report.hops.iter().map(|hop| format!("{}→{}", hop.from, hop.to)).collect();
    let times = report.hops.iter().map(|hop| hop.times[LARGEST]);
    let mut chart = frame(area, &caption, "ranks", &labels, times)?;
    let floor = chart.y_range().start;

    let class = |hop: &Hop| if hop.slow { 2 } else { usize::from(hop.kind != Reach::WithinNode) };
    let classes = [("within a node", SKY_BLUE), ("between nodes", DEEP_BLUE), ("slow", VERMILION)];
    for (index, (name, colour)) in classes.into_iter().enumerate() {
        let bar = |hop: &Hop| {
            let (x, y) = (f64::from(hop.from.0), height(hop.times[LARGEST]));
            Rectangle::new([(x - 0.35, floor), (x + 0.35, y)], colour.filled())
        };
        let bars: Vec<_> = report.hops.iter().filter(|hop| class(hop) == index).map(bar).collect();
        if !bars.is_empty() {
            let key = move |(x, y)| Rectangle::new([(x, y - 5), (x + 18, y + 5)], colour.filled());
            chart.draw_series(bars)?.label(name).legend(key);
        }
    }
    legend(&mut chart)
}

type Axes = Cartesian2d<plotters::coord::types::RangedCoordf64, LogCoord<f64>>;
type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Axes>;

/// Axes with `labels` at 0, 1 and so on, and whole decades that hold `times` below the legend.
fn frame<'a, 'b>(
    area: &'a Area<'b>,
    caption: &str,
    x_title: &str,
    labels: &[String],
    times: impl Iterator<Item = f64> + Clone,
) -> Outcome<Chart<'a, 'b>> {
    let decades = times.map(|time| height(time).log10());
    let low = (decades.clone().fold(f64::MAX, f64::min) - 0.1).floor();
    let high = decades.fold(f64::MIN, f64::max);
    let high = (high + 0.3 * (high - low)).ceil();
    // A little wider, or rounding could cost the first or last decade its label.
    let heights = (10_f64.powf(low) * 0.999..10_f64.powf(high) * 1.001).log_scale();
    let mut chart = ChartBuilder::on(area)
        .caption(caption, (FONT, 19))
        .margin(16)
        .x_label_area_size(44)
        .y_label_area_size(70)
        .build_cartesian_2d(-0.5..labels.len() as f64 - 0.5, heights)?;
    let label = |x: &f64| {
        let is_whole = (x - x.round()).abs() < 1e-6;
        labels.get(x.round() as usize).filter(|_| is_whole).cloned().unwrap_or_default()
    };
    chart
        .configure_mesh()
        .disable_x_mesh()
        .bold_line_style(GRID)
        .light_line_style(TRANSPARENT)
        .label_style((FONT, 15))
        .x_desc(x_title)
        .x_labels(labels.len().clamp(2, 14))
        .x_label_formatter(&label)
        .y_labels(9)
        .y_label_formatter(&|&microseconds| show_time(microseconds))
        .draw()?;
    Ok(chart)
}

fn legend<'a, 'b: 'a>(chart: &mut Chart<'a, 'b>) -> Outcome<()> {
    let mut legend = chart.configure_series_labels();
    legend.position(SeriesLabelPosition::UpperLeft).label_font((FONT, 15));
    Ok(legend.background_style(WHITE.mix(0.8)).draw()?)
}

/// Microseconds, kept above 0 for the logarithm.
fn height(seconds: f64) -> f64 {
    (seconds * 1e6).max(1e-3)
}

fn show_time(microseconds: f64) -> String {
    let units = [(1e6, "s"), (1e3, "ms"), (1.0, "µs")];
    let unit = units.into_iter().find(|unit| microseconds >= unit.0 * 0.999);
    let (scale, name) = unit.unwrap_or((1e-3, "ns"));
    format!("{:.0} {name}", microseconds / scale)
}
