//! Draws the headline medians as bars.

use crate::parts::HEADLINES;
use crate::peers::Relay;
use crate::report::{Report, figure, quantile};

const PANEL: (usize, usize) = (440, 112);
const LONGEST_BAR: f64 = 250.0;

pub fn draw(report: &Report) -> String {
    let rows: Vec<_> = report.0.iter().filter(|row| HEADLINES.contains(&row.name)).collect();
    let (width, height) = (2 * PANEL.0, rows.len().div_ceil(2) * PANEL.1 + 12);
    let mut svg = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="13">"#
        ),
        "<title>Medians of the benchmark</title>".into(),
        r#"<rect width="100%" height="100%" fill="white"/>"#.into(),
    ];
    for (index, row) in rows.iter().enumerate() {
        let (left, top) = (index % 2 * PANEL.0 + 16, index / 2 * PANEL.1 + 26);
        svg.push(format!(r#"<text x="{left}" y="{top}" font-weight="bold">{}</text>"#, row.name));
        let relays = Relay::ALL.into_iter().filter(|relay| *relay != Relay::Pipe);
        let bars: Vec<_> =
            relays.filter_map(|relay| Some((relay, quantile(&row.samples[relay as usize], 0.5)?))).collect();
        let longest = bars.iter().map(|(_, median)| *median).fold(f64::MIN_POSITIVE, f64::max);
        for (line, (relay, median)) in bars.into_iter().enumerate() {
            let (x, y, length) = (left + 108, top + 10 + line * 22, (median / longest * LONGEST_BAR) as usize);
            let fill = if relay == Relay::Ours { "#2563eb" } else { "#a3aab5" };
            svg.push(format!(r#"<text x="{left}" y="{}">{}</text>"#, y + 13, relay.name()));
            svg.push(format!(r#"<rect x="{x}" y="{y}" width="{length}" height="16" fill="{fill}"/>"#));
            svg.push(format!(r#"<text x="{}" y="{}">{}</text>"#, x + length + 6, y + 13, figure(median)));
        }
    }
    svg.join("\n") + "\n</svg>\n"
}
