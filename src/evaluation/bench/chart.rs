//! Draws reports as SVG: each device's time by stage, and each judge's tokens a second.

use oncue_base::text::printable;

use super::report::{DeviceReport, Report, Speeds};

// All lengths are in pixels.
const WIDTH: f64 = 760.0;
const LINE_HEIGHT: f64 = 22.0;
const FONT_SIZE: f64 = 13.0;
const HEADING_LEFT: f64 = 12.0;
const LABEL_RIGHT: f64 = 192.0;
const BAR_LEFT: f64 = 200.0;
const BAR_HEIGHT: f64 = 16.0;
const MAX_BAR_LENGTH: f64 = 440.0;
const GAP_AFTER_BAR: f64 = 6.0;

const P95_COLOUR: &str = "#b9d3ee";
const MEDIAN_COLOUR: &str = "#2166ac";
const SPEED_COLOUR: &str = "#1b7837";

/// Returns the SVG. All reports share their scales, so that their bars can be compared.
pub fn chart(reports: &[Report]) -> String {
    let mut longest_ms = f64::MIN_POSITIVE;
    let mut top_speed = f64::MIN_POSITIVE;
    for report in reports {
        for device in &report.devices {
            for (_, spread) in device.stages.named() {
                longest_ms = longest_ms.max(spread.map_or(0.0, |spread| spread.p95_ms));
            }
        }
        for speed in report.judges().flat_map(|(_, speeds)| speeds.values()) {
            top_speed = top_speed.max(speed.as_f64().unwrap_or(0.0));
        }
    }

    let mut drawing = Drawing::default();
    for report in reports {
        for device in &report.devices {
            drawing.add_stages(device, longest_ms);
        }
        for (judge, speeds) in report.judges() {
            drawing.add_heading(&format!(
                "The {judge}'s tokens a second: {} tokens, {} threads",
                report.tokens, report.threads
            ));
            drawing.add_speeds(speeds, top_speed);
        }
    }
    drawing.into_svg()
}

#[derive(Default)]
struct Drawing {
    elements: String,
    /// This is the distance from the top to the baseline of the present line.
    baseline: f64,
}

struct Bar {
    /// This is the bar's share of the full length.
    share: f64,
    colour: &'static str,
}

impl Drawing {
    fn add_stages(&mut self, device: &DeviceReport, longest_ms: f64) {
        self.add_heading(&format!(
            "{} ({}): ms for an event, median and 95th percentile",
            device.hardware, device.device
        ));
        for (stage, spread) in device.stages.named() {
            let Some(spread) = spread else { continue };
            let p95 = Bar {
                share: spread.p95_ms / longest_ms,
                colour: P95_COLOUR,
            };
            let median = Bar {
                share: spread.median_ms / longest_ms,
                colour: MEDIAN_COLOUR,
            };
            self.add_row(stage, &[p95, median], &spread.to_string());
        }
    }

    fn add_speeds(&mut self, speeds: &Speeds, top_speed: f64) {
        for (kernel, speed) in speeds {
            let bar = Bar {
                share: speed.as_f64().unwrap_or(0.0) / top_speed,
                colour: SPEED_COLOUR,
            };
            self.add_row(kernel, &[bar], &speed.to_string());
        }
    }

    fn add_heading(&mut self, text: &str) {
        if !self.elements.is_empty() {
            self.baseline += LINE_HEIGHT;
        }
        self.baseline += LINE_HEIGHT;
        self.add_text(HEADING_LEFT, r#"font-weight="bold""#, text);
    }

    /// The bars are drawn over each other, so the longest must come first.
    fn add_row(&mut self, label: &str, bars: &[Bar], figure: &str) {
        self.baseline += LINE_HEIGHT;
        self.add_text(LABEL_RIGHT, r#"text-anchor="end""#, label);

        let top = self.baseline - FONT_SIZE;
        for Bar { share, colour } in bars {
            let length = share * MAX_BAR_LENGTH;
            self.elements += &format!(
                "<rect x=\"{BAR_LEFT}\" y=\"{top}\" width=\"{length:.1}\" \
                 height=\"{BAR_HEIGHT}\" fill=\"{colour}\"/>\n"
            );
        }

        let figure_left = BAR_LEFT + bars[0].share * MAX_BAR_LENGTH + GAP_AFTER_BAR;
        self.add_text(figure_left, r##"fill="#444""##, figure);
    }

    fn add_text(&mut self, x: f64, attributes: &str, text: &str) {
        let y = self.baseline;
        let escaped = printable(text)
            .replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;");
        self.elements += &format!("<text x=\"{x:.1}\" y=\"{y}\" {attributes}>{escaped}</text>\n");
    }

    fn into_svg(self) -> String {
        let height = self.baseline + LINE_HEIGHT;
        let elements = self.elements;
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height}\" \
             font-family=\"sans-serif\" font-size=\"{FONT_SIZE}\">\n\
             <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n\
             {elements}</svg>\n"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chart_of_speed(kernel: &str, speed: u64) -> String {
        let mut report = Report::default();
        report.tokens_per_second.insert(kernel.into(), speed.into());
        chart(&[report])
    }

    #[test]
    fn the_fastest_kernel_has_a_full_bar() {
        assert!(chart_of_speed("fast", 900).contains(r#"width="440.0""#));
    }

    #[test]
    fn the_large_judge_is_drawn_only_if_it_was_timed() {
        assert!(!chart_of_speed("fast", 900).contains("large judge"));

        let mut report = Report::default();
        report
            .large_tokens_per_second
            .insert("fast".into(), 200.into());
        assert!(chart(&[report]).contains("The large judge's tokens"));
    }

    #[test]
    fn a_name_stays_text() {
        assert!(chart_of_speed("<b>&", 900).contains(">&lt;b&gt;&amp;<"));
    }
}
