//! The arrangements that most tests start from, and the names that most of them use.

pub use h2::Reason;
pub use http::{Method, Request};
pub use serde_json::Value;
pub use tokio::io::{AsyncReadExt, AsyncWriteExt};
pub use tokio::net::{TcpListener, TcpStream};

pub use crate::support::chat::{self, FINISH, ROLE, token};
pub use crate::support::client::{Answer, Body, Client, With, get, post, request, upload};
pub use crate::support::net::*;
pub use crate::support::process::{CONFIG, Launch, Proxy, REQUEST_LOG, TLS};
pub use crate::support::upstream::{Call, Quirks, Upstream};
pub use crate::support::wait::{soon, until};

/// Each version of HTTP on the client's side with each on the upstream's. A failing test's output names the pair.
pub fn version_pairs() -> impl Iterator<Item = (Protocol, Protocol)> {
    [(HTTP1, HTTP1), (HTTP1, HTTP2), (HTTP2, HTTP1), (HTTP2, HTTP2)].into_iter().inspect(|pair| println!("{pair:?}"))
}

/// Names each case in a failing test's output.
pub fn each<T: std::fmt::Debug>(cases: impl IntoIterator<Item = T>) -> impl Iterator<Item = T> {
    cases.into_iter().inspect(|case| println!("{case:?}"))
}

/// A proxy in front of one upstream, `a`. `more` follows that upstream's table.
pub async fn single(protocol: Protocol, more: &str) -> (Proxy, Upstream) {
    let upstream = Upstream::start(protocol).await;
    (Proxy::start(&format!("{}{more}", upstream.table("a"))).await, upstream)
}

/// A route to `a` alone. More keys can follow.
pub const ROUTE_TO_A: &str = "[[routes]]\nupstreams = ['a']\n";
/// A route that tries `a`, then `b`. More keys can follow.
pub const A_THEN_B: &str = "[[routes]]\nupstreams = ['a', 'b']\nobjective = 'order'\n";

/// A proxy in front of `a` and `b`. `of_each` follows both tables, and `routes` comes last.
pub async fn pair(of_each: &str, routes: &str) -> (Proxy, Upstream, Upstream) {
    let (a, b) = (Upstream::start(HTTP1).await, Upstream::start(HTTP1).await);
    let config = format!("{}{of_each}\n{}{of_each}\n{routes}", a.table("a"), b.table("b"));
    (Launch::new(&config).env("KEY", "held-key").start().await, a, b)
}

/// Sends a request, checks that this upstream gets it, and answers it. Returns the connection that it came on.
pub async fn round_trip(proxy: &Proxy, upstream: &mut Upstream, request: Request<Body>) -> usize {
    let pending = proxy.send(request).await;
    let call = upstream.next_whole().await;
    let connection = call.connection;
    call.stream("hello").await;
    assert_eq!(pending.whole().await.text(), chat::stream_of("hello"));
    connection
}

/// A chat stream whose first token has reached the client.
pub async fn open_stream(client: &mut Client, upstream: &mut Upstream) -> (Call, Answer) {
    let pending = client.send(chat::streamed()).await;
    let mut call = upstream.next_whole().await;
    call.begin_stream(token("one")).await;
    let mut answer = pending.head().await;
    answer.expect(&token("one")).await;
    (call, answer)
}

/// Ends what [`open_stream`] began, and checks that the client has all of it.
pub async fn close_stream((call, answer): (Call, Answer)) {
    call.finish_stream().await;
    assert_eq!(answer.whole().await.text(), token("one") + FINISH);
}

/// A record's attempts, each as the values of these fields.
pub fn attempts(record: &Value, fields: &[&str]) -> Vec<String> {
    let describe = |attempt: &Value| {
        let values: Vec<_> = fields.iter().map(|&field| attempt[field].to_string().replace('"', "")).collect();
        values.join(" ")
    };
    record["attempts"].as_array().unwrap().iter().map(describe).collect()
}

pub fn tries(record: &Value) -> Vec<String> {
    attempts(record, &["upstream", "outcome"])
}

/// A connection on which these bytes have been sent.
pub async fn raw(proxy: &Proxy, bytes: &str) -> TcpStream {
    let mut stream = TcpStream::connect(proxy.listen).await.unwrap();
    stream.write_all(bytes.as_bytes()).await.unwrap();
    stream
}

/// Reads up to and including `end`, and no further.
pub async fn read_through(stream: &mut (impl AsyncReadExt + Unpin), end: &str) -> String {
    let mut read = Vec::new();
    while !read.ends_with(end.as_bytes()) {
        let byte = soon("byte", stream.read_u8()).await;
        read.push(byte.unwrap_or_else(|error| panic!("{error} after {:?}", String::from_utf8_lossy(&read))));
    }
    String::from_utf8(read).unwrap()
}

/// All that comes until the connection closes, however it closes.
pub async fn read_until_closed(stream: &mut (impl AsyncReadExt + Unpin)) -> String {
    let mut read = Vec::new();
    let _ = soon("close", stream.read_to_end(&mut read)).await;
    String::from_utf8_lossy(&read).into()
}

/// Bytes in which a lost, repeated or misplaced piece shows.
pub fn noise(length: usize) -> Vec<u8> {
    (0..length.div_ceil(4) as u32).flat_map(|at| at.wrapping_mul(0x9E37_79B9).to_le_bytes()).take(length).collect()
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}
