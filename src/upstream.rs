//! Connections to upstreams: dialling, TLS, pools and outbound proxies.

mod dial;
mod error;
mod http1;
mod http2;
mod link;
mod pool;
mod socket;
mod target;
mod tls;
mod tunnel;

pub use dial::DialTimes;
pub use error::{DialError, SendError};
pub use link::{BoxError, Link, RequestBody, ResponseBody};
pub use pool::Pool;
pub use socket::Socket;
pub use target::Target;
