//! What a server may start on its own: connections to the forwarded agent and forwarded ports.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use russh::Channel;
use russh::client::{ChannelOpenHandle, Handle, Handler, Msg, Session};
use russh::keys::PublicKeyOrCertificate;
use russh::keys::agent::AgentSessionBinding;
use russh::keys::agent::client::AgentClient;
use tokio::io::copy_bidirectional;
use tokio::net::{TcpStream, UnixStream};

use super::host::Host;
use super::within;
use crate::diagnostic::Diagnostic;
use crate::roster::ssh_config::{Line, split_port};
use crate::transport::Error;

/// What the connection's own task and the host's thread tell each other.
#[derive(Clone, Default)]
pub struct Events {
    pub presented: Arc<OnceLock<PublicKeyOrCertificate>>,
    /// Unset until the login has succeeded, and for ever on a jump host.
    granted: Arc<OnceLock<Granted>>,
}

struct Granted {
    agent: Option<PathBuf>,
    binding: Option<AgentSessionBinding>,
    ports: Vec<Forward>,
}

#[derive(Clone)]
struct Forward {
    address: String,
    port: u16,
    destination: (String, u16),
}

impl Forward {
    fn parse(line: &Line) -> Result<Self, Diagnostic> {
        let parse = |listen: &str, destination: &str| {
            let (address, port) = match split_port(listen) {
                (port, None) => ("localhost", port),
                ("*", Some(port)) => ("", port),
                (address, Some(port)) => (address, port),
            };
            let (host, host_port) = split_port(destination);
            Some(Self {
                address: address.into(),
                port: port.parse().ok().filter(|port| *port != 0)?,
                destination: (host.into(), host_port?.parse().ok()?),
            })
        };
        let forward = match &line.words()[..] {
            [listen, destination] => parse(listen, destination),
            _ => None,
        };
        forward.ok_or_else(|| {
            line.fault(format!(
                "`{}` is not `[address:]port host:port`",
                line.value
            ))
        })
    }
}

impl Events {
    /// Opens the host's end of each forward that the user asked for.
    pub async fn grant(&self, host: &Host, handle: &Handle<Self>) -> Result<(), Error> {
        let forwards = host.settings.all("RemoteForward").map(Forward::parse);
        let is_cleared = host.settings.flag("ClearAllForwardings") == Some(true);
        let ports = forwards
            .filter(|_| !is_cleared)
            .collect::<Result<Vec<_>, _>>()?;
        let granted = self.granted.get_or_init(|| Granted {
            agent: host.forwarded_agent(),
            binding: handle.agent_session_binding().cloned(),
            ports,
        });
        for Forward { address, port, .. } in &granted.ports {
            let request = async { Ok(handle.tcpip_forward(address, (*port).into()).await) };
            if within(host, request).await?.is_err() {
                let headline = format!("cannot forward port {port} of {}", host.name);
                let refusal = Diagnostic::new(
                    headline,
                    "the port is taken, or the host forbids forwarding",
                );
                if host.settings.flag("ExitOnForwardFailure") == Some(true) {
                    let hint =
                        "to go on without it, put `ExitOnForwardFailure=no` in `ssh_options`";
                    return Err(refusal.hint(hint.to_owned()).into());
                }
                log::warn!("{refusal}");
            }
        }
        Ok(())
    }
}

/// A request whose `reply` is dropped is refused.
impl Handler for Events {
    type Error = russh::Error;

    /// Only notes the key. Judging it may mean asking the user, which must not hold up the
    /// threads that all hosts share, so the host's own thread does that before it sends anything.
    async fn check_server_key(
        &mut self,
        key: &PublicKeyOrCertificate,
    ) -> Result<bool, Self::Error> {
        let certificate = key.certificate().cloned();
        let copy = certificate.map_or_else(|| key.public_key().into(), Into::into);
        Ok(self.presented.set(copy).is_ok())
    }

    async fn server_channel_open_agent_forward(
        &mut self,
        channel: Channel<Msg>,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> Result<(), Self::Error> {
        let granted = self.granted.clone();
        tokio::spawn(async move {
            let granted = granted.get()?;
            let mut socket = UnixStream::connect(granted.agent.as_ref()?).await.ok()?;
            if let Some(binding) = &granted.binding {
                // This lets the agent enforce the limits on where a key may be used.
                let _ = AgentClient::connect(&mut socket)
                    .bind_session(binding, true)
                    .await;
            }
            reply.accept().await;
            let mut stream = channel.into_stream();
            copy_bidirectional(&mut stream, &mut socket).await.ok()
        });
        Ok(())
    }

    async fn server_channel_open_forwarded_tcpip(
        &mut self,
        channel: Channel<Msg>,
        _address: &str,
        port: u32,
        _peer_address: &str,
        _peer_port: u32,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> Result<(), Self::Error> {
        let granted = self.granted.clone();
        tokio::spawn(async move {
            let forward = granted
                .get()?
                .ports
                .iter()
                .find(|it| u32::from(it.port) == port)?;
            let mut socket = TcpStream::connect(&forward.destination).await.ok()?;
            reply.accept().await;
            let mut stream = channel.into_stream();
            copy_bidirectional(&mut stream, &mut socket).await.ok()
        });
        Ok(())
    }
}
