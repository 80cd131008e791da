use super::Exposure::{Loopback, Network, Open};
use super::*;

fn ask(exposure: Exposure, token: Option<&str>, headers: &[(&'static str, &str)]) -> Result<(), Denial> {
    let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
    check(&headers, exposure, token.map(|token| Secret(token.into())).as_ref())
}

#[test]
fn without_a_token_only_hosts_that_no_site_can_own_are_served() {
    for exposure in [Loopback, Open] {
        for host in ["localhost:7381", "LOCALHOST", "127.0.0.1:7381", "[::1]:7381", "192.0.2.7", "page.localhost"] {
            assert_eq!(ask(exposure, None, &[("host", host)]), Ok(()), "{host}");
        }
        for host in ["site.example", "localhost.site.example", "127.0.0.1.site.example:7381", "a@localhost", ""] {
            assert_eq!(ask(exposure, None, &[("host", host)]), Err(Denial::Host), "{host}");
        }
        assert_eq!(ask(exposure, None, &[]), Err(Denial::Host));
    }
}

#[test]
fn an_open_port_also_answers_to_the_names_of_a_private_network() {
    for host in ["firstlight:7381", "firstlight.ai.svc.cluster.local", "proxy.internal"] {
        assert_eq!(ask(Open, None, &[("host", host)]), Ok(()));
        assert_eq!(ask(Loopback, None, &[("host", host)]), Err(Denial::Host));
    }
}

#[test]
fn off_loopback_it_is_closed_unless_told_otherwise() {
    let exposure = |address: &str, open| Exposure::of(address.parse().unwrap(), open);
    assert_eq!([exposure("0.0.0.0", false), exposure("::", true), exposure("::1", false)], [Network, Open, Loopback]);
    assert_eq!(ask(Network, None, &[("host", "localhost")]), Err(Denial::Closed));
}

#[test]
fn a_token_is_needed_wherever_it_is_set() {
    let basic = |pair: &str| format!("Basic {}", base64::engine::general_purpose::STANDARD.encode(pair));
    for exposure in [Loopback, Open, Network] {
        let offer = |value: &str| ask(exposure, Some("se:cret"), &[("host", "ops.example"), ("authorization", value)]);
        for right in ["Bearer se:cret", "bearer se:cret", &basic(":se:cret"), &basic("anyone:se:cret")] {
            assert_eq!(offer(right), Ok(()), "{right}");
        }
        for wrong in ["Bearer se:cre", "Bearer se:crets", "Bearer ", "se:cret", "Basic !", &basic("se:cret")] {
            assert_eq!(offer(wrong), Err(Denial::Token), "{wrong}");
        }
        assert_eq!(ask(exposure, Some("se:cret"), &[("host", "localhost")]), Err(Denial::Token));
    }
}

#[test]
fn another_site_may_link_to_the_page_but_not_call_it() {
    let from =
        |site, mode| ask(Loopback, None, &[("host", "localhost"), ("sec-fetch-site", site), ("sec-fetch-mode", mode)]);
    assert_eq!(from("cross-site", "navigate"), Ok(()));
    assert_eq!(from("same-origin", "cors"), Ok(()));
    assert_eq!(from("cross-site", "no-cors"), Err(Denial::OtherSite));
}
