use super::*;

/// Takes `room` more bytes, and then is full.
#[derive(Default)]
struct Disk {
    room: usize,
    writes: Vec<Vec<u8>>,
}

impl Write for Disk {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let taken = bytes.len().min(self.room);
        if taken == 0 {
            return Err(ErrorKind::StorageFull.into());
        }
        self.room -= taken;
        self.writes.push(bytes[..taken].to_vec());
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn ids() -> Format {
    Box::new(|record, out| out.extend(record.id.bytes()))
}

fn writer(room: usize, chunk_size: usize) -> LineWriter<Disk> {
    let out = Disk { room, ..Disk::default() };
    LineWriter { lines: Lines::new("the log".into()), format: ids(), out, chunk_size, torn: false }
}

fn records(ids: &[&str]) -> Vec<Arc<Record>> {
    ids.iter().map(|id| Arc::new(Record { id: (*id).into(), ..Record::default() })).collect()
}

fn is_troubled(lines: &Lines) -> bool {
    lock(&lines.progress).troubled
}

#[test]
fn each_write_is_whole_lines_and_within_the_chunk_size_where_it_can_be() {
    let mut writer = writer(usize::MAX, 8);
    writer.write_batch(&records(&["one", "two", "three", "longer than eight", "x"]));
    assert_eq!(writer.out.writes, [&b"one\ntwo\n"[..], b"three\n", b"longer than eight\n", b"x\n"]);
}

#[test]
fn a_full_disk_counts_what_it_loses_and_heals_on_a_fresh_line() {
    let mut writer = writer(6, FILE_CHUNK);
    writer.write_batch(&records(&["one", "two", "three"]));
    writer.write_batch(&records(&["four"]));
    assert_eq!((writer.lines.queue.dropped(), is_troubled(&writer.lines)), (3, true));

    writer.out.room = usize::MAX;
    writer.write_batch(&records(&["five"]));
    assert_eq!(writer.out.writes.concat(), b"one\ntw\nfive\n");
    assert_eq!((writer.lines.queue.dropped(), is_troubled(&writer.lines)), (3, false));
}

#[test]
fn only_a_write_that_lasts_is_called_blocked() {
    let (lines, start) = (Lines::new("the log".into()), Instant::now());
    lines.warn_if_blocked(start + BLOCKED_AFTER);
    lock(&lines.progress).writing_since = Some(start);
    lines.warn_if_blocked(start + BLOCKED_AFTER / 2);
    assert!(!is_troubled(&lines));
    lines.warn_if_blocked(start + BLOCKED_AFTER);
    assert!(is_troubled(&lines));
}

#[test]
fn a_file_is_appended_to_after_ending_a_line_that_a_crash_cut() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("log");
    std::fs::write(&path, "old\ncu").unwrap();
    for id in ["one", "two"] {
        LineWriter::file(Lines::new("the log".into()), ids(), &path).unwrap().write_batch(&records(&[id]));
    }
    assert_eq!(std::fs::read_to_string(&path).unwrap(), "old\ncu\none\ntwo\n");
}

#[test]
fn a_non_blocking_stream_loses_nothing_when_it_fills() {
    let (mut sender, mut receiver) = std::os::unix::net::UnixStream::pair().unwrap();
    sender.set_nonblocking(true).unwrap();
    let reader = std::thread::spawn(move || io::copy(&mut receiver, &mut io::sink()).unwrap());
    assert!(write_patiently(&mut sender, &vec![b'x'; 2 << 20]).is_ok());
    drop(sender);
    assert_eq!(reader.join().unwrap(), 2 << 20);
}
