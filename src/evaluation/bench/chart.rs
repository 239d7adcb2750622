//! Draws reports as SVG: each device's time by stage, and each kernel's tokens a second.

use super::Report;
use oncue_base::text::printable;

const WIDTH: f64 = 760.0;
const BARS_FROM: f64 = 200.0;
const LONGEST_BAR: f64 = 440.0;
const LINE: f64 = 22.0;

#[derive(Default)]
struct Drawing {
    body: String,
    lines: u32,
}

pub fn chart(reports: &[Report]) -> String {
    let mut drawing = Drawing::default();
    let devices = reports.iter().flat_map(|report| &report.devices);
    let slowest = devices
        .map(|device| device.stages.total.p95_ms)
        .fold(f64::MIN_POSITIVE, f64::max);
    let speeds = reports
        .iter()
        .flat_map(|report| report.tokens_per_second.values());
    let fastest = speeds
        .filter_map(|speed| speed.as_f64())
        .fold(f64::MIN_POSITIVE, f64::max);
    for report in reports {
        for device in &report.devices {
            drawing.heading(&format!(
                "{} ({}): ms for an event, median and 95th percentile",
                device.hardware, device.device
            ));
            for (stage, spread) in device.stages.named() {
                let bars = [
                    (spread.p95_ms / slowest, "#b9d3ee"),
                    (spread.median_ms / slowest, "#2166ac"),
                ];
                drawing.row(
                    stage,
                    &bars,
                    &format!("{:.1} / {:.1}", spread.median_ms, spread.p95_ms),
                );
            }
        }
        drawing.heading(&format!(
            "The judge's tokens a second: {} tokens, {} threads",
            report.tokens, report.threads
        ));
        for (kernel, speed) in &report.tokens_per_second {
            drawing.row(
                kernel,
                &[(speed.as_f64().unwrap_or(0.0) / fastest, "#1b7837")],
                &speed.to_string(),
            );
        }
    }
    let (height, body) = (drawing.baseline() + LINE, drawing.body);
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height}\" font-family=\"sans-serif\" \
         font-size=\"13\">\n<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{body}</svg>\n"
    )
}

impl Drawing {
    fn baseline(&self) -> f64 {
        f64::from(self.lines) * LINE
    }

    fn heading(&mut self, text: &str) {
        self.lines += 1 + u32::from(self.lines > 0);
        self.text(12.0, "font-weight=\"bold\"", text);
    }

    /// Each bar has its share of the full length, and its colour. The longest comes first.
    fn row(&mut self, label: &str, bars: &[(f64, &str)], figure: &str) {
        self.lines += 1;
        self.text(BARS_FROM - 8.0, "text-anchor=\"end\"", label);
        for (share, colour) in bars {
            let (top, length) = (self.baseline() - 13.0, share * LONGEST_BAR);
            self.body += &format!(
                "<rect x=\"{BARS_FROM}\" y=\"{top}\" width=\"{length:.1}\" height=\"16\" fill=\"{colour}\"/>\n"
            );
        }
        self.text(
            BARS_FROM + bars[0].0 * LONGEST_BAR + 6.0,
            "fill=\"#444\"",
            figure,
        );
    }

    fn text(&mut self, x: f64, style: &str, text: &str) {
        let escaped = printable(text)
            .replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;");
        self.body += &format!(
            "<text x=\"{x:.1}\" y=\"{}\" {style}>{escaped}</text>\n",
            self.baseline()
        );
    }
}
