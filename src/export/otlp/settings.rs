//! The standard `OTEL_*` variables.
//!
//! Platforms set these for every container at once, so, as the specification asks, a bad one gives a warning and never
//! stops the process.

use std::collections::BTreeMap;
use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue, Uri};
use percent_encoding::percent_decode_str;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::sampler::Sampler;

/// What a timeout of 0, "no limit", and anything longer come to.
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 3600);

#[derive(Debug)]
pub struct Settings {
    pub endpoint: Uri,
    /// Marked sensitive: they usually hold a key.
    pub headers: HeaderMap,
    pub roots: Vec<CertificateDer<'static>>,
    pub gzip: bool,
    /// For one batch, with its retries.
    pub timeout: Duration,
    pub delay: Duration,
    /// In requests.
    pub queue_size: usize,
    /// In spans.
    pub batch_size: usize,
    pub sampler: Sampler,
    pub resource: BTreeMap<String, String>,
}

struct Variables<'a> {
    lookup: &'a dyn Fn(&str) -> Option<String>,
    warnings: Vec<String>,
}

/// A variable that is set.
struct Variable {
    name: String,
    value: String,
}

impl Settings {
    /// `None` where traces are off. Comes with the warnings to log.
    pub fn read(lookup: &dyn Fn(&str) -> Option<String>) -> (Option<Self>, Vec<String>) {
        let mut variables = Variables { lookup, warnings: Vec::new() };
        let settings = variables.settings().unwrap_or_else(|cause| {
            variables.warnings.push(format!("traces are off: {cause}"));
            None
        });
        (settings, variables.warnings)
    }
}

impl Variables<'_> {
    fn settings(&mut self) -> Result<Option<Settings>, String> {
        let Some(endpoint) = self.endpoint()? else { return Ok(None) };
        if let Some(Variable { name, .. }) = self.otlp("PROTOCOL").filter(|set| set.value.eq_ignore_ascii_case("grpc"))
        {
            return Err(format!(
                "{name} is grpc. Set it to http/protobuf, and use the collector's HTTP port, usually 4318"
            ));
        }
        self.parse(self.otlp("PROTOCOL"), "http/protobuf", |text| (text == "http/protobuf").then_some(()));
        if let Some(Variable { name, .. }) = self.otlp("CLIENT_CERTIFICATE") {
            self.warnings
                .push(format!("{name} is ignored: to use a client certificate, send through a local collector"));
        }
        let gzip = self.parse(self.otlp("COMPRESSION"), "gzip or none", |text| match text {
            "gzip" => Some(true),
            "none" => Some(false),
            _ => None,
        });
        let timeout = self.millis(self.otlp("TIMEOUT")).unwrap_or(Duration::from_secs(10));
        let delay = self.millis(self.get("OTEL_BSP_SCHEDULE_DELAY")).unwrap_or(Duration::from_secs(1));
        Ok(Some(Settings {
            endpoint,
            headers: self.headers(),
            roots: self.otlp("CERTIFICATE").map(roots).transpose()?.unwrap_or_default(),
            gzip: gzip.unwrap_or(false),
            timeout: if timeout.is_zero() { LONGEST_WAIT } else { timeout },
            delay: delay.max(Duration::from_millis(10)),
            queue_size: self.count("OTEL_BSP_MAX_QUEUE_SIZE").unwrap_or(2048),
            batch_size: self.count("OTEL_BSP_MAX_EXPORT_BATCH_SIZE").unwrap_or(512),
            sampler: self.sampler(),
            resource: self.resource(),
        }))
    }

    fn endpoint(&self) -> Result<Option<Uri>, String> {
        let disabled = self.get("OTEL_SDK_DISABLED").is_some_and(|set| set.value.eq_ignore_ascii_case("true"));
        let exporters = self.get("OTEL_TRACES_EXPORTER").map(|set| set.value.to_lowercase());
        if disabled || exporters.as_deref() == Some("none") {
            return Ok(None);
        }
        if let Some(other) = exporters.as_ref().filter(|list| !list.split(',').any(|name| name.trim() == "otlp")) {
            return Err(format!("OTEL_TRACES_EXPORTER is {other:?}, and the only exporter is otlp"));
        }
        let (name, url) = match self.otlp("ENDPOINT") {
            Some(Variable { name, value }) if name.contains("_TRACES_") => (name, value),
            Some(Variable { name, value }) => (name, format!("{}/v1/traces", value.trim_end_matches('/'))),
            None => return Ok(exporters.map(|_| Uri::from_static("http://localhost:4318/v1/traces"))),
        };
        // The value is not repeated, as it may hold a password.
        let url = url.parse::<Uri>().ok().filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
        match url {
            Some(url) if url.authority().is_some_and(|authority| authority.as_str().contains('@')) => {
                Err(format!("{name} holds a user name. Put credentials in OTEL_EXPORTER_OTLP_HEADERS"))
            }
            Some(url) => Ok(Some(url)),
            None => Err(format!("{name} is not a URL such as http://collector:4318")),
        }
    }

    fn headers(&mut self) -> HeaderMap {
        let header = |name: &str, value: &str| {
            let mut value = HeaderValue::from_str(value).ok()?;
            value.set_sensitive(true);
            Some((HeaderName::from_bytes(name.as_bytes()).ok()?, value))
        };
        self.pairs(self.otlp("HEADERS"), header).into_iter().collect()
    }

    fn resource(&mut self) -> BTreeMap<String, String> {
        let ours = [("service.name", "firstlight"), ("service.version", env!("CARGO_PKG_VERSION"))];
        let mut resource = BTreeMap::from(ours.map(|(key, value)| (key.to_owned(), value.to_owned())));
        resource
            .extend(self.pairs(self.get("OTEL_RESOURCE_ATTRIBUTES"), |key, value| Some((key.into(), value.into()))));
        resource.extend(self.get("OTEL_SERVICE_NAME").map(|set| ("service.name".into(), set.value)));
        resource
    }

    fn sampler(&mut self) -> Sampler {
        let expected = "always_on, always_off or traceidratio, each with or without parentbased_ before it";
        let chosen = self.parse(self.get("OTEL_TRACES_SAMPLER"), expected, |text| {
            let root = text.strip_prefix("parentbased_");
            let ratio = match root.unwrap_or(text) {
                "always_on" => Some(1.0),
                "always_off" => Some(0.0),
                "traceidratio" => None,
                _ => return None,
            };
            Some((root.is_some(), ratio))
        });
        let (parent_based, ratio) = chosen.unwrap_or((true, Some(1.0)));
        let ratio = ratio.or_else(|| {
            let share = |text: &str| text.parse().ok().filter(|ratio| (0.0..=1.0).contains(ratio));
            self.parse(self.get("OTEL_TRACES_SAMPLER_ARG"), "a number from 0 to 1", share)
        });
        Sampler { parent_based, ratio: ratio.unwrap_or(1.0) }
    }

    fn millis(&mut self, variable: Option<Variable>) -> Option<Duration> {
        let millis = self.parse(variable, "a whole number of milliseconds", |text| text.parse().ok())?;
        Some(Duration::from_millis(millis).min(LONGEST_WAIT))
    }

    fn count(&mut self, name: &str) -> Option<usize> {
        self.parse(self.get(name), "a whole number above 0", |text| text.parse().ok().filter(|count| *count > 0))
    }

    fn parse<T>(&mut self, variable: Option<Variable>, expected: &str, parse: impl Fn(&str) -> Option<T>) -> Option<T> {
        let Variable { name, value } = variable?;
        let parsed = parse(&value.to_lowercase());
        if parsed.is_none() {
            self.warnings.push(format!("{name} is {value:?}, so its default is used. Set it to {expected}"));
        }
        parsed
    }

    /// `key=value,key=value`, percent-encoded. A bad entry is named by its position, as it may hold a key.
    fn pairs<T>(&mut self, variable: Option<Variable>, convert: impl Fn(&str, &str) -> Option<T>) -> Vec<T> {
        let Some(Variable { name, value }) = variable else { return Vec::new() };
        let decode = |text: &str| percent_decode_str(text.trim()).decode_utf8().ok().map(String::from);
        let mut pairs = Vec::new();
        for (position, entry) in (1..).zip(value.split(',')).filter(|(_, entry)| !entry.trim().is_empty()) {
            let pair = entry.split_once('=').filter(|(key, _)| !key.trim().is_empty());
            match pair.and_then(|(key, value)| convert(&decode(key)?, &decode(value)?)) {
                Some(pair) => pairs.push(pair),
                None => self.warnings.push(format!("entry {position} of {name} is left out. Write it as key=value")),
            }
        }
        pairs
    }

    /// The variable for traces, or else the one for every signal.
    fn otlp(&self, suffix: &str) -> Option<Variable> {
        let for_traces = self.get(&format!("OTEL_EXPORTER_OTLP_TRACES_{suffix}"));
        for_traces.or_else(|| self.get(&format!("OTEL_EXPORTER_OTLP_{suffix}")))
    }

    /// An empty variable is an unset one.
    fn get(&self, name: &str) -> Option<Variable> {
        let value = (self.lookup)(name)?.trim().to_owned();
        (!value.is_empty()).then(|| Variable { name: name.into(), value })
    }
}

fn roots(Variable { name, value: path }: Variable) -> Result<Vec<CertificateDer<'static>>, String> {
    let file = std::fs::read(&path).map_err(|error| format!("{name} names {path}, which cannot be read: {error}"))?;
    let pem = file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&file);
    let roots: Option<Vec<_>> = CertificateDer::pem_slice_iter(pem).map(Result::ok).collect();
    roots
        .filter(|roots| !roots.is_empty())
        .ok_or_else(|| format!("{name} names {path}, which is not a PEM certificate"))
}

#[cfg(test)]
pub(super) mod tests;
