mod document;
mod settings;

use std::path::{Path, PathBuf};
use std::{env, fmt};

use kcp_core::{Quoted, resolve::TargetUrl};

use crate::ConfigError;
use document::Documents;
pub(crate) use settings::Settings;

/// One context of a kubeconfig, read as kubectl reads it.
///
/// ```no_run
/// use kcp_kube::{Client, Kubeconfig};
///
/// # async fn run() -> Result<(), kcp_kube::ConfigError> {
/// let kubeconfig = Kubeconfig::load(Some(".kcp/kubeconfig".as_ref()), Some("admin"))?;
/// println!("connecting to {}", kubeconfig.server());
/// let client = Client::new(kubeconfig).await?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Kubeconfig {
    files: Vec<PathBuf>,
    context: String,
    cluster: String,
    cluster_file: PathBuf,
    namespace: String,
    server: TargetUrl,
    pub(crate) allows_unverified: bool,
    pub(crate) settings: Settings,
}

impl Kubeconfig {
    /// Reads `file`, or else the files in `KUBECONFIG`, or else `~/.kube/config`, and takes
    /// `context`, or else the current one. Entries that the context does not use are not looked at.
    pub fn load(file: Option<&Path>, context: Option<&str>) -> Result<Self, ConfigError> {
        let files = file.map_or_else(default_files, |file| Ok(vec![file.to_owned()]))?;
        Self::read(&files, context).map_err(|error| error.within(cannot_use(&files)))
    }

    fn read(files: &[PathBuf], context: Option<&str>) -> Result<Self, ConfigError> {
        // So that they can be read again after a change of the working directory.
        let files: Result<Vec<_>, _> = files.iter().map(std::path::absolute).collect();
        let files = files.map_err(ConfigError::new)?;
        let documents = Documents::read(&files)?;
        let name = (context.filter(|name| !name.is_empty()).or(documents.current_context()))
            .ok_or_else(|| ConfigError::new("it has no current context; pass --context"))?;
        let missing = |what, name| ConfigError::new(format!("there is no {what} {}", Quoted(name)));

        let context = documents.find("context", name).ok_or_else(|| missing("context", name))?;
        let cluster_name = context.text("cluster")?.unwrap_or_default();
        let cluster = documents.find("cluster", cluster_name);
        let cluster = cluster.ok_or_else(|| missing("cluster", cluster_name))?;
        let user = context.text("user")?.and_then(|name| documents.find("user", name));

        let server =
            cluster.text("server")?.ok_or_else(|| cluster.error("server", "is missing"))?;
        let scheme = if server.contains("://") { "" } else { "https://" };
        let server = format!("{scheme}{server}").parse();
        Ok(Self {
            context: name.to_owned(),
            cluster: cluster_name.to_owned(),
            cluster_file: cluster.file().to_owned(),
            namespace: context.text("namespace")?.unwrap_or("default").to_owned(),
            server: server.map_err(|error| cluster.error("server", format!("is bad: {error}")))?,
            allows_unverified: false,
            settings: Settings::read(&cluster, user.as_ref())?,
            files,
        })
    }

    /// The same context as it is on disk now.
    pub(crate) fn reload(&self) -> Result<Self, ConfigError> {
        // A pipe has nothing more to give, and opening it might never return.
        if !self.files.iter().all(|file| file.metadata().map_or(true, |file| file.is_file())) {
            return Ok(self.clone());
        }
        let new =
            Self::read(&self.files, Some(&self.context)).map_err(|error| self.blame(error))?;
        if new.server.authority() != self.server.authority() {
            return Err(self.blame(ConfigError::new("its credentials are now another server's")));
        }
        Ok(Self { settings: new.settings, ..self.clone() })
    }

    pub(crate) fn blame(&self, error: ConfigError) -> ConfigError {
        error.within(cannot_use(&self.files))
    }

    /// Honours `insecure-skip-tls-verify`, which is otherwise refused. Whoever is on the network's
    /// path can then read the credentials and forge every answer.
    #[must_use]
    pub fn allow_insecure_skip_tls_verify(self) -> Self {
        Self { allows_unverified: true, ..self }
    }

    /// The server's URL, with its `/clusters/<path>` if it has one.
    pub fn server(&self) -> &TargetUrl {
        &self.server
    }

    /// The context's namespace, or `default`.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// The name of the context's entry in `clusters`, and the first file that has it.
    pub fn cluster_entry(&self) -> (&str, &Path) {
        (&self.cluster, &self.cluster_file)
    }

    /// The certificates that the server is verified with, in PEM. With none, the system's are used.
    pub fn ca_bundle(&self) -> Option<&[u8]> {
        self.settings.ca_bundle.as_deref()
    }

    /// The name that the server's certificate must have, if it is not the URL's host.
    pub fn tls_server_name(&self) -> Option<&str> {
        self.settings.tls_server_name.as_deref()
    }
}

/// Leaves out the credentials.
impl fmt::Debug for Kubeconfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kubeconfig")
            .field("context", &self.context)
            .field("server", &self.server)
            .finish_non_exhaustive()
    }
}

fn cannot_use(files: &[PathBuf]) -> String {
    let files: Vec<_> = files.iter().map(|file| file.display().to_string()).collect();
    format!("cannot use the kubeconfig {}", files.join(", "))
}

fn default_files() -> Result<Vec<PathBuf>, ConfigError> {
    let Some(list) = env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) else {
        let home = env::home_dir().map(|home| vec![home.join(".kube").join("config")]);
        return home.ok_or_else(|| ConfigError::new("there is no home folder; pass --kubeconfig"));
    };
    let files: Vec<_> = env::split_paths(&list).filter(|path| path.exists()).collect();
    if files.is_empty() {
        return Err(ConfigError::new(format!("no file in KUBECONFIG exists: {}", list.display())));
    }
    Ok(files)
}
