//! The command-line flags that make up a configuration.

use std::net::SocketAddr;
use std::path::PathBuf;

/// Where the upstreams come from. Shared by `serve`, `check` and `bench`.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct SourceFlags {
    /// A provider's base URL, as an SDK would be given it. Repeat it for a pool
    #[arg(long, env = "FIRSTLIGHT_UPSTREAM", value_name = "[NAME=]URL", value_delimiter = ',', hide_env_values = true)]
    pub upstream: Vec<String>,
    /// A configuration file, in TOML
    #[arg(long, env = "FIRSTLIGHT_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The environment variable that holds the key for an --upstream, sent as a bearer token
    #[arg(long, env = "FIRSTLIGHT_API_KEY_ENV", value_name = "[NAME=]VARIABLE", value_delimiter = ',')]
    #[arg(hide_env_values = true)]
    pub api_key_env: Vec<String>,
    /// Ask upstreams for exact token counts on streamed chat calls
    #[arg(long, env = "FIRSTLIGHT_REQUEST_USAGE", value_parser = switch)]
    pub request_usage: bool,
    /// Pass clients' own keys on even where a pool spans several hosts; with =false, pass them to none
    #[arg(long, env = "FIRSTLIGHT_PASS_CLIENT_KEY", value_name = "BOOL", value_parser = switch)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub pass_client_key: Option<bool>,
}

/// Where the process listens and keeps its data. Shared by `serve` and `demo`.
#[derive(Clone, Debug, clap::Args)]
pub struct ListenFlags {
    /// The address that applications connect to
    #[arg(long, env = "FIRSTLIGHT_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:7380")]
    #[arg(value_parser = address)]
    pub listen: SocketAddr,
    /// The address of the live page, /metrics and the health checks
    #[arg(long, env = "FIRSTLIGHT_ADMIN", value_name = "ADDR", default_value = "127.0.0.1:7381")]
    #[arg(value_parser = address)]
    pub admin: SocketAddr,
    /// Serve the live page off loopback without a token
    #[arg(long, env = "FIRSTLIGHT_OPEN_ADMIN", value_parser = switch)]
    pub open_admin: bool,
    /// Where history is kept [default: $XDG_DATA_HOME/firstlight]
    #[arg(long, env = "FIRSTLIGHT_DATA_DIR", value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
}

#[derive(Clone, Debug, clap::Args)]
pub struct ServeFlags {
    #[command(flatten)]
    pub source: SourceFlags,
    #[command(flatten)]
    pub listen: ListenFlags,
    /// Hold keys off loopback with no client keys: anyone who can connect can spend them
    #[arg(long, env = "FIRSTLIGHT_OPEN_RELAY", value_parser = switch)]
    pub open_relay: bool,
    /// Keep no history on disk
    #[arg(long, env = "FIRSTLIGHT_NO_HISTORY", value_parser = switch)]
    pub no_history: bool,
    /// Write one JSON line per request to this file; `-` is standard output
    #[arg(long, env = "FIRSTLIGHT_REQUEST_LOG", value_name = "FILE")]
    pub request_log: Option<PathBuf>,
    /// Threads that forward requests [default: the machine's cores, up to 4]
    #[arg(long, env = "FIRSTLIGHT_WORKERS", value_name = "N")]
    pub workers: Option<std::num::NonZeroUsize>,
}

/// Reads a boolean flag's variable.
pub fn switch(text: &str) -> Result<bool, &'static str> {
    match text.trim().to_ascii_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Ok(true),
        "0" | "false" | "no" | "off" | "" => Ok(false),
        _ => Err("use 1, 0, true or false"),
    }
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let text = text.trim();
    let on_loopback = text.strip_prefix("localhost:").unwrap_or(text).parse().map(|port| ([127, 0, 0, 1], port).into());
    on_loopback
        .or_else(|_| text.parse())
        .map_err(|_| "use an IP address and a port, such as 127.0.0.1:7380 or 0.0.0.0:7380")
}
