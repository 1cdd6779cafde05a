//! `explain home`: a user's home workspace.

use kcp_core::WorkspacePath;
use kcp_core::home::{HomeFormat, HomeScheme};
use kcp_examples::terminal;
use serde_json::json;

use crate::Format;

#[derive(clap::Args)]
pub struct Args {
    /// base32, buckets (kcp up to v0.10) or hashed (today's kcp, which ignores the next three)
    #[arg(long, default_value_t)]
    scheme: HomeFormat,
    /// The workspace that holds the buckets
    #[arg(long, default_value = "root:users")]
    prefix: WorkspacePath,
    /// How many buckets lie above a home: 1 to 5
    #[arg(long, default_value_t = 2, value_name = "N", allow_negative_numbers = true)]
    levels: usize,
    /// How many characters a bucket's name has: 1 to 4
    #[arg(long, default_value_t = 2, value_name = "N", allow_negative_numbers = true)]
    size: usize,
    /// The user's name, exactly as the authenticator gives it
    user: String,
}

pub fn run(
    Args { scheme, prefix, levels, size, user }: Args,
    format: Format,
) -> anyhow::Result<()> {
    let scheme = HomeScheme::new(scheme)
        .with_prefix(prefix)?
        .with_bucket_levels(levels)?
        .with_bucket_size(size)?;
    let home = scheme.home_of(&user)?;
    let buckets = scheme.buckets_above(&home);
    if format == Format::Json {
        let answer =
            json!({"user": user, "scheme": scheme.format(), "buckets": buckets, "home": home});
        return Ok(terminal::print_json(&answer)?);
    }

    let (bucket_rule, home_rule) = match scheme.format() {
        HomeFormat::Base32 => {
            ("from the name's SHA-256, in base 32", "a slug of the name, and more of that hash")
        }
        HomeFormat::Buckets => (
            "from the name's SHA-1, in base 26",
            "the name, cut down to a label; other names may give the same",
        ),
        _ => ("", "a logical cluster, from the name's SHA-224 in base 36"),
    };
    let mut rows = vec![["user", &user, ""], ["scheme", scheme.format().as_str(), ""]];
    rows.extend(scheme.prefix().map(|prefix| ["prefix", prefix.as_str(), ""]));
    rows.extend(buckets.iter().map(|bucket| ["bucket", bucket.as_str(), bucket_rule]));
    rows.push(["home", home.as_str(), home_rule]);
    Ok(terminal::print_rows(rows)?)
}
