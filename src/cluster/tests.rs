//! What can be shown without a server. `.ci/checks/redis.sh` runs two replicas against a real one.

use std::net::TcpListener;

use futures_util::FutureExt;

use super::layout::{Cursor, write};
use super::*;
use crate::config::Config;
use crate::route::News;

/// The words of each command that publishes this news.
fn commands(news: &News, age: Duration) -> Vec<Vec<String>> {
    let mut pipeline = redis::pipe();
    write(&mut pipeline, news, age);
    let word = |arg| match arg {
        redis::Arg::Simple(bytes) => String::from_utf8_lossy(bytes).into_owned(),
        _ => unreachable!("no command scans"),
    };
    pipeline.cmd_iter().map(|command| command.args_iter().map(word).collect()).collect()
}

#[test]
fn affinity_is_read_back_as_written_and_expires() {
    let stored = News::Stored { key: 0xab, upstream: "us east".into() };
    let conversation = News::Conversation { key: 0xcd, upstream: "us east".into(), prompt_tokens: 2000 };
    for (news, question, written) in [
        (stored, Question::Stored(0xab), ["firstlight:stored:00000000000000ab", "2591999000", "us east"]),
        (
            conversation,
            Question::Conversation(0xcd),
            ["firstlight:conversation:00000000000000cd", "899000", "2000 us east"],
        ),
    ] {
        assert_eq!(commands(&news, Duration::from_secs(1)), [[&["PSETEX"], written.as_slice()].concat()]);
        assert_eq!(question.read(written[2]), Some(news));
    }
    assert_eq!(Question::Conversation(1).read("someone else's"), None);
}

#[test]
fn a_cooldown_loses_the_time_that_it_spent_on_the_way() {
    let cooldown = |seconds| News::Cooldown { key: 7, is_personal: true, pause: Duration::from_secs(seconds) };
    assert!(commands(&cooldown(30), Duration::from_secs(31)).is_empty());

    let fields = commands(&cooldown(30), Duration::from_secs(2))[0][6..].to_vec();
    let entries = [("1000-0", fields.clone()), ("50000-0", fields), ("50000-1", vec!["junk".into()])];
    let entries = entries.map(|(id, fields)| (id.to_owned(), fields)).to_vec();
    let mut cursor = Cursor::at_start();
    assert_eq!(cursor.advance(((53, 0), Some(vec![(String::new(), entries)]))), [cooldown(25)]);

    let mut next = redis::pipe();
    cursor.poll(&mut next);
    assert!(next.get_packed_pipeline().ends_with(b"50000-1\r\n"));
}

#[test]
fn a_server_that_never_answers_holds_up_neither_requests_nor_shutdown() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = Secret(format!("redis://{}", silent.local_addr().unwrap()));
    let router = Arc::new(Mutex::new(Router::new(&Config::default(), 1)));
    let cluster = Cluster::start(&url, router.clone(), Metrics::new(&Config::default(), router)).unwrap();
    let _connection = silent.accept().unwrap();
    assert_eq!(cluster.recall(Some("resp_1"), None).now_or_never(), Some(()));
    assert_eq!(cluster.recall(None, Some(1)).now_or_never(), Some(()));
    drop(cluster);
}
