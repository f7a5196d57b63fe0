//! A login, and the commands that are run over it.

use std::sync::Arc;
use std::time::Duration;

use russh::client::Handle;
use russh::keys::PublicKeyOrCertificate;
use russh::{ChannelMsg, ChannelReadHalf, Pty};
use tokio::process::Child;
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::forward::Events;
use super::host::Host;
use super::{unreachable, within};
use crate::transport::channel::{Channel, Event, Runtime};
use crate::transport::{Error, Terminal};

/// What `ssh` exits with when the command was killed or never ran.
const NO_STATUS: i32 = 255;
const TIME_TO_SEND: Duration = Duration::from_millis(2);

/// A connection to an SSH server. Outside this folder, its key has been judged and it is logged in.
pub struct Session {
    pub(super) handle: Handle<Events>,
    pub(super) events: Events,
    pub(super) host: Host,
    /// The ProxyCommand, which is killed when this is dropped.
    #[expect(dead_code, reason = "it is held only to be dropped")]
    pub(super) proxy: Option<Child>,
}

impl Session {
    pub(super) fn host_key(&self) -> Result<&PublicKeyOrCertificate, Error> {
        let presented = self.events.presented.get();
        presented.ok_or_else(|| unreachable(&self.host, "it presented no host key"))
    }

    pub async fn answers(&self) -> bool {
        let pinged = within(&self.host, self.handle.send_ping()).await;
        pinged.is_ok() && !self.handle.is_closed()
    }

    /// The requests go out together and none is waited for: a refusal shows as the command's end.
    /// Without `text`, the login shell is started.
    pub fn open(
        self: &Arc<Self>,
        runtime: &Arc<Runtime>,
        text: Option<&str>,
        terminal: Option<Terminal>,
    ) -> Result<Channel, Error> {
        let host = &self.host;
        let (mut reader, writer) = runtime.block_on(within(host, async {
            let channel = self.handle.channel_open_session().await?;
            if host.forwarded_agent().is_some() {
                channel.agent_forward(false).await?;
            }
            let variables = host.settings.first("SetEnv");
            for setting in variables.into_iter().flat_map(|line| line.words()) {
                let (name, value) = setting.split_once('=').unwrap_or((&setting, ""));
                channel.set_env(false, name, value).await?;
            }
            if let Some(Terminal { kind, size }) = &terminal {
                let ((rows, columns), modes) = (*size.borrow(), [(Pty::IUTF8, 1)]);
                channel
                    .request_pty(true, kind, columns.into(), rows.into(), 0, 0, &modes)
                    .await?;
            }
            match text {
                Some(text) => channel.exec(true, text).await?,
                None => channel.request_shell(true).await?,
            }
            Ok(channel.split())
        }))?;
        let session = self.clone();
        let sink = writer.make_writer();
        let serve = |events, released| async move {
            let follow_size = async {
                let mut size = terminal?.size;
                while size.changed().await.is_ok() {
                    let (rows, columns) = *size.borrow();
                    writer
                        .window_change(columns.into(), rows.into(), 0, 0)
                        .await
                        .ok()?;
                }
                // No value, so that the end of this does not end the command.
                None::<()>
            };
            tokio::select! {
                Some(()) = follow_size => {}
                () = pass_on(&mut reader, events) => {}
                _ = released => {}
            }
            // Unread, the channel would stall the whole connection.
            drop(reader);
            let _ = within(&session.host, writer.close()).await;
            // russh cannot say when its queue has reached the wire, but the answer to a ping
            // proves it. The wait is short, so that a distant host does not delay the exit.
            let _ = timeout(TIME_TO_SEND, session.handle.send_ping()).await;
        };
        Ok(Channel::new(runtime, sink, host.timeout, serve))
    }
}

async fn pass_on(reader: &mut ChannelReadHalf, events: mpsc::Sender<Event>) {
    while let Some(message) = reader.wait().await {
        let event = match message {
            ChannelMsg::Data { data } => Event::Stdout(data.into()),
            ChannelMsg::ExtendedData { data, .. } => Event::Stderr(data.into()),
            ChannelMsg::ExitStatus { exit_status } => {
                Event::Exit(exit_status.try_into().unwrap_or(NO_STATUS))
            }
            ChannelMsg::ExitSignal { .. } => Event::Exit(NO_STATUS),
            ChannelMsg::Failure => {
                let refusal = b"the host refused to give a terminal or to run a command\n";
                let _ = events.send(Event::Stderr(refusal.into())).await;
                let _ = events.send(Event::Exit(NO_STATUS)).await;
                return;
            }
            ChannelMsg::Close => return,
            _ => continue,
        };
        if events.send(event).await.is_err() {
            return;
        }
    }
}
