//! Draws the rows that `scripts/bench --save` keeps: `bench-plot MACHINE FILE.svg <ROWS`.

use std::error::Error;
use std::io;

use plotters::prelude::*;

const SETTINGS: [(&str, &str, RGBColor); 3] = [
    ("shm", "shared memory", RGBColor(0, 114, 178)),
    ("mpi", "transport=mpi on one host", RGBColor(230, 159, 0)),
    ("hosts", "two hosts, over TCP", RGBColor(0, 158, 115)),
];
const FONT: &str = "sans-serif";
/// Ratios beyond these are drawn at the edge.
const AXIS: (f64, f64) = (0.125, 32.0);

struct Point<'a> {
    row: usize,
    setting: &'a str,
    ratio: f64,
}

fn main() -> Result<(), Box<dyn Error>> {
    let [_, machine, path] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: bench-plot MACHINE FILE.svg <ROWS".into());
    };
    let text = io::read_to_string(io::stdin())?;
    let (mut rows, mut points) = (Vec::<String>::new(), Vec::new());
    for line in text.lines() {
        let [name, _, _, _, _, ratio, _, _, _, setting, ranks] =
            line.split('\t').collect::<Vec<_>>()[..]
        else {
            return Err(format!("this is no row of a benchmark: {line}").into());
        };
        let (name, ratio) = (name.replacen('/', ": ", 1), ratio.parse::<f64>()?);
        if ratio > 0.0 && ranks == "2" {
            let row = rows.iter().position(|known| *known == name).unwrap_or(rows.len());
            rows.extend((row == rows.len()).then_some(name));
            points.push(Point { row, setting, ratio: ratio.clamp(AXIS.0, AXIS.1) });
        }
    }

    let page = SVGBackend::new(path, (1000, 140 + 16 * rows.len() as u32)).into_drawing_area();
    page.fill(&WHITE)?;
    let title = format!("Times as fast as MPI by hand, on 2 ranks ({machine})");
    page.draw(&Text::new(title, (20, 14), (FONT, 22)))?;
    let last = rows.len() as i32;
    let mut chart = ChartBuilder::on(&page)
        .margin(20)
        .margin_top(76)
        .x_label_area_size(24)
        .y_label_area_size(440)
        .build_cartesian_2d((AXIS.0..AXIS.1).log_scale().base(2.0), -last..1)?;
    let row_name = |y: &i32| rows.get(-y as usize).cloned().unwrap_or_default();
    chart
        .configure_mesh()
        .bold_line_style(RGBColor(230, 230, 230))
        .light_line_style(TRANSPARENT)
        .label_style((FONT, 14))
        .x_label_formatter(&|ratio| format!("{ratio}"))
        .y_labels(rows.len() + 2)
        .y_label_formatter(&row_name)
        .draw()?;
    chart.draw_series([PathElement::new([(1.0, -last), (1.0, 1)], BLACK)])?;
    for (x, (setting, label, colour)) in (300..).step_by(230).zip(SETTINGS) {
        let shown = points.iter().filter(|point| point.setting == setting);
        let dot = |it: &Point| Circle::new((it.ratio, -(it.row as i32)), 4, colour.filled());
        chart.draw_series(shown.map(dot))?;
        page.draw(&Circle::new((x, 58), 5, colour.filled()))?;
        page.draw(&Text::new(label, (x + 10, 52), (FONT, 16)))?;
    }
    Ok(page.present()?)
}
