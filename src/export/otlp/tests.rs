use std::convert::Infallible;
use std::sync::Mutex;

use http::Response;
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;

use super::proto::{ExportRequest, ExportResponse, PartialSuccess, Span, Value};
use super::*;
use crate::export::samples::{failed_over, streamed};
use crate::export::trace_context::Parent;
use crate::queue::lock;

type Batches = Arc<Mutex<Vec<Vec<Span>>>>;

/// A collector that gives these answers in turn, then 200, and an exporter that sends to it.
async fn exporter(answers: Vec<(u16, Vec<u8>)>, variables: &[(&str, &str)]) -> (Tracer, Exporter, Batches) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    let (batches, answers) = (Batches::default(), Arc::new(Mutex::new(answers.into_iter())));
    let seen = batches.clone();
    let service = service_fn(move |request: Request<Incoming>| {
        let (seen, answers) = (seen.clone(), answers.clone());
        async move {
            let mut sent = ExportRequest::decode(request.collect().await.unwrap().to_bytes()).unwrap();
            lock(&seen).push(sent.resource_spans.remove(0).scope_spans.remove(0).spans);
            let (status, body) = lock(&answers).next().unwrap_or((200, Vec::new()));
            Ok::<_, Infallible>(Response::builder().status(status).body(Full::new(Bytes::from(body))).unwrap())
        }
    });
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            tokio::spawn(
                hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(socket), service.clone()),
            );
        }
    });
    let variables = [variables, &[("OTEL_EXPORTER_OTLP_ENDPOINT", &endpoint)]].concat();
    let (tracer, exporter) = new(settings::tests::read(&variables).0.unwrap()).unwrap();
    (tracer, exporter, batches)
}

async fn export(tracer: &Tracer, exporter: &mut Exporter, records: Vec<Record>, context: TraceContext) {
    records.into_iter().for_each(|record| tracer.submit(&Arc::new(record), context.clone()));
    exporter.export(&tracer.queue.next_batch(Duration::ZERO).unwrap()).await;
}

fn attribute(span: &Span, key: &str) -> Option<Value> {
    span.attributes.iter().find(|pair| pair.key == key)?.value.clone()?.value
}

#[tokio::test]
async fn a_request_joins_its_callers_trace_with_a_child_for_each_attempt() {
    let (tracer, mut exporter, batches) = exporter(Vec::new(), &[]).await;
    let parent = Parent { trace_id: [7; 16], span_id: [9; 8], flags: 1, state: Some("a=1".into()) };
    export(&tracer, &mut exporter, vec![failed_over()], TraceContext { parent: Some(parent) }).await;

    let [failed, answered, request] = &lock(&batches)[0].clone()[..] else { panic!("not three spans") };
    assert_eq!((&*request.name, &*request.parent_span_id, &*request.trace_state), ("chat m", &[9; 8][..], "a=1"));
    assert!(
        [failed, answered].iter().all(|child| child.parent_span_id == request.span_id && child.trace_id == [7; 16])
    );
    assert_eq!(answered.start_time_unix_nano - request.start_time_unix_nano, 2_000_000_000);
    assert_eq!(answered.end_time_unix_nano, request.end_time_unix_nano);
    assert_eq!([failed, answered, request].map(|span| span.status.is_some()), [true, false, false]);
    assert_eq!(attribute(failed, "error.type"), Some(Value::String("503".into())));
    assert_eq!(attribute(request, "gen_ai.usage.output_tokens"), Some(Value::Int(100)));
    assert_eq!(attribute(answered, "gen_ai.usage.output_tokens"), None);
}

#[tokio::test]
async fn batches_hold_whole_requests_and_no_probes() {
    let (tracer, mut exporter, batches) = exporter(Vec::new(), &[("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "4")]).await;
    let records =
        vec![streamed(), streamed(), failed_over(), Record { source: Source::Probe, ..streamed() }, streamed()];
    export(&tracer, &mut exporter, records, TraceContext::default()).await;
    assert_eq!(lock(&batches).iter().map(Vec::len).collect::<Vec<_>>(), [4, 3, 2]);
}

#[tokio::test]
async fn a_passing_failure_is_retried_with_the_same_spans() {
    let (tracer, mut exporter, batches) = exporter(vec![(503, Vec::new())], &[]).await;
    export(&tracer, &mut exporter, vec![streamed()], TraceContext::default()).await;
    let batches = lock(&batches);
    assert_eq!((batches.len(), tracer.queue.dropped()), (2, 0));
    assert_eq!(batches[0], batches[1]);
}

#[tokio::test]
async fn refusals_are_counted_and_not_retried_and_the_exporter_recovers() {
    let partly = ExportResponse { partial_success: Some(PartialSuccess { rejected_spans: 1, ..Default::default() }) };
    let answers = vec![(400, Vec::new()), (503, Vec::new()), (200, partly.encode_to_vec())];
    let (tracer, mut exporter, batches) = exporter(answers, &[]).await;
    for (posts, dropped) in [(1, 2), (2, 4), (3, 5), (4, 5)] {
        export(&tracer, &mut exporter, vec![streamed(), streamed()], TraceContext::default()).await;
        assert_eq!((lock(&batches).len(), tracer.queue.dropped()), (posts, dropped));
    }
    assert!(!exporter.failing);
}

#[tokio::test]
async fn a_collector_that_never_answers_costs_a_count() {
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = format!("http://{}", silent.local_addr().unwrap());
    let variables = [("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", &*endpoint), ("OTEL_EXPORTER_OTLP_TIMEOUT", "20")];
    let (tracer, mut exporter) = new(settings::tests::read(&variables).0.unwrap()).unwrap();
    export(&tracer, &mut exporter, vec![streamed()], TraceContext::default()).await;
    assert_eq!(tracer.queue.dropped(), 1);
}
