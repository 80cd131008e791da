//! Finds out whether the server can be used, and says why not.

use redis::{Client, ErrorKind, RedisError, ServerErrorKind};

use super::layout::{Cursor, Polled};
use super::{Error, link};
use crate::config::Secret;

pub struct Trial {
    /// Without the URL's user and password.
    pub address: String,
    pub failure: Option<String>,
}

/// Connects and reads as a replica would. It writes nothing.
pub async fn trial(url: &Secret) -> Result<Trial, Error> {
    let client = Client::open(url.0.as_str())?;
    let read = async {
        let mut pipeline = redis::pipe();
        Cursor::at_start().poll(&mut pipeline);
        pipeline.query_async::<Polled>(&mut link::connect(&client).await?).await
    };
    let failure = read.await.err().as_ref().map(explain);
    Ok(Trial { address: client.get_connection_info().addr().to_string(), failure })
}

/// The cause, with the fix where that is known.
pub fn explain(error: &RedisError) -> String {
    let cause = error.to_string();
    match error.kind() {
        ErrorKind::AuthenticationFailed => "it rejected the user or password in the URL".to_owned(),
        _ if cause.contains("NOAUTH") => "it wants a password, and the URL has none".to_owned(),
        ErrorKind::Server(ServerErrorKind::NoPerm) => format!("its ACL user lacks a right: {cause}"),
        _ if cause.contains("UnknownIssuer") => {
            "its certificate is not trusted. For a private CA, set SSL_CERT_FILE to the CA's PEM file".to_owned()
        }
        _ => cause,
    }
}
