//! Bars on a logarithmic scale: right where staticpool beats the best peer, and left otherwise.

use anyhow::Result;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::row::{Row, round_to};

const FASTER_COLOR: RGBColor = RGBColor(0x2b, 0x7b, 0xba);
const SLOWER_COLOR: RGBColor = RGBColor(0xe0, 0x7b, 0x22);
/// The scale ends at 2 to this power, in both directions. A longer bar is clipped.
const MAX_LOG2_RATIO: f64 = 3.0;
const ROW_HEIGHT: u32 = 20;

pub fn draw_chart(platform: &str, rows: &[Row]) -> Result<String> {
    let charted = rows.iter().filter(|row| row.is_charted);
    let bars = Vec::from_iter(
        charted.filter_map(|row| Some((row, row.find_best_peer()?, row.get_ratio()?))),
    );
    let mut svg = String::new();
    let size = (1150, 110 + ROW_HEIGHT * bars.len() as u32);
    let area = SVGBackend::with_string(&mut svg, size).into_drawing_area();
    area.fill(&WHITE)?;
    let caption = format!("staticpool compared with its best peer: {platform}");
    let mut chart = ChartBuilder::on(&area.titled(&caption, ("sans-serif", 24))?)
        .margin_top(10)
        .margin_left(400)
        .margin_right(350)
        .x_label_area_size(55)
        .build_cartesian_2d(-MAX_LOG2_RATIO..MAX_LOG2_RATIO, bars.len() as f64..0.0)?;
    chart
        .configure_mesh()
        .disable_y_mesh()
        .x_labels(7)
        .max_light_lines(0)
        .x_label_formatter(&|power| format!("{}x", power.exp2()))
        .label_style(("sans-serif", 15))
        .x_desc("Peer cost / staticpool cost. Blue is better, and orange is worse.")
        .draw()?;

    let plot = chart.plotting_area();
    let to_coordinate = |ratio: f64| ratio.log2().clamp(-MAX_LOG2_RATIO, MAX_LOG2_RATIO);
    for (row_index, (row, (peer, peer_result), ratio)) in bars.into_iter().enumerate() {
        let y = row_index as f64 + 0.5;
        let color = if ratio < 1.0 {
            SLOWER_COLOR
        } else {
            FASTER_COLOR
        };
        plot.draw(&Rectangle::new(
            [(0.0, y - 0.3), (to_coordinate(ratio), y + 0.3)],
            color.filled(),
        ))?;
        let (staticpool_result, unit, peer_result) = (
            round_to(row.staticpool_result, 1),
            &row.unit,
            round_to(*peer_result, 1),
        );
        let label = format!("{ratio:.2}x: {staticpool_result} {unit}, {peer} {peer_result}");
        for (text, x, gap, side) in [
            (&row.title, -MAX_LOG2_RATIO, -8, HPos::Right),
            (&label, MAX_LOG2_RATIO, 8, HPos::Left),
        ] {
            let style = TextStyle::from(("sans-serif", 15)).pos(Pos::new(side, VPos::Center));
            let (x, y) = plot.map_coordinate(&(x, y));
            area.draw_text(text, &style, (x + gap, y))?;
        }
    }
    area.present()?;
    drop((chart, area));
    Ok(svg)
}
