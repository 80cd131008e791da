//! `firstlight serve`.

use std::fmt::Write as _;
use std::net::SocketAddr;
use std::process::ExitCode;

use crate::config::{self, Config, ServeFlags};
use crate::export;
use crate::server::{Options, Server};

pub type Args = ServeFlags;

pub fn run(flags: Args) -> super::Exit {
    export::init_logging();
    let server = start(&flags).inspect_err(|_| export::flush_logs())?;
    server.run_until_signal(|| config::load(&flags));
    Ok(ExitCode::SUCCESS)
}

fn start(flags: &Args) -> Result<Server, crate::upstream::BoxError> {
    let config = config::load(flags)?;
    let upstreams = describe_upstreams(&config);
    let closed_page = config::closed_page_warning(&config, &flags.listen);
    let options = Options {
        listen: flags.listen.clone(),
        request_log: flags.request_log.clone(),
        workers: flags.workers,
        terminal: true,
        simulated: false,
    };
    let server = Server::start(config, options)?;
    let banner = banner(&upstreams, &server.base_url(), server.admin_addr(), closed_page);
    // Standard output stays clean when the request log has it. A closed stream is no reason not to serve.
    let _ = if flags.request_log.as_deref().is_some_and(|path| path.as_os_str() == "-") {
        std::io::Write::write_all(&mut std::io::stderr(), banner.as_bytes())
    } else {
        std::io::Write::write_all(&mut std::io::stdout(), banner.as_bytes())
    };
    Ok(server)
}

fn banner(upstreams: &str, base_url: &str, admin: SocketAddr, warning: Option<&str>) -> String {
    let version = env!("CARGO_PKG_VERSION");
    let warning = warning.map(|warning| format!("warning: {warning}\n")).unwrap_or_default();
    format!(
        "firstlight {version}\n{upstreams}  base URL   {base_url}\n  live page  http://{admin}/\n  metrics    http://{admin}/metrics\n{warning}"
    )
}

/// A URL's query is left out: it can hold a key.
fn describe_upstreams(config: &Config) -> String {
    config.upstreams.iter().fold(String::new(), |mut lines, upstream| {
        let url = upstream.url.to_string();
        let _ = writeln!(lines, "  upstream   {} at {}", upstream.name, url.split('?').next().unwrap_or_default());
        lines
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::{ListenFlags, Secret};

    #[test]
    fn the_banner_says_when_the_live_page_is_closed_and_how_to_open_it() {
        let warns = |admin: &str, open_admin, token: Option<&str>| {
            let admin = admin.parse().unwrap();
            let flags = ListenFlags { listen: admin, admin, open_admin, data_dir: None };
            let config = Config { admin_token: token.map(|token| Secret(token.into())), ..Config::default() };
            let banner = banner("", "", admin, config::closed_page_warning(&config, &flags));
            ["answers 403", "FIRSTLIGHT_ADMIN_TOKEN", "--open-admin"].iter().all(|words| banner.contains(words))
        };
        assert!(warns("0.0.0.0:1", false, None) && warns("[::]:1", false, None));
        assert!(!warns("0.0.0.0:1", true, None) && !warns("0.0.0.0:1", false, Some("token")));
        assert!(!warns("127.0.0.1:1", false, None) && !warns("[::ffff:127.0.0.1]:1", false, None));
    }
}
