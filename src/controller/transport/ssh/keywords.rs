//! What the built-in client does about each option of ssh_config(5).
//!
//! An option that could send a login elsewhere or trust fewer keys is honoured or stops the login.

use super::settings::{Settings, is_off, is_on};
use crate::diagnostic::Diagnostic;
use crate::roster::ssh_config::{Line, Origin, matches_list};
use crate::value::suggest::did_you_mean;

const HONOURED: &str = "AddressFamily BatchMode CASignatureAlgorithms CertificateFile \
    ChallengeResponseAuthentication CheckHostIP Ciphers ClearAllForwardings ConnectTimeout \
    ExitOnForwardFailure ForwardAgent GlobalKnownHostsFile HashKnownHosts Host HostKeyAlgorithms \
    HostKeyAlias HostName IdentitiesOnly IdentityAgent IdentityFile IgnoreUnknown Include \
    KbdInteractiveAuthentication KexAlgorithms LogLevel MACs Match NumberOfPasswordPrompts \
    PasswordAuthentication Port PreferredAuthentications ProxyCommand ProxyJump \
    PubkeyAcceptedAlgorithms PubkeyAcceptedKeyTypes PubkeyAuthentication RemoteForward \
    RequiredRSASize RevokedHostKeys RSAMinSize ServerAliveCountMax ServerAliveInterval SetEnv \
    StrictHostKeyChecking Tag User UserKnownHostsFile";

/// Unless they are turned off, these direct a login or take trust away, and the client lacks them.
const STOPPING: &str = "BindAddress BindInterface CanonicalizeHostname KnownHostsCommand \
    ProxyUseFdpass RefuseConnection";

/// In a file these are meant for the user's own sessions, and a run loses nothing without them.
const FOR_SESSIONS: &str = "AddKeysToAgent Compression ControlMaster ControlPath ControlPersist \
    EscapeChar ForwardX11 ForwardX11Trusted IPQoS Protocol RequestTTY SendEnv TCPKeepAlive \
    UpdateHostKeys UseKeychain VisualHostKey XAuthLocation";

/// These add a way in, a reason for trust or a convenience, or OpenSSH itself has dropped them.
const LEFT_OUT: &str = "AFSTokenPassing AppleMultipath CanonicalDomains CanonicalizeFallbackLocal \
    CanonicalizeMaxDots CanonicalizePermittedCNAMEs ChannelTimeout Cipher CompressionLevel \
    ConnectionAttempts DSAAuthentication DynamicForward EnableEscapeCommandline EnableSSHKeysign \
    FallBackToRsh FingerprintHash ForkAfterAuthentication ForwardX11Timeout GatewayPorts \
    GlobalKnownHostsFile2 GSSAPIAuthentication GSSAPIClientIdentity GSSAPIDelegateCredentials \
    GSSAPIKexAlgorithms GSSAPIKeyExchange GSSAPIRenewalForcesRekey GSSAPIServerIdentity \
    GSSAPITrustDNS HostbasedAcceptedAlgorithms HostbasedAuthentication HostbasedKeyTypes \
    IdentityFile2 KbdInteractiveDevices KeepAlive KerberosAuthentication KerberosTGTPassing \
    LocalCommand LocalForward LogVerbose NoHostAuthenticationForLocalhost ObscureKeystrokeTiming \
    PermitLocalCommand PermitRemoteOpen PKCS11Provider ProtocolKeepAlives RekeyLimit RemoteCommand \
    RhostsAuthentication RhostsRSAAuthentication RSAAuthentication SecurityKeyProvider SessionType \
    SetupTimeOut SkeyAuthentication SmartcardDevice StdinNull StreamLocalBindMask \
    StreamLocalBindUnlink SyslogFacility TisAuthentication Tunnel TunnelDevice UseBlacklistedKeys \
    UsePrivilegedPort UseRoaming UserKnownHostsFile2 UseRsh VerifyHostKeyDNS VersionAddendum \
    WarnWeakCrypto";

/// A typo in the value of one of these must not pass for `yes`.
const SWITCHES: &str = "ChallengeResponseAuthentication KbdInteractiveAuthentication \
    PasswordAuthentication";

const TO_OPENSSH: &str = "`transport: openssh` takes every option of ssh";

fn is_in(list: &str, line: &Line) -> bool {
    list.split(' ').any(|name| line.is(name))
}

fn known() -> impl Iterator<Item = &'static str> {
    let lists = [HONOURED, STOPPING, FOR_SESSIONS, LEFT_OUT];
    lists.into_iter().flat_map(|list| list.split(' '))
}

fn is_unknown(line: &Line) -> bool {
    known().all(|name| !line.is(name))
}

/// The lines whose keyword ssh does not have, in whichever block they stand: with a typo in `Host`,
/// that block's settings would go to other hosts.
pub fn unknown(lines: &[Line]) -> Vec<Line> {
    let mut found = Vec::new();
    for line in lines {
        found.extend(is_unknown(line).then(|| line.clone()));
        found.extend(line.included.iter().flat_map(|file| unknown(file)));
    }
    found
}

/// Stops a login that would go against an option, and names the options that are left out.
/// `unknown_in_files` is what [`unknown`] found.
pub fn check(settings: &Settings, unknown_in_files: &[Line]) -> Result<(), Diagnostic> {
    let excused = settings.word("IgnoreUnknown").unwrap_or_default();
    let given = settings.given().filter(|line| is_unknown(line));
    let mut unknown = given.chain(unknown_in_files);
    if let Some(line) = unknown.find(|line| !matches_list(excused.split(','), &line.keyword)) {
        let hint = did_you_mean(&line.keyword, known());
        let hint = hint.unwrap_or(format!("name it in `IgnoreUnknown`; or {TO_OPENSSH}"));
        return Err(line.fault("salina knows no such option").hint(hint));
    }
    if let Some(line) = settings.first("Match") {
        let cause = format!("salina cannot tell whether `{}` holds", line.value);
        return Err(line.fault(cause).hint(TO_OPENSSH.to_owned()));
    }
    let first_of = |list: &'static str| list.split(' ').filter_map(|name| settings.first(name));
    if let Some(line) = first_of(STOPPING).find(|line| !is_off(&line.word())) {
        let hint = format!("{TO_OPENSSH}; or turn it off for this host in `ssh_options`");
        return Err(line
            .fault("the built-in client cannot honour it")
            .hint(hint));
    }
    if let Some(line) = first_of(SWITCHES).find(|it| !is_off(&it.word()) && !is_on(&it.word())) {
        return Err(line.fault("it must be yes or no"));
    }
    for line in &settings.lines {
        if is_in(HONOURED, line) {
            line.check_encoding()?;
        }
        // What the system's file says is the distribution's choice and not the user's.
        let is_named = !is_off(&line.value)
            && !line.is_from_system()
            && (is_in(LEFT_OUT, line)
                || (line.origin == Origin::Given && is_in(FOR_SESSIONS, line)));
        if is_named {
            let (keyword, origin) = (&line.keyword, &line.origin);
            log::warn!("`{keyword}` in {origin} is not honoured; {TO_OPENSSH}");
        }
    }
    Ok(())
}
