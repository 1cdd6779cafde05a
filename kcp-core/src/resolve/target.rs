use std::{net::Ipv6Addr, str::FromStr, sync::Arc};

use http::uri::{Authority, Scheme, Uri};
use percent_encoding::percent_decode_str;

use crate::WorkspacePath;
use crate::text::{Quoted, string_type};

/// The URL of a shard or of a mount's target: `https` or `http`, a host, and perhaps a port and a
/// path. It has no user info, query, fragment or dot segment. A clone never allocates.
///
/// The scheme and host are kept in lower case, and the path without a trailing slash. Whether it
/// may be dialled is for a [`TargetPolicy`](super::TargetPolicy) to say.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct TargetUrl(Arc<Parts>);

#[derive(PartialEq, Eq, Hash)]
struct Parts {
    text: Box<str>,
    path_start: usize,
    /// `Authority` would search for it at each check of the policy.
    host_end: usize,
    https: bool,
    authority: Authority,
    port: u16,
}

/// A target that is malformed or not allowed. The message never repeats user info or a query.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct TargetError(pub(super) String);

impl TargetError {
    pub(super) fn new(url: &str, fault: &str) -> Self {
        // People put passwords and tokens in these parts, and the message reaches logs and callers.
        match url.contains(['@', '?', '#']) {
            true => Self(format!("the target {fault}")),
            false => Self(format!("the target {} {fault}", Quoted(url))),
        }
    }
}

impl TargetUrl {
    /// The whole URL.
    pub fn as_str(&self) -> &str {
        &self.0.text
    }

    /// `https` or `http`.
    pub fn scheme(&self) -> Scheme {
        if self.0.https { Scheme::HTTPS } else { Scheme::HTTP }
    }

    /// The host, and the port if one was written.
    pub fn authority(&self) -> &Authority {
        &self.0.authority
    }

    /// The host. An IPv6 address is in brackets.
    pub fn host(&self) -> &str {
        &self.0.authority.as_str()[..self.0.host_end]
    }

    /// The port, or the scheme's usual one.
    pub fn port(&self) -> u16 {
        self.0.port
    }

    /// The path: empty, or starting with `/`.
    pub fn path(&self) -> &str {
        &self.0.text[self.0.path_start..]
    }

    /// The workspace, if the URL ends in `/clusters/<path>`.
    pub fn workspace(&self) -> Option<WorkspacePath> {
        let (base, path) = self.path().rsplit_once('/')?;
        base.ends_with("/clusters").then(|| parse_workspace(path))?
    }
}

/// The workspace that a bare `/clusters/<path>` names.
pub(super) fn local_workspace(url: &str) -> Option<WorkspacePath> {
    parse_workspace(url.strip_prefix("/clusters/")?.trim_end_matches('/'))
}

fn parse_workspace(segment: &str) -> Option<WorkspacePath> {
    percent_decode_str(segment).decode_utf8().ok()?.parse().ok()
}

/// Splits `host`, `host:port` or `[v6]:port`, and takes only hosts that every parser reads alike.
pub(super) fn split_host_port(authority: &str) -> Result<(&str, Option<u16>), &'static str> {
    let (host, port) = match authority.rsplit_once(':') {
        Some((host, port)) if !authority.ends_with(']') => (host, Some(port)),
        _ => (authority, None),
    };
    let valid = match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
        Some(address) => address.parse::<Ipv6Addr>().is_ok(),
        None => {
            !host.is_empty()
                && host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte))
        }
    };
    if !valid {
        return Err("has no valid host");
    }
    let port = port.map(|port| {
        let number = port.parse().ok().filter(|&number| number != 0 && !port.starts_with('+'));
        number.ok_or("has a port that is not from 1 to 65535")
    });
    Ok((host, port.transpose()?))
}

fn check_path(path: &str) -> Result<(), &'static str> {
    if !path.is_ascii() || (!path.is_empty() && path.parse::<Uri>().is_err()) {
        return Err("has a character in its path that must be percent-encoded");
    }
    let ambiguous = path.split('/').skip(1).any(|segment| {
        let segment = percent_decode_str(segment).decode_utf8_lossy();
        matches!(&*segment, "" | "." | "..") || segment.contains(['/', '\\', '%'])
    });
    if ambiguous {
        return Err(
            "has an empty segment, a dot segment, an encoded slash or a stray '%' in its path",
        );
    }
    Ok(())
}

fn parse(url: &str) -> Result<Parts, &'static str> {
    if url.contains(['?', '#']) {
        return Err("has a query or a fragment");
    }
    let (https, rest) = match url.split_once("://") {
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("https") => (true, rest),
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("http") => (false, rest),
        _ => return Err("does not start with https://"),
    };
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    if authority.contains('@') {
        return Err("has user info");
    }
    let (authority, path) = (authority.to_ascii_lowercase(), path.trim_end_matches('/'));
    let (host, port) = split_host_port(&authority)?;
    check_path(path)?;
    let text = format!("{}://{authority}{path}", if https { "https" } else { "http" });
    Ok(Parts {
        path_start: text.len() - path.len(),
        host_end: host.len(),
        text: text.into(),
        https,
        authority: authority.parse().map_err(|_| "has no valid host")?,
        port: port.unwrap_or(if https { 443 } else { 80 }),
    })
}

impl FromStr for TargetUrl {
    type Err = TargetError;

    fn from_str(url: &str) -> Result<Self, TargetError> {
        parse(url).map(|parts| Self(Arc::new(parts))).map_err(|fault| TargetError::new(url, fault))
    }
}

string_type!(TargetUrl);
