//! `firstlight serve`.

use std::fmt::Write as _;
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
    let options = Options {
        listen: flags.listen.clone(),
        request_log: flags.request_log.clone(),
        workers: flags.workers,
        terminal: true,
        simulated: false,
    };
    let server = Server::start(config, options)?;
    let (version, base_url, admin) = (env!("CARGO_PKG_VERSION"), server.base_url(), server.admin_addr());
    let banner = format!(
        "firstlight {version}\n{upstreams}  base URL   {base_url}\n  live page  http://{admin}/\n  metrics    http://{admin}/metrics\n"
    );
    // Standard output stays clean when the request log has it. A closed stream is no reason not to serve.
    let _ = if flags.request_log.as_deref().is_some_and(|path| path.as_os_str() == "-") {
        std::io::Write::write_all(&mut std::io::stderr(), banner.as_bytes())
    } else {
        std::io::Write::write_all(&mut std::io::stdout(), banner.as_bytes())
    };
    Ok(server)
}

/// A URL's query is left out: it can hold a key.
fn describe_upstreams(config: &Config) -> String {
    config.upstreams.iter().fold(String::new(), |mut lines, upstream| {
        let url = upstream.url.to_string();
        let _ = writeln!(lines, "  upstream   {} at {}", upstream.name, url.split('?').next().unwrap_or_default());
        lines
    })
}
