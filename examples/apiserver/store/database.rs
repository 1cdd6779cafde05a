//! The SQLite file, which holds the latest version of each object.

use std::{collections::HashMap, fs::File, path::Path, sync::Arc};

use anyhow::{Context, Result, ensure};
use kcp_core::{ObjectKey, api::StoredObject};
use kcp_examples::files;
use rusqlite::{Connection, params};

use super::{State, transaction::Change};
use crate::kinds::KINDS;

/// In `PRAGMA user_version`.
const FORMAT: i64 = 1;

const TABLES: &str = "
    CREATE TABLE objects (
        resource TEXT NOT NULL, cluster TEXT NOT NULL, namespace TEXT NOT NULL, name TEXT NOT NULL,
        identity TEXT, json BLOB NOT NULL,
        UNIQUE (resource, cluster, namespace, name)
    ) STRICT;
    CREATE TABLE latest (revision INTEGER NOT NULL) STRICT;
    INSERT INTO latest VALUES (0);";

pub struct Database(Connection);

impl Database {
    pub fn open(path: &Path) -> Result<Self> {
        // It holds Secrets. SQLite gives its log the same mode.
        files::private(File::options().write(true)).open(path)?;
        let connection = Connection::open(path)?;
        connection.pragma_update(None, "locking_mode", "EXCLUSIVE")?;
        let format: i64 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        ensure!(
            format <= FORMAT,
            "it has format {format}, and this release reads {FORMAT}: use a newer one"
        );
        connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")?;
        if format == 0 {
            connection.execute_batch(&format!(
                "BEGIN; {TABLES} PRAGMA user_version = {FORMAT}; COMMIT"
            ))?;
        }
        Ok(Self(connection))
    }

    /// Objects of a kind that is no longer served stay in the file.
    pub(super) fn read(&self) -> Result<State> {
        let revision: i64 =
            self.0.query_row("SELECT revision FROM latest", [], |row| row.get(0))?;
        let mut state = State::new(revision.try_into()?);
        let kinds = HashMap::<_, _>::from_iter(KINDS.iter().map(|kind| (kind.to_string(), kind)));
        let mut all = Vec::from_iter(KINDS.iter().map(|kind| (kind, Vec::new())));
        let mut select = self
            .0
            .prepare("SELECT cluster, namespace, name, identity, json, resource FROM objects")?;
        let mut rows = select.query([])?;
        while let Some(row) = rows.next()? {
            let text = |column| anyhow::Ok(row.get_ref(column)?.as_str()?);
            let Some(kind) = kinds.get(text(5)?) else { continue };
            let key = ObjectKey::new(text(0)?.parse()?, Some(text(1)?), text(2)?);
            let mut object = StoredObject::new(key.clone(), row.get::<_, Vec<u8>>(4)?);
            let identity = row.get_ref(3)?.as_str_or_null()?.map(str::parse).transpose();
            object.identity = identity.with_context(|| format!("the identity of {key}"))?;
            all[kind.index].1.push(object);
        }
        // They say whom the other objects count against.
        all.sort_by_key(|(kind, _)| kind.kind() != "LogicalCluster");
        for (kind, mut objects) in all {
            // A tree is filled, and later walked, much faster in the order of its keys.
            objects.sort_unstable_by(|a, b| a.key.cmp(&b.key));
            for object in objects {
                state.replace(kind, &object.key.clone(), Some(Arc::new(object)));
            }
        }
        Ok(state)
    }

    /// All of it is on the disk when this succeeds, and none of it otherwise.
    pub(super) fn write(&mut self, changes: &[Change], revision: u64) -> rusqlite::Result<()> {
        const PUT: &str = "INSERT INTO objects VALUES (?1, ?2, ?3, ?4, ?5, ?6)
                           ON CONFLICT DO UPDATE SET identity = ?5, json = ?6";
        const REMOVE: &str =
            "DELETE FROM objects WHERE (resource, cluster, namespace, name) = (?, ?, ?, ?)";
        let transaction = self.0.transaction()?;
        for Change { kind, key, new, .. } in changes {
            let (resource, cluster) = (kind.to_string(), key.cluster().as_str());
            let (namespace, name) = (key.namespace().unwrap_or_default(), key.name());
            match new {
                Some(new) => {
                    let (identity, json) =
                        (new.identity.as_ref().map(|it| it.as_str()), &new.json[..]);
                    transaction
                        .prepare_cached(PUT)?
                        .execute(params![resource, cluster, namespace, name, identity, json])?
                }
                None => transaction
                    .prepare_cached(REMOVE)?
                    .execute([&resource, cluster, namespace, name])?,
            };
        }
        transaction
            .prepare_cached("UPDATE latest SET revision = ?")?
            .execute([revision.cast_signed()])?;
        transaction.commit()?;
        // The log would keep this size, and the next start would read it all. The commit stands anyway.
        if changes.len() > 10_000 {
            _ = self.0.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)");
        }
        Ok(())
    }
}
