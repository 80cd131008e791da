use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::SignedDuration;
use jiff::Timestamp;
use proptest::prelude::*;
use rusqlite::Connection;
use rustix::io::Errno;
use tempfile::{TempDir, tempdir};

use super::store::Store;
use super::*;
use crate::config::Retention;
use crate::measure::Source;
use crate::report::synthetic::Traffic;

const FOREVER: Retention = Retention { max_age: Duration::MAX, max_bytes: u64::MAX };

fn traffic(count: usize) -> Vec<Record> {
    let mut traffic = Traffic::new(1);
    (0..count).map(|_| traffic.mixed()).collect()
}

fn pinned_records() -> Vec<Record> {
    include_str!("fixtures/version-1.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn stored(records: &[Record], per_batch: usize) -> TempDir {
    let dir = tempdir().unwrap();
    let mut store = Store::open(dir.path()).unwrap();
    records.chunks(per_batch).for_each(|batch| store.insert(batch).unwrap());
    dir
}

fn everything(dir: &Path) -> Vec<Record> {
    let (reader, mut records) = (Reader::open(dir).unwrap(), Vec::new());
    for &source in Source::ALL {
        assert_eq!(reader.of(source).scan(ALL_TIME, |record| records.push(record.clone())).unwrap(), 0);
    }
    records
}

fn connect(dir: &TempDir) -> Connection {
    Connection::open(file::path_in(dir.path())).unwrap()
}

fn wait_until(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting");
        std::thread::sleep(Duration::from_millis(10));
    }
}

mod format {
    use super::*;

    #[test]
    fn a_file_of_version_1_is_still_read() {
        let dir = tempdir().unwrap();
        connect(&dir).execute_batch(include_str!("fixtures/version-1.sql")).unwrap();
        assert_eq!(everything(dir.path()), pinned_records());
        append(dir.path(), &traffic(1)).unwrap();
        assert_eq!(everything(dir.path()).len(), pinned_records().len() + 1);
    }

    /// A field that was added to the record, and not to the encoding, fails here.
    #[test]
    fn every_field_is_stored() {
        let records = pinned_records();
        assert!(
            !serde_json::to_string(&Record { attempts: records[0].attempts[..1].into(), ..records[0].clone() })
                .unwrap()
                .contains("null")
        );
        assert_eq!(everything(stored(&records, 100).path()), records);
    }

    #[test]
    fn a_migration_keeps_the_records_and_a_failed_one_changes_nothing() {
        let dir = stored(&traffic(3), 1);
        let mut connection = connect(&dir);
        let steps = |later: &[&'static str]| [file::MIGRATIONS, later].concat();
        let add = "ALTER TABLE batches ADD COLUMN replica TEXT";
        assert!(file::migrate(&mut connection, &steps(&[add, "NONSENSE"])).is_err());
        assert_eq!(everything(dir.path()), traffic(3));
        for _ in 0..2 {
            file::migrate(&mut connection, &steps(&[add])).unwrap();
        }
        assert_eq!(
            connection.query_row("SELECT sum(count) FROM batches WHERE replica IS NULL", [], |row| row.get(0)),
            Ok(3)
        );
        assert!(Reader::open(dir.path()).unwrap_err().is_newer());
    }

    #[test]
    fn a_newer_file_is_refused_untouched_even_with_a_log_left_by_a_crash() {
        for crashed in [false, true] {
            let dir = stored(&traffic(3), 1);
            let newer = connect(&dir);
            newer.set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, crashed).unwrap();
            newer.pragma_update(None, "user_version", 99).unwrap();
            drop(newer);
            let contents = || ["history.db", "history.db-wal"].map(|name| std::fs::read(dir.path().join(name)).ok());
            let before = contents();
            let refusal = Writer::start(dir.path(), FOREVER).err().unwrap().to_string();
            assert!(refusal.contains("version 99") && refusal.contains("upgrade"), "{refusal}");
            assert!(append(dir.path(), &traffic(1)).unwrap_err().is_newer());
            assert!(contents() == before);
        }
    }

    #[test]
    fn writing_stops_when_a_newer_instance_migrates_the_file() {
        let dir = tempdir().unwrap();
        let mut store = Store::open(dir.path()).unwrap();
        store.insert(&traffic(1)).unwrap();
        connect(&dir).pragma_update(None, "user_version", 2).unwrap();
        assert!(store.insert(&traffic(1)).unwrap_err().is_newer());
    }

    #[test]
    fn another_programs_database_is_left_alone() {
        let dir = tempdir().unwrap();
        connect(&dir).execute_batch("CREATE TABLE commands (line)").unwrap();
        let before = std::fs::read(file::path_in(dir.path())).unwrap();
        assert!(append(dir.path(), &traffic(1)).unwrap_err().to_string().contains("move it away"));
        assert!(std::fs::read(file::path_in(dir.path())).unwrap() == before);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_value_comes_back_exactly(bits: u64, count: Option<u64>, nanosecond: i64, text: Option<String>) {
            let text = text.map(Into::into);
            let time = Timestamp::from_nanosecond(nanosecond.into()).unwrap();
            let tps = Some(f64::from_bits(bits));
            let record = Record { time, tps, input_tokens: count, model: text.clone(), trace_id: text, ..Record::default() };
            let mut read = Vec::new();
            codec::decode(&codec::encode(&[&record, &record]), &mut pinned_records()[0], |record| read.push(record.clone())).unwrap();
            prop_assert_eq!(format!("{read:?}"), format!("{:?}", [&record, &record]));
        }

        #[test]
        fn a_damaged_batch_never_yields_a_torn_record(cut: prop::sample::Index, byte: u8) {
            let mut bytes = codec::encode(&[&pinned_records()[0]]);
            let at = 1 + cut.index(bytes.len() - 1);
            let torn = codec::decode(&bytes[..at], &mut Record::default(), |_| panic!("half a record"));
            prop_assert_eq!(torn, Err(codec::Damaged));
            bytes[at] = byte;
            let _ = codec::decode(&bytes, &mut Record::default(), |_| {});
        }
    }
}

mod reading {
    use super::*;

    #[test]
    fn a_range_includes_its_start_and_not_its_end() {
        let (records, mut read) = (traffic(50), Vec::new());
        let dir = stored(&records, 7);
        let reader = Reader::open(dir.path()).unwrap();
        reader.scan(records[10].time..records[30].time, |record| read.push(record.clone())).unwrap();
        assert_eq!(read, records[10..30]);
        assert_eq!(reader.coverage().unwrap(), Some(records[0].time..=records[49].time));
        assert_eq!(reader.of(Source::Probe).coverage().unwrap(), None);
    }

    #[test]
    fn following_sees_each_record_once_even_one_stored_late() {
        let (records, dir) = (traffic(10), tempdir().unwrap());
        let (reader, mut cursor, mut read) = (Reader::open(dir.path()).unwrap(), Cursor::default(), Vec::new());
        let mut follow =
            |limit| reader.follow(ALL_TIME, &mut cursor, limit, |record| read.push(record.clone())).unwrap();
        assert!(follow(1), "a missing file is empty");
        [1..5, 5..10].into_iter().for_each(|part| append(dir.path(), &records[part]).unwrap());
        assert_eq!([follow(1), follow(100), follow(100)], [false, true, true]);
        append(dir.path(), &records[..1]).unwrap();
        assert!(follow(100));
        assert_eq!(read, [&records[1..], &records[..1]].concat());
    }

    #[test]
    fn a_damaged_batch_is_counted_and_the_others_are_read() {
        let dir = stored(&traffic(30), 10);
        connect(&dir).execute("UPDATE batches SET records = x'ff' WHERE id = 2", []).unwrap();
        let mut read = 0;
        let unreadable = Reader::open(dir.path()).unwrap().scan(ALL_TIME, |_| read += 1).unwrap();
        assert_eq!((read, unreadable), (20, 10));
    }
}

mod retention {
    use super::*;

    fn prune(dir: &TempDir, retention: Retention, now: Timestamp) {
        let mut store = Store::open(dir.path()).unwrap();
        while store.prune(retention, now).unwrap() {}
    }

    #[test]
    fn old_records_go_but_benchmark_runs_stay() {
        let mut records = traffic(100);
        (records[0].source, records[1].source) = (Source::Bench, Source::Probe);
        let dir = stored(&records, 10);
        let now = records[99].time.checked_add(SignedDuration::from_secs(1)).unwrap();
        prune(&dir, Retention { max_age: Duration::from_secs(40), ..FOREVER }, now);
        assert_eq!(everything(dir.path()), [&records[60..], &records[..1]].concat());
    }

    #[test]
    fn the_oldest_go_until_the_file_fits() {
        let records = traffic(4_000);
        let dir = stored(&records, 100);
        prune(&dir, Retention { max_bytes: 200_000, ..FOREVER }, records[0].time);
        let size = file::path_in(dir.path()).metadata().unwrap().len();
        assert!((170_000..=200_000).contains(&size), "{size}");
        assert!(records.ends_with(&everything(dir.path())));
    }
}

mod writing {
    use super::*;

    fn push(writer: &Writer, records: &[Record]) {
        records.iter().for_each(|record| writer.queue().push(Arc::new(record.clone())));
    }

    #[test]
    fn two_writers_share_a_new_directory() {
        let (records, dir) = (traffic(2_000), tempdir().unwrap());
        let data = dir.path().join("not/yet?made");
        let writers = [(); 2].map(|()| Writer::start(&data, FOREVER).unwrap());
        writers.iter().zip(records.chunks(1_000)).for_each(|(writer, records)| push(writer, records));
        std::thread::scope(|scope| writers.iter().for_each(|writer| _ = scope.spawn(|| writer.close())));
        assert_eq!(everything(&data), records);
    }

    #[test]
    fn a_directory_that_cannot_be_written_drops_and_counts_until_it_can() {
        let (records, dir) = (traffic(5), tempdir().unwrap());
        let data = dir.path().join("data");
        std::fs::write(&data, "a file is in the way").unwrap();
        let writer = Writer::start(&data, FOREVER).unwrap();
        push(&writer, &records[..3]);
        wait_until(|| writer.queue().dropped() == 3);
        std::fs::remove_file(&data).unwrap();
        push(&writer, &records[3..]);
        writer.close();
        assert_eq!((everything(&data), writer.queue().dropped()), (records[3..].to_vec(), 3));
    }

    #[test]
    fn a_failure_names_the_systems_cause_and_the_remedy() {
        let dir = tempdir().unwrap();
        std::fs::create_dir(file::path_in(dir.path())).unwrap();
        let failure = append(dir.path(), &traffic(1)).unwrap_err().to_string();
        assert!(failure.contains("Is a directory") && failure.ends_with("use --data-dir or --no-history"), "{failure}");
        for (errno, remedy) in
            [(Errno::ACCESS, "files writable"), (Errno::ROFS, "files writable"), (Errno::NOSPC, "Free")]
        {
            assert!(Problem::Unwritable(errno.into()).to_string().contains(remedy), "{errno}");
        }
    }

    #[test]
    fn a_deleted_file_is_made_again() {
        let (records, dir) = (traffic(2), tempdir().unwrap());
        let writer = Writer::start(dir.path(), FOREVER).unwrap();
        push(&writer, &records[..1]);
        wait_until(|| everything(dir.path()).len() == 1);
        std::fs::remove_file(file::path_in(dir.path())).unwrap();
        push(&writer, &records[1..]);
        writer.close();
        assert_eq!(everything(dir.path()), records[1..]);
    }

    #[test]
    fn a_new_retention_applies_without_a_restart() {
        let dir = stored(&traffic(10), 1);
        let writer = Writer::start(dir.path(), FOREVER).unwrap();
        writer.set_retention(Retention { max_bytes: 1, ..FOREVER });
        wait_until(|| everything(dir.path()).is_empty());
    }
}
