//! What metrics cost a request, alone and while they are scraped at the label cap.
//!
//!     cargo bench --features unstable-internals --bench scrape

use std::hint::black_box;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use firstlight::unstable::export::*;

const ALLOWED_DELAY: Duration = Duration::from_millis(5);
const TICK: Duration = Duration::from_millis(1);
const TICKS: u32 = 5000;
/// Short enough that most batches run without the thread being preempted.
const BATCH: u32 = 100;

fn main() -> ExitCode {
    let config = Config::default();
    let metrics = Metrics::new(&config, Arc::new(Mutex::new(Router::new(&config, 0))));
    let mut sinks = Sinks::start(SinkOptions::default(), metrics.clone()).expect("there is no file to open");
    let history = Arc::new(Queue::new(usize::MAX));
    sinks.attach("history", history.clone());

    let first_token = |record: &Record, band| {
        let (wait, model) = (Duration::from_millis(300), record.model.as_deref());
        let token = FirstToken { route: "default", upstream: "a", model, band, attempt_wait: wait, client_wait: wait };
        metrics.first_token(&token);
        metrics.first_visible("a", model, band, wait);
    };
    let request = |record: Record, band| {
        first_token(&record, band);
        sinks.submit(record, TraceContext::default());
    };

    request(of_model(0), PromptBand::UpTo1k);
    println!("series of one upstream and model, at least  {:>8}", series_of_a_pair(&metrics));
    for model in 0..config.limits.labelled_models {
        PromptBand::ALL.iter().for_each(|band| request(of_model(model), *band));
        every_ending(model).for_each(|record| sinks.submit(record, TraceContext::default()));
    }
    println!("the same, with every prompt size and ending {:>8}", series_of_a_pair(&metrics));

    let record = of_model(7);
    let first = median_of(|| timed(|| (0..BATCH).for_each(|_| first_token(&record, PromptBand::UpTo1k)))) / BATCH;
    println!("first token and first visible output        {first:>8.2?}");
    let submit = median_of(|| {
        history.next_batch(Duration::ZERO);
        let records = vec![record.clone(); BATCH as usize];
        timed(|| records.into_iter().for_each(|record| sinks.submit(record, TraceContext::default())))
    }) / BATCH;
    println!("a finished record                           {submit:>8.2?}");
    let copy = record.clone();
    let allocations = allocation_counter::measure(|| request(copy, PromptBand::UpTo1k)).count_total;
    println!("allocations for all three                   {allocations:>8}");

    let text = metrics.render_for(None);
    let (lines, mebibytes) = (text.split(|byte| *byte == b'\n').count(), text.len() as f64 / f64::from(1 << 20));
    let scrape = median_of(|| timed(|| drop(black_box(metrics.render_for(None)))));
    println!("a scrape at the cap                         {scrape:>8.1?}  {lines} lines, {mebibytes:.1} MiB");

    let tick = || request(record.clone(), PromptBand::UpTo1k);
    println!("\na request each millisecond is late by            p50      p99      max");
    delays("without scrapes", tick);
    let done = AtomicBool::new(false);
    let worst = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                black_box(metrics.render_for(None));
            }
        });
        let worst = delays("under scrapes without a pause", tick);
        done.store(true, Ordering::Relaxed);
        worst
    });
    if worst > ALLOWED_DELAY {
        eprintln!("a request was delayed by more than {ALLOWED_DELAY:?}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn of_model(number: usize) -> Record {
    Record { model: Some(format!("meta-llama/Llama-3.3-70B-Instruct-{number}").into()), ..streamed() }
}

/// A non-streamed answer, and each way in which an upstream's stream can end with no token.
fn every_ending(model: usize) -> impl Iterator<Item = Record> {
    use Outcome::*;
    let failures = [HttpError, StreamError, Truncated, Timeout, Unreachable, ClientAbort].map(|outcome| {
        let mut record = Record { outcome, ttft_ms: None, ..of_model(model) };
        (record.attempts[0].outcome, record.attempts[0].ttft_ms) = (outcome, None);
        record
    });
    failures.into_iter().chain([Record { stream: false, ..of_model(model) }])
}

fn series_of_a_pair(metrics: &Metrics) -> usize {
    String::from_utf8_lossy(&metrics.render_for(None)).lines().filter(|line| line.contains("Instruct-0\"")).count()
}

/// Prints how long after its due time each call had returned, and gives the worst.
fn delays(title: &str, call: impl Fn()) -> Duration {
    let late = |_| {
        timed(|| {
            std::thread::sleep(TICK);
            call();
        }) - TICK
    };
    let mut delays: Vec<_> = (0..TICKS).map(late).collect();
    delays.sort();
    let [p50, p99, max] = [50, 99, 100].map(|percent| delays[(delays.len() - 1) * percent / 100]);
    println!("{title:<44}{p50:>8.1?} {p99:>8.1?} {max:>8.1?}");
    max
}

fn timed(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

fn median_of(mut measure: impl FnMut() -> Duration) -> Duration {
    let mut times: Vec<_> = (0..31).map(|_| measure()).collect();
    times.sort();
    times[times.len() / 2]
}
