//! The live page's files, built into the binary.

use http::StatusCode;

use super::reply::{self, Reply};

macro_rules! files {
    ($($name:literal),+ $(,)?) => { &[$(($name, include_str!(concat!("page/", $name)))),+] };
}

const FILES: &[(&str, &str)] = files![
    "charts.js",
    "colours.js",
    "controls.js",
    "dom.js",
    "empty.js",
    "figures.css",
    "format.js",
    "icon.svg",
    "layout.css",
    "leaderboard.js",
    "main.js",
    "plot.js",
    "requests.js",
    "router.js",
    "tiles.js",
    "traffic.js",
    "vendor/uPlot.LICENSE",
    "vendor/uPlot.iife.min.js",
    "vendor/uPlot.min.css",
    "waterfall.js",
];

pub fn find(path: &str) -> Option<Reply> {
    if path == "/" {
        return Some(reply::content(StatusCode::OK, "text/html; charset=utf-8", include_str!("page/index.html")));
    }
    let wanted = path.strip_prefix("/page/")?;
    let &(name, text) = FILES.iter().find(|(name, _)| *name == wanted)?;
    let content_type = match name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/plain; charset=utf-8",
    };
    Some(reply::content(StatusCode::OK, content_type, text))
}
