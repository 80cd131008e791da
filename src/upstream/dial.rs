//! Making one connection, and timing its parts.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use socket2::{SockRef, TcpKeepalive};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::target::Address;
use super::tls::Offer;
use super::{DialError, Socket, Target};

/// How long one address has before the next is tried beside it (RFC 8305).
const HEAD_START: Duration = Duration::from_millis(250);
/// Finds a peer that vanished, and keeps NAT entries alive through a long wait for a token.
const KEEPALIVE: TcpKeepalive =
    TcpKeepalive::new().with_time(Duration::from_secs(15)).with_interval(Duration::from_secs(5)).with_retries(3);
/// Keep-alive sleeps while sent bytes are unacknowledged, and retransmission alone goes on for a quarter of an hour.
#[cfg(target_os = "linux")]
const UNACKNOWLEDGED_LIMIT: Duration = Duration::from_secs(60);

/// A part that was not needed, or not reached, is `None`.
#[derive(Clone, Copy, Debug, Default)]
pub struct DialTimes {
    pub dns: Option<Duration>,
    /// With an outbound proxy, this includes opening the tunnel.
    pub tcp: Option<Duration>,
    pub tls: Option<Duration>,
    /// The TCP handshake with the address that answered. Unknown behind an outbound proxy.
    pub round_trip: Option<Duration>,
}

/// Fills in `times` as it goes, so that a dial that fails or is cancelled still shows how far it came.
pub(super) async fn dial(target: &Target, offer: Offer, times: &mut DialTimes) -> Result<Socket, DialError> {
    let (limit, mut phase) = (target.connect_timeout, "the DNS lookup");
    let steps = async {
        let address = target.proxy.as_ref().map_or(&target.address, |proxy| &proxy.address);
        let candidates = resolve(address, times).await?;

        phase = "the TCP connection";
        let started = Instant::now();
        let (stream, round_trip) = connect_to_any(candidates)
            .await
            .map_err(|cause| DialError::Connect { address: format!("{}:{}", address.host, address.port), cause })?;
        let mut socket = Socket::Plain(stream);
        if let Some(proxy) = &target.proxy {
            phase = "the tunnel through HTTPS_PROXY";
            socket = proxy.open(socket).await?;
        }
        times.tcp = Some(started.elapsed());
        times.round_trip = target.proxy.is_none().then_some(round_trip);

        if let Some(tls) = &target.tls {
            phase = "the TLS handshake";
            let started = Instant::now();
            socket = tls.handshake(socket, offer).await?;
            times.tls = Some(started.elapsed());
        }
        Ok(socket)
    };
    let result = timeout(limit, steps).await;
    result.unwrap_or(Err(DialError::Timeout { phase, limit }))
}

/// Asks on every dial, so that a changed address takes effect with the next connection.
async fn resolve(address: &Address, times: &mut DialTimes) -> Result<Vec<SocketAddr>, DialError> {
    if let Ok(ip) = address.host.parse::<IpAddr>() {
        return Ok(vec![(ip, address.port).into()]);
    }
    let started = Instant::now();
    let found = tokio::net::lookup_host((address.host.as_str(), address.port)).await;
    let found = found.map_err(|cause| DialError::Dns { host: address.host.clone(), cause })?;
    times.dns = Some(started.elapsed());
    Ok(alternate_families(found.collect()))
}

/// So that a broken IPv6 route costs one head start, not one per address.
fn alternate_families(addresses: Vec<SocketAddr>) -> Vec<SocketAddr> {
    let prefers_v6 = addresses.first().is_some_and(SocketAddr::is_ipv6);
    let (mut mixed, others): (Vec<_>, Vec<_>) = addresses.iter().partition(|address| address.is_ipv6() == prefers_v6);
    for (index, address) in others.into_iter().enumerate() {
        mixed.insert((2 * index + 1).min(mixed.len()), address);
    }
    mixed
}

async fn connect_to_any(candidates: Vec<SocketAddr>) -> io::Result<(TcpStream, Duration)> {
    let mut untried = candidates.into_iter();
    let mut trying = FuturesUnordered::new();
    let mut last_error = io::Error::other("the name has no address");
    loop {
        trying.extend(untried.next().map(connect));
        match timeout(HEAD_START, trying.next()).await {
            Ok(Some(Ok(connected))) => return Ok(connected),
            Ok(Some(Err(error))) => last_error = error,
            Ok(None) => return Err(last_error),
            Err(_still_trying) => {}
        }
    }
}

async fn connect(address: SocketAddr) -> io::Result<(TcpStream, Duration)> {
    let started = Instant::now();
    let stream = TcpStream::connect(address).await?;
    let round_trip = started.elapsed();
    stream.set_nodelay(true)?;
    SockRef::from(&stream).set_tcp_keepalive(&KEEPALIVE)?;
    #[cfg(target_os = "linux")]
    SockRef::from(&stream).set_tcp_user_timeout(Some(UNACKNOWLEDGED_LIMIT))?;
    Ok((stream, round_trip))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn address_families_take_turns() {
        let parse = |list: [&str; 5]| list.map(|text| text.parse::<SocketAddr>().unwrap()).to_vec();
        assert_eq!(
            alternate_families(parse(["[::1]:1", "[::1]:2", "127.0.0.1:3", "127.0.0.1:4", "127.0.0.1:5"])),
            parse(["[::1]:1", "127.0.0.1:3", "[::1]:2", "127.0.0.1:4", "127.0.0.1:5"])
        );
    }

    #[tokio::test]
    async fn a_refusing_address_is_passed_over() {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let deaf = tokio::net::TcpSocket::new_v4().unwrap();
        deaf.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let candidates = vec![deaf.local_addr().unwrap(), listener.local_addr().unwrap()];
        let (stream, _) = connect_to_any(candidates).await.unwrap();
        assert_eq!(stream.peer_addr().unwrap(), listener.local_addr().unwrap());
    }
}
