//! Draws times as an SVG dot plot: a row for each job, a colour for each solver, and a logarithmic axis.

/// One solver's time on one job.
pub struct Point {
    pub job: String,
    pub solver: String,
    pub microseconds: f64,
}

/// Okabe and Ito's colours, which stay apart for colour-blind readers.
const COLOURS: [&str; 7] = ["#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"];
const WIDTH: f64 = 900.0;
const LEFT: f64 = 290.0;
const TOP: f64 = 76.0;
const ROW: f64 = 26.0;

/// The plot of `points`. Jobs and solvers keep their order, and the first solver's times are written out.
pub fn svg(title: &str, points: &[Point]) -> String {
    let jobs = distinct(points.iter().map(|point| point.job.as_str()));
    let solvers = distinct(points.iter().map(|point| point.solver.as_str()));
    let decades = || points.iter().map(|point| point.microseconds.max(0.1).log10());
    let first = (decades().fold(9.0, f64::min) - 0.3).floor();
    let last = decades().fold(first + 1.0, f64::max).ceil();
    let x = |decade: f64| LEFT + (WIDTH - LEFT - 30.0) * (decade - first) / (last - first);
    let y = |row: usize| TOP + ROW * (row as f64 + 0.5);
    let bottom = TOP + ROW * jobs.len() as f64;

    let mut parts = vec![text(16.0, 22.0, "start", r#"font-size="16" font-weight="bold""#, title)];
    for decade in first as i32..=last as i32 {
        let x = x(decade.into());
        parts.push(format!(r##"<path d="M{x:.1} {TOP}V{bottom}" stroke="#ccc"/>"##));
        parts.push(text(x, bottom + 14.0, "middle", "", &duration(10f64.powi(decade))));
    }
    let mut legend = 22.0;
    for (row, job) in jobs.iter().enumerate() {
        parts.push(format!(r##"<path d="M{LEFT} {}H{}" stroke="#eee"/>"##, y(row), x(last)));
        parts.push(text(LEFT - 10.0, y(row), "end", "", job));
    }
    for (index, (solver, colour)) in solvers.iter().zip(COLOURS.iter().cycle()).enumerate() {
        let dot = |x: f64, y: f64| format!(r#"<circle cx="{x:.1}" cy="{y}" r="5" fill="{colour}" opacity=".85"/>"#);
        parts.extend([dot(legend, 50.0), text(legend + 10.0, 50.0, "start", "", solver)]);
        legend += 36.0 + 7.0 * solver.len() as f64;
        for (row, job) in jobs.iter().enumerate() {
            for point in points.iter().filter(|point| point.solver == *solver && point.job == *job) {
                let x = x(point.microseconds.max(0.1).log10());
                parts.push(dot(x, y(row)));
                if index == 0 {
                    parts.push(text(x - 9.0, y(row), "end", r#"font-size="11""#, &duration(point.microseconds)));
                }
            }
        }
    }
    let height = bottom + 32.0;
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {WIDTH} {height}\" width=\"{WIDTH}\" \
         font-family=\"sans-serif\" font-size=\"13\">\n<rect width=\"{WIDTH}\" height=\"{height}\" fill=\"white\"/>\n\
         {}\n</svg>\n",
        parts.join("\n")
    )
}

/// `microseconds` in the largest unit that keeps it above 1, to three digits.
pub fn duration(microseconds: f64) -> String {
    let (scale, unit) =
        [(1e6, "s"), (1e3, "ms")].into_iter().find(|unit| microseconds >= unit.0).unwrap_or((1.0, "µs"));
    format!("{} {unit}", super::three_digits(microseconds / scale))
}

fn text(x: f64, y: f64, anchor: &str, style: &str, words: &str) -> String {
    let words = words.replace('&', "&amp;").replace('<', "&lt;");
    format!(r#"<text x="{x:.1}" y="{:.1}" text-anchor="{anchor}" {style}>{words}</text>"#, y + 4.0)
}

fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut seen = std::collections::HashSet::new();
    names.filter(|name| seen.insert(*name)).collect()
}
