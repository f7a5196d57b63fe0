//! The way to an SSH server: direct, through jump hosts, or through a ProxyCommand.

use std::sync::Arc;
use std::time::{Duration, Instant};

use russh::client::{self, GexParams};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::time::timeout;

use super::forward::Events;
use super::host::Host;
use super::{Client, Session, algorithms, keywords, socket, unreachable, within};
use crate::memo::Memo;
use crate::roster::ssh_config::Line;
use crate::transport::{Error, program};

const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(60);
const KEEPALIVE_COUNT: usize = 3;
/// How long a ProxyCommand that has failed gets to say why, and a jump host to show that it lives.
const GRACE: Duration = Duration::from_secs(1);

/// The last login to each jump host, which all hosts behind it share, and when it ended.
pub type Jumps = Memo<String, Arc<Slot>>;

type Slot = tokio::sync::Mutex<Option<(Result<Arc<Session>, Error>, Instant)>>;

impl Client {
    /// The host has then proved that it holds a key, which is still to be judged.
    pub(super) async fn shake_hands(&self, host: &Host, hops: &[Host]) -> Result<Session, Error> {
        keywords::check(&host.settings, &self.files()?.unknown)?;
        match (hops, host.proxy()) {
            ([earlier @ .., hop], _) => self.through_jump(host, hop, earlier).await,
            ([], Some(line)) => self.through_command(host, line).await,
            ([], None) => {
                let stream = within(host, async { Ok(socket::connect(host).await?) }).await?;
                self.over(host, stream).await
            }
        }
    }

    async fn over(
        &self,
        host: &Host,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    ) -> Result<Session, Error> {
        let (known_types, has_authority) = self.expected_keys(host)?;
        let interval = host
            .settings
            .time("ServerAliveInterval")?
            .unwrap_or(KEEPALIVE_INTERVAL);
        let config = client::Config {
            preferred: algorithms::preferred(&host.settings, &known_types, has_authority),
            keepalive_interval: Some(interval).filter(|interval| !interval.is_zero()),
            keepalive_max: host
                .settings
                .number("ServerAliveCountMax")?
                .unwrap_or(KEEPALIVE_COUNT),
            // OpenSSH's smallest group. The library's own minimum shuts out older hosts.
            gex: GexParams::new(2048, 3072, 8192).unwrap_or_default(),
            ..client::Config::default()
        };
        let events = Events::default();
        let handle = within(
            host,
            client::connect_stream(Arc::new(config), stream, events.clone()),
        )
        .await?;
        let (host, proxy) = (host.clone(), None);
        Ok(Session {
            handle,
            events,
            host,
            proxy,
        })
    }

    async fn through_command(&self, host: &Host, line: &Line) -> Result<Session, Error> {
        let mut command = program::carrier(&host.settings.expand(&line.value));
        command.kill_on_drop(true);
        let (child, stdin, stdout, mut stderr) = program::spawn(command)?;
        let said = tokio::spawn(async move {
            let mut said = Vec::new();
            let _ = (&mut stderr).take(2000).read_to_end(&mut said).await;
            let _ = tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await;
            String::from_utf8_lossy(&said).into_owned()
        });
        match self.over(host, tokio::io::join(stdout, stdin)).await {
            Ok(session) => Ok(Session {
                proxy: Some(child),
                ..session
            }),
            Err(Error::Unreachable { cause, .. }) => {
                let said = timeout(GRACE, said).await.ok().and_then(Result::ok);
                let said = said.unwrap_or_default();
                let cause = format!("through its ProxyCommand: {cause}\n{said}");
                Err(unreachable(host, cause))
            }
            Err(error) => Err(error),
        }
    }

    async fn through_jump(
        &self,
        host: &Host,
        hop: &Host,
        earlier: &[Host],
    ) -> Result<Session, Error> {
        let last = hop.hop_name.as_ref().unwrap_or(&hop.name);
        let way = earlier.iter().chain([hop]).map(Host::sharing_key);
        let slot = self.jumps.get(way.collect(), Arc::default);
        let jump = self.shared_login(&slot, hop, earlier).await;
        let jump = jump.map_err(|cause| Error::Jump {
            hop: last.into(),
            cause: Box::new(cause),
        })?;

        let open =
            jump.handle
                .channel_open_direct_tcpip(&host.name, host.port.into(), "127.0.0.1", 0);
        match within(host, open).await {
            Ok(channel) => self.over(host, channel.into_stream()).await,
            Err(error) => {
                // A login that died in silence, as when a laptop sleeps, must not be shared again.
                if timeout(GRACE, jump.handle.send_ping()).await.is_err() {
                    slot.lock().await.take();
                }
                Err(match error {
                    Error::Unreachable { cause, .. } => {
                        unreachable(host, format!("from the jump host {last}: {cause}"))
                    }
                    other => other,
                })
            }
        }
    }

    async fn shared_login(
        &self,
        slot: &Slot,
        hop: &Host,
        earlier: &[Host],
    ) -> Result<Arc<Session>, Error> {
        let asked = Instant::now();
        let mut slot = slot.lock().await;
        match &*slot {
            Some((Ok(session), _)) if !session.handle.is_closed() => return Ok(session.clone()),
            // The hosts that queued behind a failure share it, instead of each failing in turn.
            Some((Err(error), at)) if *at > asked || !error.is_transient() => {
                return Err(error.clone());
            }
            _ => {}
        }
        let outcome = Box::pin(self.authenticated(hop, earlier))
            .await
            .map(Arc::new);
        *slot = Some((outcome.clone(), Instant::now()));
        outcome
    }
}
