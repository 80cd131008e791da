//! The command-line flags that make up a configuration.

use std::net::SocketAddr;
use std::path::PathBuf;

/// Where the process listens and keeps its data. Shared by `serve` and `demo`.
#[derive(Clone, Debug, clap::Args)]
pub struct ListenFlags {
    /// The address that applications connect to
    #[arg(long, env = "FIRSTLIGHT_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:7380")]
    pub listen: SocketAddr,
    /// The address of the live page, /metrics and the health checks
    #[arg(long, env = "FIRSTLIGHT_ADMIN", value_name = "ADDR", default_value = "127.0.0.1:7381")]
    pub admin: SocketAddr,
    /// Serve the live page off loopback without a token
    #[arg(long, env = "FIRSTLIGHT_OPEN_ADMIN")]
    pub open_admin: bool,
    /// Where history is kept [default: $XDG_DATA_HOME/firstlight]
    #[arg(long, env = "FIRSTLIGHT_DATA_DIR", value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
}

#[derive(Clone, Debug, clap::Args)]
pub struct ServeFlags {
    #[command(flatten)]
    pub listen: ListenFlags,
    /// Write one JSON line per request to this file; `-` is standard output
    #[arg(long, env = "FIRSTLIGHT_REQUEST_LOG", value_name = "FILE")]
    pub request_log: Option<PathBuf>,
    /// Threads that forward requests [default: the machine's cores, up to 4]
    #[arg(long, env = "FIRSTLIGHT_WORKERS", value_name = "N")]
    pub workers: Option<std::num::NonZeroUsize>,
}
