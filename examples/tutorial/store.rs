//! Every object in one table, keyed by its logical cluster.

use std::sync::{Arc, Mutex, PoisonError};
use std::{path::Path, time::SystemTime};

use kcp_core::api::{self, Result, Stamp, StoredObject};
use kcp_core::index::{Index, IndexWriter};
use kcp_core::json::JsonBuf;
use kcp_core::lifecycle::{Lifecycle, Objects, Put};
use kcp_core::rbac::{self, Rbac, RbacWriter};
use kcp_core::{BoxError, ClusterName, ObjectKey, Status, discovery::ApiResource};
use kcp_handlers::{home::Transact, watch::History};
use rusqlite::{Connection, params};
use serde_json::json;

use crate::RESOURCES;

/// The exclusive lock keeps a second process out, whose index would not see this one's writes.
const SCHEMA: &str = "
    PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
    CREATE TABLE IF NOT EXISTS objects (resource, cluster, namespace, name, json,
        PRIMARY KEY (resource, cluster, namespace, name));
    CREATE TABLE IF NOT EXISTS latest AS SELECT 0 AS revision;
    CREATE TABLE IF NOT EXISTS tokens (user PRIMARY KEY, token);";

pub type Tokens = Vec<(String, String)>;

#[derive(Clone)]
pub struct Store {
    pub index: Index,
    pub rbac: Rbac,
    pub history: History,
    pub lifecycle: Lifecycle,
    writers: Arc<Mutex<(Connection, IndexWriter, RbacWriter)>>,
}

pub struct Transaction<'a> {
    sql: rusqlite::Transaction<'a>,
    pub revision: u64,
    changes: Vec<(ApiResource, ObjectKey, u64, [Option<StoredObject>; 2])>,
}

impl Store {
    pub fn open(file: &Path, lifecycle: Lifecycle) -> Result<Self, BoxError> {
        // It holds the tokens, so only its owner may read it.
        let mut options = std::fs::File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        options.create(true).append(true).open(file)?;
        let mut connection = Connection::open(file)?;
        connection.execute_batch(SCHEMA)?;
        let (mut index, mut rbac) = (IndexWriter::new(), RbacWriter::new());
        let stored = Transaction::begin(&mut connection)?;
        for resource in RESOURCES.iter().filter(|it| it.kind() != "Widget") {
            for StoredObject { key, json, .. } in stored.select(resource, None, None)? {
                lifecycle.feed(&mut index, resource, &key, Some(&json));
                rbac.apply_json(resource.group(), resource.plural(), &key, Some(&json))?;
            }
        }
        index.mark_all_synced();
        rbac.mark_all_synced();
        let history = History::new(stored.revision);
        drop(stored);
        let (readers, writers) = ((index.reader(), rbac.reader()), (connection, index, rbac));
        let writers = Arc::new(Mutex::new(writers));
        let store = Self { index: readers.0, rbac: readers.1, history, lifecycle, writers };
        store.transact(false, |it| {
            let mut puts = store.lifecycle.create_root(it, &mut stamp()?)?;
            for object in rbac::home_policy(Default::default()).iter().take(2 * puts.len()) {
                let resource = RESOURCES.iter().find(|it| it.plural() == object.resource());
                let resource = resource.ok_or_else(Status::no_such_resource)?;
                puts.push(Put::new(resource, &ClusterName::root(), json!(object), &mut stamp()?)?);
            }
            it.put_all(puts)
        })?;
        Ok(store)
    }

    /// Each user's token, which is made the first time.
    pub fn tokens(&self, users: &[&str]) -> Result<Tokens, BoxError> {
        const UPSERT: &str = "INSERT INTO tokens VALUES (?, ?)
            ON CONFLICT DO UPDATE SET user = user RETURNING user, token";
        let (connection, ..) = &*self.writers.lock().unwrap_or_else(PoisonError::into_inner);
        let token = |user: &&str| {
            let new = [*user, &kcp_hyper::random_token()?];
            Ok(connection.query_row(UPSERT, new, |row| row.try_into())?)
        };
        users.iter().map(token).collect()
    }

    /// Runs `plan` alone. Once it is on the disk, the index, the authorizer and the watches are told.
    pub fn transact<T>(
        &self,
        is_dry_run: bool,
        plan: impl FnOnce(&mut Transaction<'_>) -> Result<T>,
    ) -> Result<T> {
        tokio::task::block_in_place(|| {
            let mut writers = self.writers.lock().unwrap_or_else(PoisonError::into_inner);
            let (connection, index, rbac) = &mut *writers;
            let mut transaction = Transaction::begin(connection)?;
            let done = plan(&mut transaction)?;
            let Transaction { sql, revision, changes } = transaction;
            if is_dry_run || changes.is_empty() {
                return Ok(done);
            }
            let counted = sql.execute("UPDATE latest SET revision = ?", [revision.cast_signed()]);
            counted.and_then(|_| sql.commit()).map_err(Status::internal)?;
            for (resource, key, revision, [old, new]) in changes {
                let json = new.as_ref().map(|new| &new.json[..]);
                self.lifecycle.feed(index, &resource, &key, json);
                // Admission has read it, so this cannot fail.
                let _ = rbac.apply_json(resource.group(), resource.plural(), &key, json);
                self.history.record(&resource, revision, old, new);
            }
            Ok(done)
        })
    }
}

impl<'a> Transaction<'a> {
    fn begin(connection: &'a mut Connection) -> Result<Self> {
        let sql = connection.transaction().map_err(Status::internal)?;
        let latest = sql.query_row("SELECT revision FROM latest", [], |row| row.get::<_, i64>(0));
        Ok(Self {
            sql,
            revision: latest.map_err(Status::internal)?.cast_unsigned(),
            changes: vec![],
        })
    }

    /// The one query that reads objects: those of a cluster, or with `None` of all, or one by its key.
    pub fn select(
        &self,
        resource: &ApiResource,
        cluster: Option<&ClusterName>,
        key: Option<&ObjectKey>,
    ) -> Result<Vec<StoredObject>> {
        let mut wanted = vec![("resource", resource.plural())];
        wanted.extend(cluster.map(|it| ("cluster", it.as_str())));
        if let Some(key) = key {
            wanted.extend([("namespace", key.namespace().unwrap_or("")), ("name", key.name())]);
        }
        let (columns, values): (Vec<_>, Vec<_>) = wanted.into_iter().unzip();
        let query = format!(
            "SELECT * FROM objects WHERE {} = ? ORDER BY 2, 3, 4",
            columns.join(" = ? AND ")
        );
        let read = || -> Result<_, BoxError> {
            let mut query = self.sql.prepare_cached(&query)?;
            let rows = query.query_and_then(rusqlite::params_from_iter(values), |row| {
                let (_, cluster, namespace, name, json): (String, String, String, String, String) =
                    row.try_into()?;
                Ok(StoredObject::new(
                    ObjectKey::new(cluster.parse()?, Some(&namespace), &name),
                    json,
                ))
            });
            rows?.collect()
        };
        Ok(read().map_err(Status::internal)?)
    }

    /// Stores a new version of an object, or with `None` removes it.
    pub fn put(
        &mut self,
        resource: &ApiResource,
        key: &ObjectKey,
        new: Option<&mut JsonBuf>,
    ) -> Result<()> {
        let old = self.select(resource, Some(key.cluster()), Some(key))?.pop();
        self.revision += 1;
        let json = new.map(|new| {
            api::set_revision(new, self.revision);
            new.to_string()
        });
        let statement = match json {
            Some(_) => "REPLACE INTO objects VALUES (?1, ?2, ?3, ?4, ?5)",
            None => {
                "DELETE FROM objects WHERE ?5 IS NULL
                AND (resource, cluster, namespace, name) = (?1, ?2, ?3, ?4)"
            }
        };
        let (cluster, namespace) = (key.cluster().as_str(), key.namespace().unwrap_or(""));
        let row = params![resource.plural(), cluster, namespace, key.name(), json];
        self.sql.execute(statement, row).map_err(Status::internal)?;
        let new = json.map(|json| StoredObject::new(key.clone(), json));
        self.changes.push((resource.clone(), key.clone(), self.revision, [old, new]));
        Ok(())
    }

    pub fn put_all(&mut self, puts: Vec<Put>) -> Result<()> {
        puts.into_iter()
            .try_for_each(|mut it| self.put(&it.resource, &it.key, Some(&mut it.object)))
    }
}

impl Objects for Transaction<'_> {
    fn get(&self, resource: &ApiResource, key: &ObjectKey) -> Result<Option<JsonBuf>> {
        self.select(resource, Some(key.cluster()), Some(key))?.first().map(parse).transpose()
    }

    fn list(&self, resource: &ApiResource, cluster: &ClusterName) -> Result<Vec<JsonBuf>> {
        self.select(resource, Some(cluster), None)?.iter().map(parse).collect()
    }
}

impl Transact for Store {
    async fn read<T>(&self, look: impl FnOnce(&dyn Objects) -> Result<T>) -> Result<T> {
        self.transact(true, |it| look(it))
    }

    async fn write(
        &self,
        plan: impl FnOnce(&dyn Objects, &mut Stamp) -> Result<Vec<Put>>,
    ) -> Result<()> {
        self.transact(false, |it| plan(it, &mut stamp()?).and_then(|puts| it.put_all(puts)))
    }
}

fn parse(object: &StoredObject) -> Result<JsonBuf> {
    Ok(JsonBuf::parse(&object.json).map_err(Status::internal)?)
}

/// The time and the randomness of one write.
pub fn stamp() -> Result<Stamp> {
    let mut random = [0; 32];
    getrandom::fill(&mut random).map_err(Status::internal)?;
    Ok(Stamp::new(SystemTime::now(), random))
}
