use super::*;

const ENDPOINT: (&str, &str) = ("OTEL_EXPORTER_OTLP_ENDPOINT", "http://collector:4318");

pub fn read(variables: &[(&str, &str)]) -> (Option<Settings>, Vec<String>) {
    Settings::read(&|name| variables.iter().find(|(set, _)| *set == name).map(|(_, value)| value.to_string()))
}

fn endpoint(variables: &[(&str, &str)]) -> Option<String> {
    let (settings, warnings) = read(variables);
    assert_eq!(warnings, [""; 0]);
    settings.map(|settings| settings.endpoint.to_string())
}

#[test]
fn traces_are_off_unless_asked_for() {
    assert_eq!(endpoint(&[]), None);
    assert_eq!(endpoint(&[("OTEL_EXPORTER_OTLP_ENDPOINT", " "), ("OTEL_SERVICE_NAME", "x")]), None);
    assert_eq!(endpoint(&[ENDPOINT, ("OTEL_SDK_DISABLED", "TRUE")]), None);
    assert_eq!(endpoint(&[ENDPOINT, ("OTEL_TRACES_EXPORTER", "none")]), None);
    assert_eq!(endpoint(&[("OTEL_TRACES_EXPORTER", "console, otlp")]).unwrap(), "http://localhost:4318/v1/traces");
}

#[test]
fn only_the_general_endpoint_gains_a_path() {
    assert_eq!(endpoint(&[ENDPOINT]).unwrap(), "http://collector:4318/v1/traces");
    assert_eq!(endpoint(&[("OTEL_EXPORTER_OTLP_ENDPOINT", "https://c/otlp/")]).unwrap(), "https://c/otlp/v1/traces");
    assert_eq!(endpoint(&[ENDPOINT, ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "http://t:1")]).unwrap(), "http://t:1/");
}

#[test]
fn what_cannot_work_turns_traces_off_and_says_why() {
    for (name, value, advice) in [
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "collector:4318", "such as http://"),
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "https://me:PRIVATE@collector", "OTLP_HEADERS"),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc", "http/protobuf"),
        ("OTEL_TRACES_EXPORTER", "zipkin", "otlp"),
        ("OTEL_EXPORTER_OTLP_CERTIFICATE", "/no/such/file", "cannot be read"),
    ] {
        let (settings, warnings) = read(&[ENDPOINT, (name, value)]);
        assert!(settings.is_none());
        assert!(warnings[0].contains(name) && warnings[0].contains(advice), "{warnings:?}");
        assert!(!warnings[0].contains("PRIVATE"));
    }
}

#[test]
fn a_bad_value_leaves_the_default_and_a_warning() {
    let (settings, warnings) = read(&[
        ENDPOINT,
        ("OTEL_EXPORTER_OTLP_TIMEOUT", "5s"),
        ("OTEL_BSP_MAX_QUEUE_SIZE", "0"),
        ("OTEL_TRACES_SAMPLER", "TraceIdRatio"),
        ("OTEL_TRACES_SAMPLER_ARG", "25"),
    ]);
    let settings = settings.unwrap();
    assert_eq!((settings.timeout.as_secs(), settings.queue_size), (10, 2048));
    assert_eq!((settings.sampler, warnings.len()), (Sampler { parent_based: false, ratio: 1.0 }, 3));
}

#[test]
fn lists_are_decoded_and_never_repeated_in_a_warning() {
    let (settings, warnings) = read(&[
        ENDPOINT,
        ("OTEL_EXPORTER_OTLP_HEADERS", "Authorization=Basic%20PRIVATE==, PRIVATE ,x-team = a b,"),
        ("OTEL_RESOURCE_ATTRIBUTES", "service.name=loses,zone=a%2Cb"),
        ("OTEL_SERVICE_NAME", "wins"),
    ]);
    let settings = settings.unwrap();
    assert_eq!(settings.headers["authorization"], "Basic PRIVATE==");
    assert_eq!(settings.headers["x-team"], "a b");
    assert_eq!((&*settings.resource["service.name"], &*settings.resource["zone"]), ("wins", "a,b"));
    assert_eq!(warnings, ["entry 2 of OTEL_EXPORTER_OTLP_HEADERS is left out. Write it as key=value"]);
    assert!(!format!("{settings:?}").contains("PRIVATE"));
}
