//! `explain table`: objects as kubectl's columns.

use std::{path::PathBuf, time::SystemTime};

use anyhow::{Context, bail};
use kcp_core::{Quoted, Time};
use kcp_examples::terminal;
use kcp_formats::manifest::{self, Object};
use kcp_handlers::table::{Table, TableProvider};
use serde_json::Value;

use crate::{Format, mistyped};

#[derive(clap::Args)]
pub struct Args {
    /// Objects of one kind, and its CustomResourceDefinition if it has one: a file, a folder or -
    #[arg(short = 'f', long = "filename", value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Also print the columns of kubectl's -o wide. JSON always has them
    #[arg(long)]
    wide: bool,
    /// Count ages up to this time, such as 2026-01-31T12:00:00Z, instead of the present
    #[arg(long, value_name = "TIME")]
    now: Option<Time>,
}

pub fn run(args: Args, format: Format) -> anyhow::Result<()> {
    let is_crd = |object: &Object| object.is("apiextensions.k8s.io", "CustomResourceDefinition");
    let all = manifest::read(&args.files)?;
    // Beside other objects, a CRD is there to give them columns.
    let only_crds = all.iter().all(is_crd);
    let (crds, objects): (Vec<_>, Vec<_>) = all.into_iter().partition(|o| !only_crds && is_crd(o));

    let mut provider = TableProvider::new();
    if let Some(first) = objects.first() {
        let differs =
            |o: &&Object| (o.api_version(), o.kind()) != (first.api_version(), first.kind());
        if let Some(other) = objects.iter().find(differs) {
            let (own, others) = (first.api_version(), other.api_version());
            bail!("a table holds one kind, but there are {first} ({own}) and {other} ({others})");
        }
        let defines = |spec: &kcp_core::json::Json| {
            spec["group"] == first.group() && spec["names"]["kind"] == first.kind()
        };
        let (own, others): (Vec<_>, Vec<_>) =
            crds.iter().partition(|crd| defines(&crd.json()["spec"]));
        for crd in &own {
            provider =
                provider.with_crd(&crd.json().to_value()).with_context(|| crd.to_string())?;
        }
        if own.is_empty() {
            for crd in others.iter().take(10) {
                let kind = Quoted(crd.json()["spec"]["names"]["kind"].as_str().unwrap_or_default());
                terminal::warn(format_args!("{crd}: no object has its group and its kind {kind}"));
            }
            mistyped::check(provider.printer(first.api_version(), first.kind()), &objects)?;
        }
    }

    let list = Value::from_iter([(
        "items",
        Value::from_iter(objects.into_iter().map(Object::into_value)),
    )]);
    let table = provider.convert(&list, args.now.map_or_else(SystemTime::now, Into::into))?;
    Ok(match format {
        Format::Json => terminal::print_json(&table),
        Format::Text if table.rows.is_empty() => terminal::print("No objects found.\n"),
        Format::Text => terminal::print_rows(lines(&table, args.wide)),
    }?)
}

fn lines(table: &Table, wide: bool) -> impl Iterator<Item = Vec<String>> {
    let columns = table.column_definitions.iter().enumerate();
    let shown = columns.filter(move |(_, column)| wide || column.priority == 0);
    let header = shown.clone().map(|(_, column)| column.name.to_uppercase()).collect();
    let rows = table.rows.iter().map(move |row| {
        let cells = shown.clone().map(|(index, _)| match &row.cells[index] {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        });
        cells.collect()
    });
    std::iter::once(header).chain(rows)
}
