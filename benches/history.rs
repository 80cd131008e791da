//! What storing a record costs, beside the plain alternative of one row per record.
//!
//! `cargo bench --features unstable-internals --bench history` (Linux: CPU time comes from /proc).

use std::error::Error;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use firstlight::unstable::report::{ALL_TIME, Reader, Retention, Traffic, Writer};
use rusqlite::types::Value;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

const SECONDS: u64 = 5;

fn main() -> Outcome {
    println!("{:<44}{:>12}{:>12}{:>12}{:>9}", "", "CPU to write", "to read", "on disk", "dropped");
    paced("batches, 5,000 a second", 5_000, Retention::default())?;
    paced("batches, 15,000 a second", 15_000, Retention::default())?;
    paced(
        "batches, 15,000 a second, at the size limit",
        15_000,
        Retention { max_bytes: 2 << 20, ..Retention::default() },
    )?;
    row_per_record(15_000)
}

/// Through the real writer, whose thread's CPU time includes freeing the records and all work in the kernel.
fn paced(name: &str, rate: u64, retention: Retention) -> Outcome {
    let dir = tempfile::tempdir()?;
    let writer = Writer::start(dir.path(), retention)?;
    let (queue, mut traffic, start) = (writer.queue(), traffic(), Instant::now());
    for tick in 1..=SECONDS * 100 {
        (0..rate / 100).for_each(|_| queue.push(Arc::new(traffic.mixed())));
        std::thread::sleep(Duration::from_millis(tick * 10).saturating_sub(start.elapsed()));
    }
    std::thread::sleep(Duration::from_millis(400));
    let cpu = cpu_of_thread("history")?;
    writer.close();
    let (mut kept, start) = (0, Instant::now());
    Reader::open(dir.path())?.scan(ALL_TIME, |_| kept += 1)?;
    print(
        name,
        cpu / (rate * SECONDS) as u32,
        start.elapsed() / kept,
        size(dir.path())? / u64::from(kept),
        queue.dropped(),
    );
    Ok(())
}

/// A column for each field and an index on time, in transactions of the same size. The values are made beforehand.
fn row_per_record(rate: u64) -> Outcome {
    let dir = tempfile::tempdir()?;
    let mut traffic = traffic();
    let rows =
        (0..rate * SECONDS).map(|_| Ok(values(serde_json::to_value(traffic.mixed())?))).collect::<Outcome<Vec<_>>>()?;
    let columns: Vec<String> = (0..rows[0].len()).map(|at| format!("c{at}")).collect();
    let mut connection = rusqlite::Connection::open(dir.path().join("rows.db"))?;
    connection.execute_batch(&format!(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
         CREATE TABLE records (time, {}); CREATE INDEX by_time ON records (time);",
        columns.join(", ")
    ))?;
    let insert =
        format!("INSERT INTO records VALUES ((SELECT max(rowid) FROM records){})", ", ?".repeat(columns.len()));
    let before = cpu_in(Path::new("/proc/thread-self"))?;
    for batch in rows.chunks(rate as usize / 4) {
        let transaction = connection.transaction()?;
        let mut statement = transaction.prepare_cached(&insert)?;
        batch.iter().try_for_each(|row| statement.execute(rusqlite::params_from_iter(row)).map(drop))?;
        drop(statement);
        transaction.commit()?;
    }
    let (cpu, start) = (cpu_in(Path::new("/proc/thread-self"))? - before, Instant::now());
    let read = |row: &rusqlite::Row| {
        (0..=columns.len()).try_for_each(|at| row.get_ref(at).map(|value| _ = std::hint::black_box(value)))
    };
    connection.prepare("SELECT * FROM records")?.query_map([], read)?.try_for_each(|row| row)?;
    let (reading, count) = (start.elapsed(), rows.len() as u32);
    drop(connection);
    print("a row per record", cpu / count, reading / count, size(dir.path())? / u64::from(count), 0);
    Ok(())
}

fn values(json: serde_json::Value) -> Vec<Value> {
    match json {
        serde_json::Value::Object(fields) => fields.into_iter().flat_map(|(_, field)| values(field)).collect(),
        serde_json::Value::Array(attempts) => attempts.into_iter().flat_map(values).collect(),
        serde_json::Value::String(text) => vec![text.into()],
        other => vec![other.as_i64().map_or(other.as_f64().into(), Value::from)],
    }
}

fn traffic() -> Traffic {
    Traffic { now: jiff::Timestamp::now(), interval: jiff::SignedDuration::from_micros(67), ..Traffic::new(1) }
}

fn cpu_of_thread(name: &str) -> Outcome<Duration> {
    let is_named = |task: &std::fs::DirEntry| {
        std::fs::read_to_string(task.path().join("comm")).is_ok_and(|comm| comm.trim() == name)
    };
    cpu_in(&std::fs::read_dir("/proc/self/task")?.flatten().find(is_named).ok_or("no such thread")?.path())
}

fn cpu_in(task: &Path) -> Outcome<Duration> {
    let statistics = std::fs::read_to_string(task.join("schedstat"))?;
    Ok(Duration::from_nanos(statistics.split(' ').next().unwrap_or_default().parse()?))
}

fn size(dir: &Path) -> Outcome<u64> {
    std::fs::read_dir(dir)?.map(|file| Ok(file?.metadata()?.len())).sum()
}

fn print(name: &str, writing: Duration, reading: Duration, bytes: u64, dropped: u64) {
    let [writing, reading] = [writing, reading].map(|time| time.as_secs_f64() * 1e6);
    println!("{name:<44}{writing:>9.2} µs{reading:>9.2} µs{bytes:>10} B{dropped:>9}");
}
