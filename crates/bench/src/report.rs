//! Collects the figures, and prints their medians, ranges and ratios.

use std::fmt;

use crate::peers::Relay;

/// One measure: its samples for each relay.
pub struct Row {
    pub name: &'static str,
    pub samples: [Vec<f64>; 4],
}

#[derive(Default)]
pub struct Report(pub Vec<Row>);

impl Report {
    pub fn add(&mut self, name: &'static str, relay: Relay, sample: f64) {
        let at = self.0.iter().position(|row| row.name == name).unwrap_or(self.0.len());
        if at == self.0.len() {
            self.0.push(Row { name, samples: Default::default() });
        }
        self.0[at].samples[relay as usize].push(sample);
    }
}

/// The sample that `share` of them lie below.
pub fn quantile(samples: &[f64], share: f64) -> Option<f64> {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted.get(((sorted.len() as f64 - 1.0) * share).round() as usize).copied()
}

/// About three digits.
pub fn figure(value: f64) -> String {
    let decimals = match value.abs() {
        0.0 => 0,
        ..10.0 => 2,
        ..100.0 => 1,
        _ => 0,
    };
    format!("{value:.decimals$}")
}

fn cell(samples: &[f64], ours: Option<f64>) -> Option<String> {
    let (low, median, high) = (quantile(samples, 0.0)?, quantile(samples, 0.5)?, quantile(samples, 1.0)?);
    let range = if low < high { format!(" ({}–{})", figure(low), figure(high)) } else { String::new() };
    let ratio = ours.filter(|ours| *ours > 0.0 && median > 0.0).map(|ours| format!(" **×{}**", figure(ours / median)));
    Some(format!("{}{range}{}", figure(median), ratio.unwrap_or_default()))
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "| Median (range) **×ours ÷ theirs** | {} |", Relay::ALL.map(Relay::name).join(" | "))?;
        writeln!(out, "|---|---|---|---|---|")?;
        for Row { name, samples } in &self.0 {
            let ours = quantile(&samples[Relay::Ours as usize], 0.5);
            let cells = Relay::ALL.map(|relay| cell(&samples[relay as usize], ours.filter(|_| relay != Relay::Ours)));
            writeln!(out, "| {name} | {} |", cells.map(Option::unwrap_or_default).join(" | "))?;
        }
        Ok(())
    }
}
