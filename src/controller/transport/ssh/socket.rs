//! The TCP connection under a direct login.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpStream, lookup_host};
use tokio::time::timeout;

use super::host::Host;
use crate::transport::channel::silent;

/// Tries each of the host's addresses. They share the time, so a dead one cannot use it all.
pub async fn connect(host: &Host) -> io::Result<impl AsyncRead + AsyncWrite + use<>> {
    let family = host.settings.word("AddressFamily").unwrap_or_default();
    let found = lookup_host((host.name.as_str(), host.port)).await?;
    let unwanted = |is_ipv4| if is_ipv4 { "inet6" } else { "inet" };
    let addresses: Vec<_> = found
        .filter(|it| family != unwanted(it.is_ipv4()))
        .collect();
    let mut failure = io::Error::other("it has no address in that `AddressFamily`");
    for address in &addresses {
        match timeout(
            host.timeout.div_f32(addresses.len() as f32),
            TcpStream::connect(address),
        )
        .await
        {
            Ok(Ok(stream)) => {
                stream.set_nodelay(true)?;
                let (reader, writer) = stream.into_split();
                return Ok(tokio::io::join(Acknowledging(reader), writer));
            }
            Ok(Err(error)) => failure = error,
            Err(_) => failure = silent(host.timeout),
        }
    }
    Err(failure)
}

/// Until a session starts, sshd holds each small packet back until the last is acknowledged, and
/// Linux delays acknowledgements by 40 ms. `TCP_QUICKACK` ends that, but only until the next read.
struct Acknowledging(tokio::net::tcp::OwnedReadHalf);

impl AsyncRead for Acknowledging {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let outcome = Pin::new(&mut self.0).poll_read(context, buffer);
        #[cfg(target_os = "linux")]
        if outcome.is_pending() {
            let _ = self.0.as_ref().set_quickack(true);
        }
        outcome
    }
}
