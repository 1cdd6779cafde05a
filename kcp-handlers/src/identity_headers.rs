//! The headers that name a user: which they are, and how a user is written to and read from them.

use http::{HeaderMap, HeaderName, HeaderValue};
use kcp_core::Quoted;
use kcp_core::auth::User;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

/// One of Kubernetes' two sets of headers that name a user.
pub(crate) struct IdentityHeaders {
    prefix: &'static str,
    user: HeaderName,
    uid: HeaderName,
    group: HeaderName,
    extra_prefix: &'static str,
}

pub(crate) static REMOTE: IdentityHeaders = IdentityHeaders {
    prefix: "x-remote-",
    user: HeaderName::from_static("x-remote-user"),
    uid: HeaderName::from_static("x-remote-uid"),
    group: HeaderName::from_static("x-remote-group"),
    extra_prefix: "x-remote-extra-",
};

pub(crate) static IMPERSONATE: IdentityHeaders = IdentityHeaders {
    prefix: "impersonate-",
    user: HeaderName::from_static("impersonate-user"),
    uid: HeaderName::from_static("impersonate-uid"),
    group: HeaderName::from_static("impersonate-group"),
    extra_prefix: "impersonate-extra-",
};

/// What is escaped in an extra's key, besides capital letters.
const KEY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// A part of an identity that headers cannot carry unchanged. It never holds an extra's value.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct IdentityFault(String);

/// Whether the header says who is calling, in either set.
#[inline]
pub(crate) fn is_claim(name: &HeaderName) -> bool {
    let name = name.as_str();
    is_named(name, REMOTE.prefix) || is_named(name, IMPERSONATE.prefix)
}

/// Whether `name` is `pattern`, or starts with it if that ends in `-`. A `-` in the pattern matches
/// `_` too, because some servers read them alike.
#[inline]
pub(crate) fn is_named(name: &str, pattern: &str) -> bool {
    (name.len() == pattern.len() || (name.len() > pattern.len() && pattern.ends_with('-')))
        && (pattern.bytes().zip(name.bytes()))
            .all(|(own, sent)| own == sent || (own, sent) == (b'-', b'_'))
}

impl IdentityHeaders {
    /// Whether some server would take the header for one of this set.
    #[inline]
    pub(crate) fn has(&self, name: &HeaderName) -> bool {
        is_named(name.as_str(), self.prefix)
    }

    /// Like [`read`](Self::read), but no header of the set may be left out of the user.
    pub(crate) fn read_whole(&self, headers: &HeaderMap) -> Result<User, IdentityFault> {
        let is_read = |name: &HeaderName| {
            [&self.user, &self.uid, &self.group].contains(&name)
                || name.as_str().starts_with(self.extra_prefix)
        };
        if let Some(name) = headers.keys().find(|name| self.has(name) && !is_read(name)) {
            return Err(IdentityFault(format!("the header {} is unknown", Quoted(name.as_str()))));
        }
        let nameless = || IdentityFault(format!("the header {} is missing or empty", self.user));
        self.read(headers)?.ok_or_else(nameless)
    }

    /// Adds `user` to headers that hold none of this set.
    pub(crate) fn write(&self, user: &User, headers: &mut HeaderMap) -> Result<(), IdentityFault> {
        // Kubernetes reads an empty name as none, and then takes the host for the caller.
        let word = |text: &str| exact(text).filter(|value| !value.is_empty());
        let mut put = |name: HeaderName, value: Option<HeaderValue>, part: &str, shown: &str| {
            const WHY: &str =
                "is empty, has a control character, or starts or ends with white space";
            let value = value
                .ok_or_else(|| IdentityFault(format!("the {part} {} {WHY}", Quoted(shown))))?;
            headers.append(name, value);
            Ok(())
        };
        put(self.user.clone(), word(user.name()), "user name", user.name())?;
        if let Some(uid) = user.uid().filter(|uid| !uid.is_empty()) {
            put(self.uid.clone(), word(uid), "UID", uid)?;
        }
        // A token file's trailing comma makes an empty group, which no binding can name.
        for group in user.groups().filter(|group| !group.is_empty()) {
            put(self.group.clone(), word(group), "group", group)?;
        }
        for (key, value) in user.extra() {
            let name = self.extra_name(key).ok_or_else(|| {
                IdentityFault(format!("the extra key {} is empty or too long", Quoted(key)))
            })?;
            let mut value = exact(value);
            value.iter_mut().for_each(|value| value.set_sensitive(true));
            put(name, value, "value of the extra", key)?;
        }
        Ok(())
    }

    /// Header names lose their case on the way, so capitals are escaped too.
    fn extra_name(&self, key: &str) -> Option<HeaderName> {
        let mut name = self.extra_prefix.to_owned();
        for character in key.chars() {
            match character.is_ascii_uppercase() {
                true => name.push_str(percent_encoding::percent_encode_byte(character as u8)),
                false => name.extend(utf8_percent_encode(character.encode_utf8(&mut [0; 4]), KEY)),
            }
        }
        HeaderName::try_from(name).ok().filter(|_| !key.is_empty())
    }

    /// The user that `headers` name, if they name one.
    pub(crate) fn read(&self, headers: &HeaderMap) -> Result<Option<User>, IdentityFault> {
        let Some(name) = single(headers, &self.user)? else {
            return Ok(None);
        };
        let mut user = User::new(name);
        if let Some(uid) = single(headers, &self.uid)? {
            user = user.with_uid(uid);
        }
        for (header, value) in headers {
            if header == self.group {
                user = user.with_groups([text(header, value)?]);
            } else if let Some(key) = header.as_str().strip_prefix(self.extra_prefix) {
                let key = percent_decode_str(key).decode_utf8().map_err(|_| not_utf8(header))?;
                user = user.with_extra(key, text(header, value)?);
            }
        }
        Ok(Some(user))
    }
}

/// Every HTTP parser trims a value, so ` admin` would arrive as `admin`.
#[inline(always)]
fn exact(text: &str) -> Option<HeaderValue> {
    // Nearly every request has this group, and a constant costs no allocation.
    if text == User::AUTHENTICATED {
        return Some(const { HeaderValue::from_static(User::AUTHENTICATED) });
    }
    let survives = text.bytes().all(|byte| byte.is_ascii_graphic())
        || (text.trim().len() == text.len() && !text.contains(char::is_control));
    survives.then(|| HeaderValue::from_bytes(text.as_bytes()).ok())?
}

fn single<'a>(headers: &'a HeaderMap, name: &HeaderName) -> Result<Option<&'a str>, IdentityFault> {
    let mut values = headers.get_all(name).iter();
    match (values.next(), values.next()) {
        (Some(_), Some(_)) => Err(IdentityFault(format!("the header {name} is repeated"))),
        (Some(value), None) if !value.is_empty() => text(name, value).map(Some),
        _ => Ok(None),
    }
}

fn text<'a>(name: &HeaderName, value: &'a HeaderValue) -> Result<&'a str, IdentityFault> {
    str::from_utf8(value.as_bytes()).map_err(|_| not_utf8(name))
}

fn not_utf8(name: &HeaderName) -> IdentityFault {
    IdentityFault(format!("the header {} is not UTF-8", Quoted(name.as_str())))
}
