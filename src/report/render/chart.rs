//! Charts for the HTML format. Positions are percentages, so they fit any width while their text keeps its size.

use std::io::{self, Write};

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::html::escaped;
use crate::report::document::{Chart, Unit};

/// More rows than this are no longer a picture.
const MOST_ROWS: usize = 48;

type Series = (String, Vec<(Timestamp, f64)>);

pub fn draw(chart: &Chart, out: &mut impl Write) -> io::Result<()> {
    match chart {
        Chart::Ranges { title, unit, legend, rows, target } => {
            let shown = &rows[..rows.len().min(MOST_ROWS)];
            let values = shown.iter().flat_map(|(_, values)| values).copied();
            let Some(scale) = Scale::over(values, *target, *unit) else { return Ok(()) };
            let cut = if shown.len() < rows.len() { format!(", first {MOST_ROWS} rows") } else { String::new() };
            let keys = legend.iter().enumerate().map(|(at, name)| (format!("point{at}"), name.to_string()));
            let target_key = target.map(|target| ("target".into(), format!("{} target", unit.show(target))));
            open(&format!("{title}{cut}"), &scale, keys.chain(target_key), out)?;
            ranges(shown, *target, &scale, out)?;
        }
        Chart::Lines { title, unit, zone, series } => {
            let points = || series.iter().flat_map(|(_, points)| points);
            let Some(scale) = Scale::over(points().map(|point| point.1), None, *unit) else { return Ok(()) };
            let times = || points().map(|point| point.0);
            let Some(span) = times().min().zip(times().max()).filter(|(from, to)| from < to) else { return Ok(()) };
            let keys = series.iter().enumerate().map(|(at, (name, _))| (format!("series{at}"), name.clone()));
            open(title, &scale, keys, out)?;
            lines(series, span, zone, &scale, out)?;
        }
    }
    writeln!(out, "</section>")
}

fn open(
    title: &str,
    scale: &Scale,
    keys: impl Iterator<Item = (String, String)>,
    out: &mut impl Write,
) -> io::Result<()> {
    write!(out, "<section>\n<h2>{}</h2>\n<p class=\"legend\">", escaped(title))?;
    for (class, name) in keys {
        write!(out, "<span><i class=\"{class}\"></i>{}</span>", escaped(&name))?;
    }
    writeln!(out, "{}</p>", if scale.is_logarithmic { "<span>logarithmic scale</span>" } else { "" })
}

fn ranges(rows: &[(String, Vec<f64>)], target: Option<f64>, scale: &Scale, out: &mut impl Write) -> io::Result<()> {
    let mut backdrop: String =
        scale.ticks.iter().map(|&at| format!("<u style=\"left:{:.1}%\"></u>", scale.place(at))).collect();
    backdrop.extend(target.map(|at| format!("<u class=\"target\" style=\"left:{:.1}%\"></u>", scale.place(at))));
    writeln!(out, "<div class=\"ranges\">")?;
    for (name, values) in rows {
        write!(out, "<span>{}</span><div class=\"track\">{backdrop}", escaped(name))?;
        let places = || values.iter().map(|&value| scale.place(value));
        let (from, to) = (places().fold(100.0, f64::min), places().fold(0.0, f64::max));
        write!(out, "<b style=\"left:{from:.1}%;width:{:.1}%\"></b>", (to - from).max(0.0))?;
        for (at, &value) in values.iter().enumerate().rev() {
            let (place, shown) = (scale.place(value), escaped(&scale.unit.show(value)));
            write!(out, "<i class=\"point{at}\" style=\"left:{place:.1}%\" title=\"{shown}\"></i>")?;
        }
        writeln!(out, "</div>")?;
    }
    write!(out, "<span></span><div class=\"axis\">")?;
    for &tick in &scale.ticks {
        write!(out, "<span style=\"left:{:.1}%\">{}</span>", scale.place(tick), scale.label(tick))?;
    }
    writeln!(out, "</div>\n</div>")
}

fn lines(
    series: &[Series],
    (from, to): (Timestamp, Timestamp),
    zone: &TimeZone,
    scale: &Scale,
    out: &mut impl Write,
) -> io::Result<()> {
    let span = to.duration_since(from);
    write!(out, "<div class=\"lines\"><div class=\"plot\">")?;
    for &tick in &scale.ticks {
        write!(out, "<u style=\"bottom:{:.1}%\"><span>{}</span></u>", scale.place(tick), scale.label(tick))?;
    }
    write!(out, "<svg viewBox=\"0 0 100 100\" preserveAspectRatio=\"none\" role=\"img\">")?;
    for (at, (name, points)) in series.iter().enumerate() {
        write!(out, "<polyline class=\"series{at}\" points=\"")?;
        for &(time, value) in points {
            let across = time.duration_since(from).as_secs_f64() / span.as_secs_f64();
            write!(out, "{:.2},{:.2} ", across * 100.0, 100.0 - scale.place(value))?;
        }
        writeln!(out, "\"><title>{}</title></polyline>", escaped(name))?;
    }
    write!(out, "</svg></div><div class=\"axis\">")?;
    let format = match span.as_hours() {
        0 => "%H:%M:%S",
        1..24 => "%H:%M",
        24..120 => "%a %H:%M",
        _ => "%b %-d",
    };
    for quarter in 0..=4 {
        let time = zone.to_datetime(from.checked_add(span * quarter / 4).unwrap_or(to));
        write!(out, "<span style=\"left:{}%\">{}</span>", quarter * 25, time.strftime(format))?;
    }
    writeln!(out, "</div></div>")
}

/// An axis with round ticks. It starts at zero, unless the values are so far apart that the small ones would vanish.
struct Scale {
    ticks: Vec<f64>,
    is_logarithmic: bool,
    unit: Unit,
}

impl Scale {
    fn over(values: impl Iterator<Item = f64>, target: Option<f64>, unit: Unit) -> Option<Self> {
        let values: Vec<f64> = values.filter(|value| (1e-9..1e12).contains(value)).collect();
        let least = values.iter().copied().reduce(f64::min)?.min(target.unwrap_or(f64::MAX));
        let most = values.into_iter().chain(target).fold(0.0, f64::max);
        let is_logarithmic = most > 20.0 * least;
        let round = |factors: &'static [f64]| {
            (-9..13).flat_map(move |power| factors.iter().map(move |f| f * 10_f64.powi(power)))
        };
        let ticks = if is_logarithmic {
            let all: Vec<f64> = round(if most > 300.0 * least { &[1.0] } else { &[1.0, 3.0] }).collect();
            all[all.iter().rposition(|&tick| tick <= least)?..=all.iter().position(|&tick| tick >= most)?].to_vec()
        } else {
            let step = round(&[1.0, 2.0, 5.0]).find(|step| step * 5.0 >= most)?;
            (0..=(most / step).ceil() as u32).map(|count| f64::from(count) * step).collect()
        };
        Some(Self { ticks, is_logarithmic, unit })
    }

    /// From 0 to 100.
    fn place(&self, value: f64) -> f64 {
        let (first, last) = (self.ticks[0], self.ticks[self.ticks.len() - 1]);
        let value = value.clamp(first, last);
        100.0 * if self.is_logarithmic { (value / first).log(last / first) } else { value / last }
    }

    fn label(&self, tick: f64) -> String {
        match self.unit {
            _ if tick == 0.0 => "0".into(),
            Unit::Millis if tick >= 1e3 => format!("{} s", tick / 1e3),
            unit => escaped(&unit.show(tick)),
        }
    }
}
