use super::{Config, ONE, SECRET, file, serve, serve_in};

fn held(config: &Config, index: usize) -> Option<(&str, &str)> {
    config.upstreams[index].key.as_ref().map(|key| (key.header.as_str(), key.value.to_str().unwrap()))
}

#[test]
fn a_key_file_is_found_beside_the_configuration_however_it_was_saved() {
    let text = format!("{ONE}api_key_file = \"key\"");
    let load = |key: &[u8]| serve("", &[("f.toml", text.as_bytes()), ("key", key)]);
    for saved in
        [&b"k1"[..], b"k1\n", b"\xef\xbb\xbfk1\r\n\r\n", b"\xff\xfek\x001\0\r\0\n\0", b"\"k1\" \r\n", b"Bearer k1"]
    {
        assert_eq!(held(&load(saved).unwrap(), 0), Some(("authorization", "Bearer k1")), "{saved:?}");
    }
    assert!(load(b"\n").unwrap_err().contains("is empty"));
    assert!(load(b"k1\nk2\n").unwrap_err().contains("more than one line"));
}

#[test]
fn another_header_carries_the_bare_key() {
    let config = file(&format!("{ONE}api_key_env = \"A_KEY\"\napi_key_header = \"X-Api-Key\"")).unwrap();
    assert_eq!(held(&config, 0), Some(("x-api-key", "a_key")));
}

#[test]
fn a_key_from_a_flag_goes_to_one_host() {
    let pool = "--upstream a=http://a --upstream b=http://b";
    assert!(serve(&format!("{pool} --api-key-env A_KEY"), &[]).unwrap_err().contains("several hosts"));
    let config = serve(&format!("{pool} --api-key-env b=B_KEY"), &[]).unwrap();
    assert_eq!((held(&config, 0), held(&config, 1)), (None, Some(("authorization", "Bearer b_key"))));
}

#[test]
fn a_clients_key_never_reaches_two_hosts_by_accident() {
    let pool = |a: &str, b: &str| {
        let config = file(&format!("{ONE}{a}\n[upstreams.b]\nurl = \"https://b.example\"\n{b}"))?;
        Ok::<_, String>([0, 1].map(|index| config.upstreams[index].pass_client_key))
    };
    let (passes, strips) = ("pass_client_key = true", "pass_client_key = false");
    assert!(pool("", "").unwrap_err().contains("line 1: a client's key could reach both a.example and b.example"));
    assert!(pool(strips, "").unwrap_err().contains("line 4"));
    assert!(pool("", "[[routes]]\nupstreams = [\"a\"]\nfallback = [\"b\"]").is_err());
    assert_eq!(pool(passes, strips), Ok([true, false]));
    assert_eq!(pool("", "api_key_env = \"B_KEY\""), Ok([true, false]));
    let apart = "[[routes]]\nname = \"x\"\nprefix = \"/x\"\nupstreams = [\"a\"]\n[[routes]]\nupstreams = [\"b\"]";
    assert_eq!(pool("", apart), Ok([true, true]));

    let passing = |flags: &str| serve(flags, &[]).map(|config| config.upstreams[1].pass_client_key);
    assert_eq!(passing("--upstream http://h:1 --upstream https://H.:2"), Ok(true));
    assert!(passing("--upstream http://a --upstream http://b").unwrap_err().contains("--pass-client-key"));
    assert_eq!(passing("--pass-client-key --upstream http://a --upstream http://b"), Ok(true));
    assert_eq!(passing("--pass-client-key=false --upstream http://a --upstream http://b"), Ok(false));
}

#[test]
fn an_open_relay_is_refused_unless_it_is_meant() {
    let holding = format!("{ONE}api_key_env = \"A_KEY\"\n");
    let guarded = format!("{holding}[clients.bot]\nkey_env = \"BOT_KEY\"");
    let load = |flags, text: &str| serve(flags, &[("f.toml", text.as_bytes())]);
    for flags in ["--listen 0.0.0.0:1", "--listen [::]:1", "--listen 192.0.2.1:1"] {
        assert!(load(flags, &holding).unwrap_err().contains("open relay"));
        assert!(load(flags, &guarded).is_ok() && load(flags, ONE).is_ok());
    }
    for flags in ["--listen [::1]:1", "--listen 0.0.0.0:1 --open-relay", "--admin 0.0.0.0:1"] {
        assert!(load(flags, &holding).is_ok(), "{flags}");
    }
}

#[test]
fn variables_outrank_the_file_and_secrets_do_not_print() {
    let text =
        format!("{ONE}api_key_env = \"K\"\n[admin]\ntoken_file = \"t\"\n[cluster]\nredis_url = \"redis://file\"");
    let files = [("f.toml", text.as_bytes()), ("t", b"from-file\n")];
    let secrets = |config: Config| [config.admin_token, config.redis_url].map(|secret| secret.unwrap().0);
    let empty = |name: &str| Some(if name == "K" { SECRET } else { "" }.to_owned());
    assert_eq!(secrets(serve_in(&empty, "", &files).unwrap()), ["from-file", "redis://file"]);

    let url = format!("redis://:{SECRET}@h");
    let set = |name: &str| Some(if name == "FIRSTLIGHT_REDIS_URL" { &url } else { SECRET }.to_owned());
    let config = serve_in(&set, "", &files).unwrap();
    assert!(!format!("{config:?}").contains(SECRET));
    assert_eq!(secrets(config), [SECRET, &url]);
}

#[test]
fn certificates_are_read_and_must_fit_their_key() {
    let [own, other] = [(); 2].map(|()| rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap());
    let text = format!("{ONE}ca_file = \"cert\"\n[tls]\ncert_file = \"cert\"\nkey_file = \"key\"");
    let load = |cert: &str, key: &str| {
        serve("", &[("f.toml", text.as_bytes()), ("cert", cert.as_bytes()), ("key", key.as_bytes())])
    };
    let (cert, key) = (format!("\u{feff}{}", own.cert.pem().replace('\n', "\r\n")), own.signing_key.serialize_pem());

    let config = load(&cert, &key).unwrap();
    assert_eq!(config.upstreams[0].roots, [own.cert.der().clone()]);
    assert_eq!(config.listener_tls.unwrap().alpn_protocols, [&b"h2"[..], b"http/1.1"]);
    assert!(load(&cert, &other.signing_key.serialize_pem()).unwrap_err().contains("line 6: `key_file` does not fit"));
    assert!(load(&cert, &cert).unwrap_err().contains("no private key"));
    assert!(load(&key, &key).unwrap_err().contains("line 3: `ca_file` holds no whole certificate"));
}
