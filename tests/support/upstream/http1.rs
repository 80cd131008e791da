//! Just enough of an HTTP/1.1 server to see what was sent, and to answer wrongly on purpose.

use http::{HeaderMap, HeaderName};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use super::Connection;
use super::call::{Call, Wire};
use crate::support::net::Io;

pub type Socket = BufReader<Box<dyn Io>>;

pub struct Exchange {
    pub socket: Socket,
    connection: Connection,
    /// Of the request's body, or of its current chunk.
    unread: usize,
    more_chunks: bool,
    answer_is_chunked: bool,
}

/// Waits for one request. The connection is served again when its answer has ended.
pub(super) async fn serve(mut socket: Socket, connection: Connection) -> Option<()> {
    let request_line = connection.closing.run_until_cancelled(line(&mut socket)).await??;
    let mut words = request_line.split(' ');
    let (method, target) = (words.next()?.parse().ok()?, words.next()?.to_owned());
    let mut headers = fields(&mut socket).await?;
    let host = headers.remove("host")?.to_str().ok()?.to_owned();
    let unread = headers.get("content-length").map_or(0, |length| length.to_str().unwrap().parse().unwrap());
    let more_chunks = headers.remove("transfer-encoding").is_some();
    let (calls, number) = (connection.calls.clone(), connection.number);
    let wire = Wire::Http1(Exchange { socket, connection, unread, more_chunks, answer_is_chunked: false });
    calls.send(Call { method, target, host, headers, body: Vec::new(), connection: number, wire }).ok()
}

async fn line(socket: &mut Socket) -> Option<String> {
    let mut line = String::new();
    socket.read_line(&mut line).await.ok()?;
    line.strip_suffix("\r\n").map(String::from)
}

async fn fields(socket: &mut Socket) -> Option<HeaderMap> {
    let mut fields = HeaderMap::new();
    while let Some((name, value)) = line(socket).await?.split_once(':') {
        fields.append(name.parse::<HeaderName>().ok()?, value.trim().parse().ok()?);
    }
    Some(fields)
}

fn lines_of(fields: &[(&str, &str)]) -> String {
    fields.iter().flat_map(|&(name, value)| [name, ": ", value, "\r\n"]).collect()
}

impl Exchange {
    pub async fn read_piece(&mut self, body: &mut Vec<u8>) -> Option<bool> {
        if self.unread == 0 && self.more_chunks {
            self.unread = usize::from_str_radix(&line(&mut self.socket).await?, 16).ok()?;
            if self.unread == 0 {
                self.more_chunks = false;
                fields(&mut self.socket).await?;
            }
        }
        if self.unread == 0 {
            return Some(false);
        }
        body.reserve(self.unread.min(64 << 10));
        let count = (&mut self.socket).take(self.unread as u64).read_buf(body).await.ok().filter(|&count| count > 0)?;
        self.unread -= count;
        if self.unread == 0 && self.more_chunks {
            line(&mut self.socket).await?;
        }
        Some(true)
    }

    pub async fn head(&mut self, status: u16, headers: &[(&str, &str)], for_head: bool) {
        let has_body = !for_head && !matches!(status, ..200 | 204 | 304);
        self.answer_is_chunked = has_body && headers.iter().all(|&(name, _)| name != "content-length");
        let framing = if self.answer_is_chunked { "transfer-encoding: chunked\r\n" } else { "" };
        self.write(format!("HTTP/1.1 {status} Status\r\n{}{framing}\r\n", lines_of(headers)).as_bytes()).await;
    }

    pub async fn send(&mut self, bytes: &[u8]) {
        if self.answer_is_chunked {
            self.write(&[format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat()).await;
        } else {
            self.write(bytes).await;
        }
    }

    pub async fn end(mut self, trailers: &[(&str, &str)]) {
        if self.answer_is_chunked {
            self.write(format!("0\r\n{}\r\n", lines_of(trailers)).as_bytes()).await;
        }
        tokio::spawn(async move {
            while self.read_piece(&mut Vec::new()).await? {}
            serve(self.socket, self.connection).await
        });
    }

    pub async fn closed(&mut self) {
        let _ = tokio::io::copy(&mut self.socket, &mut tokio::io::sink()).await;
    }

    async fn write(&mut self, bytes: &[u8]) {
        let _ = self.socket.write_all(bytes).await;
        let _ = self.socket.flush().await;
    }
}
